package explain

import (
	"cmp"
	"slices"

	"gostack/stack"
)

// A Summary has every thread, goroutine and task of a dump exactly once. Each of
// its lists but Chain has the most telling first, so that a printer can cut it short.
type Summary struct {
	// Crashed has the threads that got a fatal signal.
	Crashed  []*Group
	Verdicts []Verdict
	// Chain leads from the first process of the job to where the waits stop.
	Chain []*Group
	// Blocked has the waiters for each lock, followed by its holder.
	Blocked []*Group
	Running []*Group
	Rest    []*Group
	// Idle are those that a runtime keeps for itself, and that have nothing to do.
	Idle Census
}

// A Census counts threads, goroutines and tasks.
type Census struct {
	Threads, Goroutines, Tasks int
}

// Add counts some more that are of the same sort as an actor.
func (c *Census) Add(like *Actor, n int) {
	switch {
	case like.Goroutine != nil:
		c.Goroutines += n
	case like.Task != nil:
		c.Tasks += n
	default:
		c.Threads += n
	}
}

// Summarize explains a dump whose own frames have been marked.
func Summarize(s *stack.Snapshot) *Summary {
	c := newCast(s, namedParties(s))
	summary := &Summary{}
	summary.Crashed = c.crashed(s)
	summary.Verdicts = c.verdicts(s)
	summary.Chain = c.chain(s)
	summary.Blocked = c.blocked()
	var running, rest grouping
	for _, a := range c.actors {
		switch {
		case a.told || a.Count() == 0:
		case a.Running():
			running.add(a, 0)
		case isIdle(a):
			summary.Idle.Add(a, a.Count())
		default:
			rest.add(a, 0)
		}
	}
	summary.Running = ranked(running.groups)
	summary.Rest = ranked(rest.groups)
	return summary
}

func (c *cast) crashed(s *stack.Snapshot) []*Group {
	var groups []*Group
	for _, p := range s.Processes {
		if p.Signal == nil {
			continue
		}
		if a := c.byParty[partyKey{pid: p.PID, tid: p.Signal.TID}]; a != nil {
			groups = append(groups, alone(a))
		}
	}
	return groups
}

// blocked lists the locks with the most waiters first. A holder has a line of
// its own, so that it can be found by its id.
func (c *cast) blocked() []*Group {
	var waiters grouping
	for _, a := range c.actors {
		if !a.told && a.waitsForLock() {
			waiters.add(a, 0)
		}
	}
	var groups []*Group
	for _, g := range ranked(waiters.groups) {
		groups = append(groups, g)
		for _, holder := range g.Actor.Wait.Holders {
			if a := c.byParty[keyOfParty(holder)]; a != nil && !a.told {
				groups = append(groups, alone(a))
			}
		}
	}
	return groups
}

// ranked puts first what the kernel or a signal holds, then the user's code before
// that of others, larger groups before smaller, and endless waits before timed ones.
func ranked(groups []*Group) []*Group {
	slices.SortStableFunc(groups, func(a, b *Group) int {
		return cmp.Or(
			trueFirst(a.isHeld(), b.isHeld()),
			cmp.Compare(b.Place.Origin, a.Place.Origin),
			cmp.Compare(b.Members, a.Members),
			trueFirst(a.Wait == nil || !a.Wait.Timed, b.Wait == nil || !b.Wait.Timed),
		)
	})
	return groups
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
