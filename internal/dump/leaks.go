package dump

import (
	"context"
	"math/bits"
	"slices"

	"gostack/internal/runtimes"
	"gostack/internal/waits/kernel"
	"gostack/stack"
)

// leaks is the outcome of the search for leaks in one process.
type leaks struct {
	// pending is set until the search has ended, in any way.
	pending bool
	groups  taskGroups
}

// findLeaks comes last, because holding every thread would spoil what --watch
// and the second look measure. It takes one process at a time, since each
// search needs memory for a whole heap.
func (d *dump) findLeaks(ctx context.Context) {
	for _, r := range d.readings {
		if r.err == nil && r.leaks.pending && ctx.Err() == nil {
			r.findLeaks(ctx)
		}
	}
}

// expectLeaks notes that a search is due, so that a deadline before it is not taken for a clean result.
func (r *reading) expectLeaks() {
	due := r.Leaks && r.target.HasTasks()
	r.update(func() { r.leaks = leaks{pending: due} })
}

func (r *reading) findLeaks(ctx context.Context) {
	var found leaks
	var search *stack.LeakSearch
	var err error
	open := r.use(func() {
		search, err = r.target.Leaks(ctx, copyLimit(), func(task runtimes.Task) { found.groups.add(&task) })
	})
	r.collectNotes()
	switch {
	case ctx.Err() != nil:
		return
	case !open:
		r.note(noVerdict + "it has ended")
	case err != nil:
		r.note(noVerdict + err.Error())
		found = leaks{}
	}
	r.update(func() {
		r.leaks = found
		r.header.LeakSearch = search
	})
}

const noVerdict = "no verdict on leaks: "

// copyLimit returns how much of a process may be copied.
func copyLimit() runtimes.Limit {
	limit := runtimes.Limit{Bytes: 8 << 30, Reason: "which bounds the pause"}
	if bits.UintSize == 32 {
		limit = runtimes.Limit{Bytes: 1 << 30, Reason: "in a 32-bit gostack"}
	}
	if half := kernel.SpareMemory() / 2; half < limit.Bytes {
		limit = runtimes.Limit{Bytes: half, Reason: "half of the memory that is free for gostack"}
	}
	return limit
}

// assemble adds the leaks to a process, the largest first.
func (l *leaks) assemble(p *stack.Process, names *namer) {
	if l.pending {
		p.Notes = append(p.Notes, noVerdict+"the deadline passed first")
	}
	for _, g := range l.groups.all {
		named := g.asGoroutine(names)
		p.Leaks = append(p.Leaks, stack.Leak{
			IDs: named.IDs, State: named.State, Wait: g.leakedWait(), Frames: named.Frames, CreatedBy: named.CreatedBy,
		})
	}
	slices.SortFunc(p.Leaks, func(a, b stack.Leak) int { return mostFirst(a.IDs, b.IDs) })
}

// leakedWait returns what the members wait on, as their runtime describes it, or nil.
func (g *taskGroup) leakedWait() *stack.Wait {
	objects := map[stack.Address]bool{}
	for _, m := range g.members {
		if m.wait == nil {
			return nil
		}
		objects[m.wait.Wait.Address] = true
	}
	first := g.members[0].wait.Wait
	if len(objects) == 1 {
		return &stack.Wait{Resource: first.Resource}
	}
	return &stack.Wait{Resource: stack.Resource{Kind: first.Kind, Type: first.Type}, Objects: len(objects)}
}
