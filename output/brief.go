package output

import (
	"fmt"
	"slices"
	"strconv"

	"gostack/internal/explain"
	"gostack/stack"
)

// brief writes each distinct stack once, with only the user's own frames.
func (p *printer) brief(s *stack.Snapshot) {
	for _, b := range explain.Brief(s) {
		first := b.Actors[0]
		p.line()
		if first.Thread != nil {
			p.briefThreads(b)
		} else {
			p.briefTasks(b)
		}
		if first.End != stack.NotCaptured {
			p.end(first.End)
		}
		if g := first.Goroutine; g != nil && g.CreatedBy != nil && sameCreator(b.Actors) {
			p.creator(g.CreatedBy)
		}
	}
}

func sameCreator(actors []*explain.Actor) bool {
	want := creatorKey(actors[0].Goroutine)
	return !slices.ContainsFunc(actors, func(a *explain.Actor) bool { return a.Goroutine == nil || creatorKey(a.Goroutine) != want })
}

func (p *printer) briefThreads(b *explain.BriefStack) {
	var threads []owned[stack.Thread]
	for _, a := range b.Actors {
		worded := *a.Thread
		worded.Wait = wordedWait(worded.Wait, a.Process.PID)
		threads = append(threads, owned[stack.Thread]{&worded, a.Process})
	}
	p.threadGroup(threads)
	p.briefFrames("", b.Frames)
}

func (p *printer) briefTasks(b *explain.BriefStack) {
	first := b.Actors[0]
	var processes []*stack.Process
	var names []string
	for _, a := range b.Actors {
		processes = append(processes, a.Process)
		for _, id := range a.IDs[:min(len(a.IDs), mostListed-len(names))] {
			names = append(names, memberName(a, id))
		}
	}
	processes = slices.Compact(processes)
	title := "Goroutine"
	if first.Task != nil {
		title = "Task"
	}
	switch {
	case b.Members == 1:
		p.line(p.paint(bold, title+" "+names[0]), " [", Escape(first.State), "]:")
	case len(processes) == 1:
		p.countedHeader(title+"s", b.Members, someOf(names, b.Members), first.State)
	default:
		p.countedHeader(title+"s", b.Members, "", first.State)
	}
	p.whose(processes)
	if len(b.Actors) == 1 {
		p.taskWait(first.Wait, first.Process.PID)
	} else {
		p.briefWaits(b.Actors, len(processes) == 1)
	}
	if first.End == stack.NotCaptured {
		p.note(p.paint(yellow, "not captured"))
	}
	p.briefFrames("    ", b.Frames)
}

// briefWaits writes what the first few of those that share a stack wait for. An
// id names one of them only if all are in one process.
func (p *printer) briefWaits(actors []*explain.Actor, oneProcess bool) {
	const mostWaits = 3
	waiting := slices.DeleteFunc(slices.Clone(actors), func(a *explain.Actor) bool { return a.Wait == nil })
	for _, a := range waiting[:min(len(waiting), mostWaits)] {
		var who string
		switch {
		case a.Count() != 1 || !oneProcess:
			who = strconv.Itoa(a.Count()) + " of them"
		case a.Task != nil:
			who = taskName(a)
		default:
			who = "goroutine " + strconv.FormatUint(a.IDs[0], 10)
		}
		p.note(who, ": waiting for ", Escape(WaitObject(a.Wait, a.Process.PID)))
	}
	if more := len(waiting) - mostWaits; more > 0 {
		p.note("and ", count(more, "more such line"), "; leave out --brief to see them")
	}
}

// memberName returns a task's name in quotes, or else its id or a goroutine's.
func memberName(a *explain.Actor, id uint64) string {
	if g := a.Task; g != nil {
		if i := slices.Index(g.IDs, id); i >= 0 && i < len(g.Names) && g.Names[i] != "" {
			return shortQuote(g.Names[i])
		}
	}
	return strconv.FormatUint(id, 10)
}

// briefFrames writes frames without addresses, which differ among those that share them.
func (p *printer) briefFrames(indent string, frames []explain.BriefFrame) {
	for _, f := range frames {
		if f.Omitted > 0 {
			p.note(indent, p.paint(yellow, count(f.Omitted, "frame")+" left out"))
			continue
		}
		short := *f.Frame
		short.Function = shorten(short.Function)
		p.line(indent, fmt.Sprintf("#%-2d ", f.Number), p.frameText(&short))
		switch {
		case f.Repeats == 0:
		case f.Period == 1:
			p.note(indent, "... and this call ", count(f.Repeats, "more time"))
		default:
			p.note(indent, "... and these ", strconv.Itoa(f.Period), " calls ", count(f.Repeats, "more time"))
		}
	}
}
