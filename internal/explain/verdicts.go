package explain

import (
	"cmp"
	"slices"

	"gostack/stack"
)

// A Verdict is a deadlock or a leak, with where its parties are.
type Verdict struct {
	// Either Deadlock or Leak is set.
	Deadlock *stack.Deadlock
	Likely   bool
	Leak     *stack.Leak
	// Parties has one group for a leak.
	Parties []*Group
}

// verdicts lists first the leaks that hold up a whole program or a test.
func (c *cast) verdicts(s *stack.Snapshot) []Verdict {
	var leading, deadlocks, leaks []Verdict
	for i := range s.Deadlocks {
		deadlocks = append(deadlocks, c.deadlock(&s.Deadlocks[i], false))
	}
	for i := range s.LikelyDeadlocks {
		deadlocks = append(deadlocks, c.deadlock(&s.LikelyDeadlocks[i], true))
	}
	for _, p := range s.Processes {
		for _, v := range c.leaks(p) {
			if v.Parties[0].Test != "" || slices.Contains(v.Leak.IDs, mainGoroutine) {
				leading = append(leading, v)
			} else {
				leaks = append(leaks, v)
			}
		}
	}
	slices.SortStableFunc(leaks, func(a, b Verdict) int { return cmp.Compare(len(b.Leak.IDs), len(a.Leak.IDs)) })
	return slices.Concat(leading, deadlocks, leaks)
}

func (c *cast) deadlock(d *stack.Deadlock, likely bool) Verdict {
	var parties grouping
	for i := range d.Parties {
		// Each party of a cycle has its own line. Those behind an abandoned lock can share one.
		step := i
		if d.Kind == stack.Abandoned {
			step = 0
		}
		parties.add(c.party(d, &d.Parties[i]), step)
	}
	return Verdict{Deadlock: d, Likely: likely, Parties: parties.groups}
}

// party returns an actor with the wait that the verdict rests on. It has no
// place if the party is not in the dump.
func (c *cast) party(d *stack.Deadlock, w *stack.Waiter) *Actor {
	party := Actor{Process: &stack.Process{PID: w.PID, Name: w.Process}}
	switch dumped := c.byParty[keyOfParty(w.Party)]; {
	case dumped != nil:
		dumped.told = true
		party = *dumped
	case w.Goroutine != 0:
		party.Goroutine = &stack.Goroutine{}
		party.IDs = []uint64{w.Goroutine}
	case w.Task != 0:
		party.Task = &stack.TaskGroup{}
		party.IDs = []uint64{w.Task}
	default:
		party.Thread = &stack.Thread{TID: cmp.Or(w.TID, w.PID), Name: w.Process}
	}
	switch {
	case w.Resource != nil && d.Kind == stack.Abandoned:
		party.Wait = &stack.Wait{Resource: *w.Resource, ExitedHolder: w.Holder.TID}
	case w.Resource != nil:
		party.Wait = &stack.Wait{Resource: *w.Resource, Holders: []stack.Party{w.Awaited()}}
	case party.Wait == nil:
		party.Wait = &stack.Wait{Object: w.WaitsFor}
	}
	return &party
}

// leaks takes the leaked goroutines of a process out of their groups.
func (c *cast) leaks(p *stack.Process) []Verdict {
	if len(p.Leaks) == 0 {
		return nil
	}
	code := newCode(p)
	leaked := map[uint64]bool{}
	var verdicts []Verdict
	for i := range p.Leaks {
		leak := &p.Leaks[i]
		for _, id := range leak.IDs {
			leaked[id] = true
		}
		a := &Actor{
			Process: p, Goroutine: &stack.Goroutine{CreatedBy: leak.CreatedBy}, IDs: leak.IDs,
			State: leak.State, Wait: leak.Wait, Frames: leak.Frames, Place: code.place(leak.Frames), code: code,
		}
		a.Test = testOf(a)
		verdicts = append(verdicts, Verdict{Leak: leak, Parties: []*Group{alone(a)}})
	}
	for _, a := range c.byProcess[p.PID] {
		if a.Goroutine != nil && a.Thread == nil {
			a.IDs = slices.DeleteFunc(a.IDs, func(id uint64) bool { return leaked[id] })
			a.told = a.told || len(a.IDs) == 0
		}
	}
	return verdicts
}
