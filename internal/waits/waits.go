// Package waits says what a blocked thread or task waits on, and finds the
// waits that can never end. It sees a target only through an Image and a
// Kernel, stops no thread, and makes no words.
package waits

import (
	"context"

	"gostack/internal/waitgraph"
	"gostack/stack"
)

// A wait is a stack.Wait with what a verdict needs.
type wait struct {
	stack.Wait
	need waitgraph.Need
	// exclusive is set when nothing but the holders can end the wait.
	exclusive bool
	// doubt, unless nil, says whether something other than the holders may end
	// the wait after all. It can be costly, and only a verdict needs it.
	doubt func() Doubt
	// unproved is set if a second look cannot be sure that the wait has lasted.
	unproved bool
	// polled is the whole set of a poll or a select.
	polled []Polled
}

// An Analysis describes the waits of the processes of one dump. It is not
// safe for concurrent use.
type Analysis struct {
	ctx    context.Context
	kernel Kernel
	// processes has nil for one that was wanted and could not be borrowed.
	processes map[int]*Process
	described []*Process
	borrowed  int
	facts     *facts
}

// New returns an empty analysis, which cuts its work short when ctx ends.
// The kernel is nil for a core.
func New(ctx context.Context, kernel Kernel) *Analysis {
	processes := map[int]*Process{}
	return &Analysis{ctx: ctx, kernel: kernel, processes: processes, facts: newFacts(kernel, processes)}
}

// Describe works out what each thread and task of a process waits on.
func (a *Analysis) Describe(p *Process) {
	a.describeAll(p)
	a.checkSelfHolders(p, settleTime)
	a.listSets(p)
}

// Glance is Describe for one tick of a profile. It never waits for a thread to settle.
func Glance(ctx context.Context, kernel Kernel, p *Process) {
	a := New(ctx, kernel)
	a.describeAll(p)
	a.checkSelfHolders(p, 0)
}

func (a *Analysis) describeAll(p *Process) {
	a.processes[p.PID] = p
	delete(a.facts.statuses, p.PID) // It depends on the process.
	a.described = append(a.described, p)
	for _, t := range p.Threads {
		if a.ctx.Err() != nil {
			return
		}
		t.wait = a.describe(p, t)
	}
	// Many tasks may share one wait.
	adopted := map[*RuntimeWait]*wait{}
	for _, task := range p.Tasks {
		if a.ctx.Err() != nil {
			return
		}
		if task.Runtime != nil {
			task.wait = remember(adopted, task.Runtime, func() *wait { return a.adopt(p, task.Runtime) })
		}
	}
}

func (a *Analysis) describe(p *Process, t *Thread) *wait {
	if t.Runtime != nil {
		w := a.adopt(p, t.Runtime)
		w.Syscall = t.Call.Name
		w.exclusive = w.exclusive && (t.Asleep || t.Runtime.Polls)
		return w
	}
	if t.Call.Name == "" && t.Channel == "" {
		return nil
	}
	w := a.describeCall(p, t)
	if w.Syscall == "" {
		w.Syscall = t.Call.Name
	}
	w.Channel = t.Channel
	if w.Kind == "" && w.Channel == "" && a.kernel != nil {
		w.Channel = a.kernel.Channel(p.PID, t.TID)
	}
	w.exclusive = w.exclusive && t.Asleep && !w.Timed
	return w
}

func (a *Analysis) describeCall(p *Process, t *Thread) *wait {
	switch t.Call.Name {
	case "futex":
		return a.futex(p, t)
	case "pause":
		return a.pause(p, t)
	case "wait4", "waitpid", "waitid":
		return a.child(p, t)
	case "flock", "fcntl":
		return a.fileLock(p, t)
	case "epoll_wait", "epoll_pwait", "epoll_pwait2":
		return epoll(t.Call)
	case "poll", "ppoll", "select", "pselect6":
		return a.poll(p, t)
	}
	if w := p.timeOrSignal(t.Call); w != nil {
		return w
	}
	return a.fileCall(p, t)
}

// on returns a wait with no known holder.
func on(resource stack.Resource) *wait { return &wait{Wait: stack.Wait{Resource: resource}} }

// heldBy returns a wait that only some parties can end.
func heldBy(resource stack.Resource, holders ...stack.Party) *wait {
	return &wait{Wait: stack.Wait{Resource: resource, Holders: holders}, exclusive: len(holders) > 0}
}

// party returns a thread, or a whole process if tid is 0.
func (a *Analysis) party(pid, tid int) stack.Party {
	party := stack.Party{PID: pid, TID: tid}
	if p := a.processes[pid]; p != nil {
		party.Process = p.Name
	} else {
		party.Process = a.facts.name(pid)
	}
	return party
}

func (a *Analysis) parties(pids []int) []stack.Party {
	var parties []stack.Party
	for _, pid := range pids {
		parties = append(parties, a.party(pid, 0))
	}
	return parties
}
