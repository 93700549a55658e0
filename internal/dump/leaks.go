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
	waits   map[*taskGroup]*leakedWait
}

// A leakedWait is what the tasks of one group wait on.
type leakedWait struct {
	first   stack.Resource
	objects map[stack.Address]bool
}

// add groups a task by its stack and its creator alone.
func (l *leaks) add(task runtimes.Task) {
	wait := task.Wait
	task.Wait = nil
	l.groups.add(&task)
	if wait == nil {
		return
	}
	g := l.groups.groupFor(&task)
	resource := wait.Wait.Resource
	if l.waits[g] == nil {
		l.waits[g] = &leakedWait{first: resource, objects: map[stack.Address]bool{}}
	}
	// A select has no address of its own, but its channels have.
	object := resource.Address
	for _, c := range resource.Cases {
		object += c.Address
	}
	l.waits[g].objects[object] = true
}

// common returns the one object of a group, or else only their sort. w may be nil.
func (w *leakedWait) common() *stack.Wait {
	switch {
	case w == nil:
		return nil
	case len(w.objects) == 1:
		return &stack.Wait{Resource: w.first}
	}
	return &stack.Wait{Resource: stack.Resource{Kind: w.first.Kind, Type: w.first.Type}, Objects: len(w.objects)}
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
	found := leaks{waits: map[*taskGroup]*leakedWait{}}
	var search *stack.LeakSearch
	var err error
	openErr := r.use(func() {
		search, err = r.target.Leaks(ctx, copyLimit(), found.add)
	})
	r.collectNotes()
	switch {
	case ctx.Err() != nil:
		return
	case hasEnded(openErr):
		r.note(noVerdict + "it has ended")
	case openErr != nil:
		r.note(noVerdict + openErr.Error())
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
			IDs: named.IDs, State: named.State, Wait: l.waits[g].common(), Frames: named.Frames, CreatedBy: named.CreatedBy,
		})
	}
	slices.SortFunc(p.Leaks, func(a, b stack.Leak) int { return mostFirst(a.IDs, b.IDs) })
}
