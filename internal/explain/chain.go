package explain

import (
	"cmp"
	"slices"

	"gostack/stack"
)

// A chain follows the waits from the first process of a job to where they stop.
// Where a wait names nobody, as when make polls for its children, it goes on
// with the children of that process.
type chain struct {
	*cast
	grouping
	children map[int][]*stack.Process
	entered  map[int]bool
	followed map[*Actor]bool
}

func (c *cast) chain(s *stack.Snapshot) []*Group {
	ch := &chain{cast: c, children: map[int][]*stack.Process{}, entered: map[int]bool{}, followed: map[*Actor]bool{}}
	var roots []*stack.Process
	for _, p := range s.Processes {
		if _, dumped := c.byProcess[p.Parent]; dumped {
			ch.children[p.Parent] = append(ch.children[p.Parent], p)
		} else {
			roots = append(roots, p)
		}
	}
	for _, p := range roots {
		ch.enter(p.PID, 0)
	}
	return ch.groups
}

// enter adds a process: its main line of work, its tests, and then its children.
func (ch *chain) enter(pid, step int) {
	if ch.entered[pid] {
		return
	}
	ch.entered[pid] = true
	if main := ch.mainActor(pid); main != nil {
		ch.follow(main, step)
	}
	for _, a := range ch.byProcess[pid] {
		if a.Test != "" || len(ch.children[pid]) > 0 && waitsForProcess(a) {
			ch.follow(a, step)
		}
	}
	for _, child := range ch.children[pid] {
		ch.enter(child.PID, step+1)
	}
}

func (ch *chain) mainActor(pid int) *Actor {
	if a := ch.byParty[partyKey{pid: pid, goroutine: mainGoroutine}]; a != nil {
		return a
	}
	return ch.byParty[partyKey{pid: pid, tid: pid}]
}

func waitsForProcess(a *Actor) bool {
	return a.Wait != nil && (a.Wait.Kind == stack.WaitExit || a.Wait.Kind == stack.WaitAnyChild) &&
		len(a.Wait.Holders) > 0 && a.Wait.Holders[0].PID != a.Process.PID
}

// follow adds an actor, and then those that it waits for.
func (ch *chain) follow(a *Actor, step int) {
	if ch.followed[a] {
		return
	}
	ch.followed[a] = true
	if !a.told && !isIdle(a) {
		ch.add(a, step)
	}
	// A VM that still has work waits for most of its threads, which tells nothing.
	if a.Wait == nil || waitsForNonDaemons(a) && !a.lingers {
		return
	}
	for _, holder := range a.Wait.Holders {
		if next := ch.byParty[keyOfParty(holder)]; next != nil {
			ch.follow(next, step+1)
		}
		ch.enter(holder.PID, step+1)
	}
}

// Shorten keeps some links of a chain, in their order. It prefers tests, the
// user's own code, the first link, and those that do more than wait for a child.
// Among equals it keeps the larger groups, and then those nearer the end.
func Shorten(links []*Group, room int) (kept, dropped []*Group) {
	worth := func(i int) int {
		g := links[i]
		merits := []bool{g.Test != "", g.Place.Origin == Own, i == 0, g.Running() || g.isHeld(), !waitsForProcess(g.Actor), true}
		return -slices.Index(merits, true)
	}
	order := make([]int, len(links))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(worth(b), worth(a)), cmp.Compare(links[b].Members, links[a].Members), cmp.Compare(b, a))
	})
	slices.Sort(order[:room])
	for _, i := range order[:room] {
		kept = append(kept, links[i])
	}
	for _, i := range order[room:] {
		dropped = append(dropped, links[i])
	}
	return kept, dropped
}
