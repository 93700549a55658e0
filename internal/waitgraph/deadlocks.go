package waitgraph

import "slices"

// A Deadlock is a cycle of waits, or all the waits for one abandoned lock. An
// actor that merely waits for a deadlock is stuck too, but is no party to it.
type Deadlock struct {
	Abandoned bool
	// Likely is set if the verdict rests on a probable holder.
	Likely bool
	// In a cycle, each of the Steps waits for the next, and the last for the first.
	Steps []Step
	// Basis has every actor that the verdict takes to be stuck, proxies too.
	Basis []Actor
}

// A Step is one party to a deadlock.
type Step struct {
	Actor
	// Holder is the holder that leads on to the next step. It is that step's
	// actor, or a proxy for it.
	Holder Holder
}

// Deadlocks returns the proved deadlocks and then the likely ones, each in the
// order of their first parties. Cycles that share a party give one verdict.
func (g *Graph) Deadlocks() []Deadlock {
	proved := g.view(false)
	judged := map[Actor]bool{}
	deadlocks := slices.Concat(proved.abandoned(), proved.cycles(judged))
	slices.SortFunc(deadlocks, func(a, b Deadlock) int { return compare(a.Steps[0].Actor, b.Steps[0].Actor) })
	return append(deadlocks, g.view(true).cycles(judged)...)
}

func (v view) abandoned() []Deadlock {
	var deadlocks []Deadlock
	index := map[Lock]int{}
	for _, n := range v.stuck.sorted() {
		if n.abandoned == nil {
			continue
		}
		i, seen := index[*n.abandoned]
		if !seen {
			i = len(deadlocks)
			index[*n.abandoned] = i
			deadlocks = append(deadlocks, Deadlock{Abandoned: true})
		}
		deadlocks[i].Steps = append(deadlocks[i].Steps, Step{Actor: n.Actor})
		deadlocks[i].Basis = append(deadlocks[i].Basis, n.Actor)
	}
	return deadlocks
}

// cycles returns one cycle of each knot that has no judged actor, and adds
// their parties to judged.
func (v view) cycles(judged map[Actor]bool) []Deadlock {
	var deadlocks []Deadlock
	for _, knot := range v.knots() {
		waiters := slices.DeleteFunc(knot.sorted(), func(n *node) bool { return n.proxy })
		if len(waiters) == 0 || slices.ContainsFunc(waiters, func(n *node) bool { return judged[n.Actor] }) {
			continue
		}
		if len(waiters) == 1 && knot.leadsOut() {
			// A thread that shares a pipe with itself and with others waits for those.
			continue
		}
		steps := view{knot, v.trusting}.tellingCycle(waiters)
		for _, step := range steps {
			judged[step.Actor] = true
		}
		deadlocks = append(deadlocks, Deadlock{Likely: v.trusting, Steps: steps, Basis: v.reach(waiters[0])})
	}
	slices.SortFunc(deadlocks, func(a, b Deadlock) int { return compare(a.Steps[0].Actor, b.Steps[0].Actor) })
	return deadlocks
}

// leadsOut reports whether an actor outside the set could alone end a wait in it.
func (s set) leadsOut() bool {
	for _, n := range s {
		if n.need == Any && slices.ContainsFunc(n.holders, func(h Holder) bool { return s[h.Actor] == nil }) {
			return true
		}
	}
	return false
}

// knots returns the strongly connected components that have a cycle, by
// Tarjan's method.
func (v view) knots() []set {
	var knots []set
	var open []*node
	// number is a node's place in open, from 1, and closed once it has left.
	number := map[*node]int{}
	closed := len(v.stuck) + 1
	var visit func(n *node) (lowest int)
	visit = func(n *node) int {
		open = append(open, n)
		own := len(open)
		number[n] = own
		lowest := closed
		for _, h := range n.holders {
			switch next := v.blocker(h); {
			case next == nil:
			case number[next] == 0:
				lowest = min(lowest, visit(next))
			default:
				lowest = min(lowest, number[next])
			}
		}
		if lowest < own {
			return lowest
		}
		members := open[own-1:]
		open = open[:own-1]
		knot := set{}
		for _, member := range members {
			number[member] = closed
			knot[member.Actor] = member
		}
		if lowest == own {
			knots = append(knots, knot)
		}
		return closed
	}
	for _, n := range v.stuck {
		if number[n] == 0 {
			visit(n)
		}
	}
	return knots
}

// tellingCycle chooses a cycle, in a view that is one knot of some sorted
// waiters. It prefers one that crosses processes: a child that fills a pipe which
// it has open at both ends waits for itself too, but its parent was to read it.
func (v view) tellingCycle(waiters []*node) []Step {
	first := v.cycle(waiters[0], len(waiters) == 1)
	if crossesProcesses(first) {
		return first
	}
	for i, start := range waiters[1:] {
		if start.PID == waiters[i].PID {
			continue
		}
		if steps := v.cycle(start, false); crossesProcesses(steps) {
			return steps
		}
	}
	return first
}

func crossesProcesses(steps []Step) bool {
	return slices.ContainsFunc(steps, func(s Step) bool { return s.PID != steps[0].PID })
}

// cycle returns a shortest cycle through start, in a view that is one knot.
// Unless start is alone in it, the cycle has another party too.
func (v view) cycle(start *node, alone bool) []Step {
	// An edge says how the search came to a node.
	type edge struct {
		from   *node
		holder Holder
	}
	closing := v.standIns(start)
	cameBy := map[*node]edge{start: {}}
	for queue := []*node{start}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		mayClose := !at.proxy && (at != start || alone)
		for _, h := range at.holders {
			next := v.blocker(h)
			if mayClose && closing[next] {
				var steps []Step
				for e := (edge{at, h}); e.from != nil; e = cameBy[e.from] {
					if !e.from.proxy {
						steps = append(steps, Step{e.from.Actor, e.holder})
					}
				}
				slices.Reverse(steps)
				return steps
			}
			if _, seen := cameBy[next]; next != nil && !seen {
				cameBy[next] = edge{at, h}
				queue = append(queue, next)
			}
		}
	}
	return nil
}

// standIns returns a node and the proxies that act through it.
func (v view) standIns(n *node) map[*node]bool {
	proxies := map[*node][]*node{}
	for _, proxy := range v.stuck {
		for _, h := range proxy.holders {
			if member := v.blocker(h); proxy.proxy && member != nil {
				proxies[member] = append(proxies[member], proxy)
			}
		}
	}
	found := map[*node]bool{}
	for queue := []*node{n}; len(queue) > 0; queue = queue[1:] {
		if !found[queue[0]] {
			found[queue[0]] = true
			queue = append(queue, proxies[queue[0]]...)
		}
	}
	return found
}

// reach returns an actor and all the stuck ones that it waits for, however indirectly.
func (v view) reach(start *node) []Actor {
	actors := []Actor{start.Actor}
	seen := map[*node]bool{start: true}
	for i := 0; i < len(actors); i++ {
		for _, h := range v.stuck[actors[i]].holders {
			if next := v.blocker(h); next != nil && !seen[next] {
				seen[next] = true
				actors = append(actors, next.Actor)
			}
		}
	}
	return actors
}
