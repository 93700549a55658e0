package waits

import (
	"cmp"
	"slices"

	"gostack/internal/waitgraph"
	"gostack/stack"
)

// A RuntimeWait is a wait that a language runtime has worked out.
type RuntimeWait struct {
	// Wait has the resource and its holders, whose PID may be left 0. A
	// resource with an address and no variable gets its name from the symbols.
	Wait stack.Wait
	// Descriptor, unless nil, says that the wait is for an open file. The
	// kernel then supplies the resource and the holders.
	Descriptor *Polled
	// Child, unless 0, says that the wait is for the exit of the child that the
	// process knows by this id. The kernel then supplies the holder.
	Child int
	// Need says whether any one holder can end the wait, or all must act.
	Need waitgraph.Need
	// Exclusive is set if nothing but the holders can end the wait.
	Exclusive bool
	// Polls is set for a thread that wakes now and then only to try again.
	// Unmoved alone then vouches for it, and the scheduler is not asked.
	Polls bool
	// Unmoved is the second look. It reports whether the waiter has stayed in
	// this wait, for these holders, ever since the runtime read it. Without it
	// the wait is part of no verdict, except in a core.
	Unmoved func() bool
	// Unproved is set if Unmoved could miss a waiter that left and came back. A verdict is then only likely.
	Unproved bool
}

// A Task is a goroutine, or whatever else a runtime schedules by itself.
type Task struct {
	// A task has one of these ids.
	Goroutine, ID uint64
	// TID is the thread that the task is on, or 0. Without a wait of its own,
	// the task is stuck when that thread is.
	TID int
	// Runtime is nil for a task that can run, or whose wait is not known.
	Runtime *RuntimeWait

	wait *wait
}

// Wait returns what the task waits on, or nil, once its process is described.
func (t *Task) Wait() *stack.Wait { return t.wait.result() }

func (t *Task) actor(pid int) waitgraph.Actor {
	return waitgraph.Actor{PID: pid, Goroutine: t.Goroutine, Task: t.ID}
}

// adopt completes a runtime's wait.
func (a *Analysis) adopt(p *Process, r *RuntimeWait) *wait {
	var w *wait
	switch {
	case r.Descriptor != nil:
		w = a.file(p, p.PID, *r.Descriptor)
		w.Timed = r.Wait.Timed
		w.RemainingNS = cmp.Or(w.RemainingNS, r.Wait.RemainingNS)
	case r.Child != 0:
		w = a.oneChild(p, r.Child)
		w.Timed = r.Wait.Timed
	default:
		w = &wait{Wait: r.Wait, need: r.Need, exclusive: len(r.Wait.Holders) > 0 || r.Wait.ExitedHolder != 0}
		a.nameRuntimeWait(p, w)
	}
	w.unproved = r.Unproved
	checkable := r.Unmoved != nil || a.kernel == nil
	w.exclusive = w.exclusive && r.Exclusive && checkable && !w.Timed
	return w
}

func (a *Analysis) nameRuntimeWait(p *Process, w *wait) {
	if w.Address != 0 && w.Variable == "" {
		named := p.object(w.Kind, uint64(w.Address))
		w.Variable = named.Variable
		w.Offset = named.Offset
	}
	w.Holders = slices.Clone(w.Holders)
	for i := range w.Holders {
		holder := &w.Holders[i]
		if holder.PID == 0 {
			holder.PID = p.PID
		}
		holder.Process = a.party(holder.PID, 0).Process
	}
}
