package waits

import (
	"slices"

	"gostack/internal/waitgraph"
	"gostack/stack"
)

// maxBorrowed bounds the processes outside the dump that are looked at.
const maxBorrowed = 64

// A claim is what the graph was told of one actor, which a second look must
// bear out. It is about a thread's wait, a task's, or a process's threads.
type claim struct {
	process *Process
	thread  *Thread
	task    *Task
	// tids are all the threads of a process.
	tids []int
	// doubt is what the first look had of a wait.
	doubt Doubt
}

func (c *claim) wait() *wait {
	if c.task != nil {
		return c.task.wait
	}
	return c.thread.wait
}

// A docket is a graph with the claims behind it.
type docket struct {
	*Analysis
	graph  waitgraph.Graph
	claims map[waitgraph.Actor]*claim
	// expanded has the processes that were considered as holders.
	expanded map[int]bool
}

// Deadlocks returns the waits that can never end, among the described processes
// and those that they wait on. A likely deadlock rests on an inferred holder.
func (a *Analysis) Deadlocks() (proved, likely []stack.Deadlock) {
	d := &docket{Analysis: a, claims: map[waitgraph.Actor]*claim{}, expanded: map[int]bool{}}
	// Borrowing a holder's process makes the list longer.
	for i := 0; i < len(a.described); i++ {
		d.addWaits(a.described[i])
	}
	found := d.graph.Deadlocks()
	cases := make([][]*claim, len(found))
	for i, deadlock := range found {
		for _, actor := range deadlock.Basis {
			if c := d.claims[actor]; c != nil {
				cases[i] = append(cases[i], c)
			}
		}
	}
	for i, upheld := range a.confirm(cases, settleTime) {
		switch {
		case !upheld:
		case found[i].Likely, d.presumed(found[i]):
			likely = append(likely, d.verdict(found[i]))
		default:
			proved = append(proved, d.verdict(found[i]))
		}
	}
	return proved, likely
}

// presumed reports whether it is only inferred that a lock was abandoned.
func (d *docket) presumed(found waitgraph.Deadlock) bool {
	return found.Abandoned && d.claims[found.Steps[0].Actor].wait().ExitedHolder == stack.PresumedThread
}

func (d *docket) addWaits(p *Process) {
	for _, t := range p.Threads {
		d.addWait(waitgraph.Actor{PID: p.PID, TID: t.TID}, &claim{process: p, thread: t})
	}
	for _, task := range p.Tasks {
		actor := task.actor(p.PID)
		switch {
		case task.Runtime != nil:
			d.addWait(actor, &claim{process: p, task: task})
		case task.TID != 0:
			d.graph.Proxy(actor, []waitgraph.Holder{{Actor: waitgraph.Actor{PID: p.PID, TID: task.TID}}})
		}
	}
}

func (d *docket) addWait(actor waitgraph.Actor, c *claim) {
	w := c.wait()
	c.doubt = w.doubted()
	if c.doubt == GraveDoubt {
		return
	}
	d.claims[actor] = c
	if w.ExitedHolder != 0 {
		d.graph.Abandon(actor, waitgraph.Lock{PID: actor.PID, Address: uint64(w.Address)})
		return
	}
	holders := make([]waitgraph.Holder, len(w.Holders))
	for i, party := range w.Holders {
		holders[i] = waitgraph.Holder{Actor: actorOf(party), Probable: party.Probable || c.doubt == SlightDoubt}
		p := d.borrow(party.PID)
		if p != nil && holders[i].Actor == (waitgraph.Actor{PID: p.PID}) {
			d.addProcess(p)
		}
	}
	d.graph.Wait(actor, w.need, holders)
}

// doubted says whether anything but its holders may end a wait.
func (w *wait) doubted() Doubt {
	if w == nil || !w.exclusive {
		return GraveDoubt
	}
	doubt := NoDoubt
	if w.unproved {
		doubt = SlightDoubt
	}
	if w.doubt != nil {
		doubt = max(doubt, w.doubt())
	}
	return doubt
}

func actorOf(party stack.Party) waitgraph.Actor {
	if party.Goroutine != 0 || party.Task != 0 {
		return waitgraph.Actor{PID: party.PID, Goroutine: party.Goroutine, Task: party.Task}
	}
	return waitgraph.Actor{PID: party.PID, TID: party.TID}
}

// addProcess tells the graph that any thread of a process can unlock its
// files, empty its pipes or make it exit. So can a signal handler.
func (d *docket) addProcess(p *Process) {
	if d.expanded[p.PID] {
		return
	}
	d.expanded[p.PID] = true
	tids, err := p.Image.TIDs()
	if err != nil || d.kernel != nil && d.facts.status(p.PID).mayWake() {
		return
	}
	var members []waitgraph.Holder
	// It is not certain that an inert thread does nothing, since it may run a finaliser.
	acting := d.withoutInert(p, tids)
	for _, tid := range acting {
		if t := d.facts.thread(p, tid); t == nil || !t.Idle {
			members = append(members, waitgraph.Holder{Actor: waitgraph.Actor{PID: p.PID, TID: tid}, Probable: len(acting) < len(tids)})
		}
	}
	if len(members) < len(acting) {
		// Idle threads act for the tasks. That is not certain to be all, since a
		// runtime may also start a task by itself, as for a timer.
		if len(p.Tasks) == 0 {
			return
		}
		for _, task := range p.Tasks {
			members = append(members, waitgraph.Holder{Actor: task.actor(p.PID), Probable: true})
		}
	}
	actor := waitgraph.Actor{PID: p.PID}
	d.claims[actor] = &claim{process: p, tids: tids}
	d.graph.Proxy(actor, members)
}

// withoutInert drops a runtime's own threads from some. Among them is one that
// has only started the runtime and joins it, as Java's launcher does.
func (d *docket) withoutInert(p *Process, tids []int) []int {
	if !slices.ContainsFunc(p.Threads, func(t *Thread) bool { return t.Inert }) {
		return tids
	}
	return slices.DeleteFunc(slices.Clone(tids), func(tid int) bool {
		t := d.facts.thread(p, tid)
		if t == nil || t.Inert {
			return t != nil
		}
		joins := t.wait != nil && t.wait.exclusive && t.wait.Kind == stack.WaitExit && t.wait.Holders[0].PID == p.PID
		return joins && t.Runtime == nil && tid == p.PID
	})
}

// borrow returns a process that some wait depends on, and looks at it through
// the kernel if the dump does not have it. It returns nil if it cannot.
func (a *Analysis) borrow(pid int) *Process {
	if p, seen := a.processes[pid]; seen || a.kernel == nil || a.borrowed == maxBorrowed {
		return p
	}
	image, mappings := a.kernel.Borrow(pid)
	if image == nil {
		a.processes[pid] = nil
		return nil
	}
	a.borrowed++
	p := &Process{PID: pid, Name: a.facts.name(pid), Image: image, Mappings: mappings}
	tids, _ := image.TIDs() // without threads it counts as able to act
	for _, tid := range tids {
		look := a.kernel.Look(pid, tid, image.Arch())
		p.Threads = append(p.Threads, &Thread{TID: tid, Asleep: look.Asleep, Call: look.Call})
	}
	a.describeAll(p)
	return p
}

func (d *docket) verdict(found waitgraph.Deadlock) stack.Deadlock {
	verdict := stack.Deadlock{Kind: stack.Cycle}
	if found.Abandoned {
		verdict.Kind = stack.Abandoned
	}
	for i, step := range found.Steps {
		c := d.claims[step.Actor]
		w := c.wait()
		waiter := stack.Waiter{Party: d.stepParty(found, i), Resource: &w.Resource}
		if found.Abandoned {
			waiter.Holder = d.party(step.PID, w.ExitedHolder)
		} else {
			waiter.Holder = d.stepParty(found, (i+1)%len(found.Steps))
			waiter.Holder.Probable = step.Holder.Probable && c.doubt == NoDoubt
		}
		verdict.Parties = append(verdict.Parties, waiter)
	}
	return verdict
}

// stepParty returns the actor of a step. A thread that is in the cycle for the
// task that is on it has that task's id too.
func (d *docket) stepParty(found waitgraph.Deadlock, i int) stack.Party {
	step := found.Steps[i]
	before := found.Steps[(i+len(found.Steps)-1)%len(found.Steps)]
	via := before.Holder
	party := d.party(step.PID, step.TID)
	party.Goroutine = max(step.Goroutine, via.Goroutine)
	party.Task = max(step.Task, via.Task)
	for _, holder := range d.claims[before.Actor].wait().Holders {
		if actorOf(holder) == via.Actor {
			party.TaskName = holder.TaskName
		}
	}
	return party
}
