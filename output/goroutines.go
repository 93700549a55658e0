package output

import (
	"cmp"
	"strconv"
	"strings"

	"gostack/stack"
)

func (p *printer) goroutine(g *stack.Goroutine, pid int) {
	facts := []string{Escape(g.State)}
	if wait := waitRange(g.MinWaitS, g.MaxWaitS); wait != "" {
		facts = append(facts, wait)
	}
	if g.Locked {
		facts = append(facts, "locked to thread")
	}
	if g.TID != 0 {
		facts = append(facts, "on LWP "+strconv.Itoa(g.TID))
	}
	p.line(p.paint(bold, "G"+goroutineIDs(g.IDs)[1:]), " [", strings.Join(facts, ", "), "]:")
	p.taskWait(g.Wait, pid)
	p.groupWatch(g.Watch)
	if len(g.Labels) > 0 {
		p.note("labels: ", pairs(g.Labels))
	}
	const mostSets = 5
	for _, set := range g.MoreLabels[:min(len(g.MoreLabels), mostSets)] {
		p.note("labels of ", goroutineIDs(set.IDs), ": ", pairs(set.Labels))
	}
	if more := len(g.MoreLabels) - mostSets; more > 0 {
		p.note("and ", count(more, "more set"), " of labels")
	}
	p.taskStack(g.Frames, g.End, g.Note)
	if c := g.CreatedBy; c != nil {
		p.note("created by ", cmp.Or(Escape(c.Function), c.PC.String()), p.where(c))
	}
}

// groupWatch writes what some goroutines did during --watch. w may be nil.
func (p *printer) groupWatch(w *stack.GroupWatch) {
	if w == nil {
		return
	}
	if w.Progress != "" {
		p.note(Escape(string(w.Progress)))
	}
	for _, part := range w.Parts {
		p.note(goroutineIDs(part.IDs), ": ", Escape(string(part.Progress)))
	}
}

func goroutineIDs(ids []uint64) string {
	var names []string
	for _, id := range ids[:min(len(ids), mostListed)] {
		names = append(names, strconv.FormatUint(id, 10))
	}
	if len(ids) > 1 {
		return "goroutines " + someOf(names, len(ids))
	}
	return "goroutine " + someOf(names, len(ids))
}

func waitRange(least, most int64) string {
	words := func(seconds int64) string {
		if seconds < 60 {
			return count(int(seconds), "second")
		}
		return count(int(seconds/60), "minute")
	}
	switch {
	case most == 0:
		return ""
	case words(least) == words(most):
		return words(most)
	}
	return words(least) + " to " + words(most)
}
