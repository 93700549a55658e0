package waits

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gostack/stack"
)

// A node is a thread whose wait only other threads can end.
type node struct {
	stack.Party
	process *Process
	thread  *Thread
	// releasers are all the threads that could end the wait. Any one is enough.
	releasers []stack.Party
}

type graph map[stack.Party]*node

// Deadlocks returns the waits that can never end, among the described
// processes and those that they wait on.
func (a *Analysis) Deadlocks() []stack.Deadlock {
	g := a.graph()
	g.prune()
	deadlocks := []stack.Deadlock{}
	done := map[stack.Party]bool{}
	for _, party := range slices.SortedFunc(maps.Keys(g), compareParties) {
		if done[party] {
			continue
		}
		// What waits on a deadlock is stuck too, but no party to it.
		path := g.cycleFrom(party)
		if len(path) == 0 || slices.ContainsFunc(path, func(n *node) bool { return done[n.Party] }) {
			continue
		}
		if lost := path[0].thread.wait; lost.lost != 0 {
			path = g.waitersOf(path[0])
		}
		for _, n := range path {
			done[n.Party] = true
		}
		if a.confirm(g.reach(path)) {
			deadlocks = append(deadlocks, a.verdict(path))
		}
	}
	return deadlocks
}

func compareParties(a, b stack.Party) int { return cmp.Or(a.PID-b.PID, a.TID-b.TID) }

func (a *Analysis) graph() graph {
	g := graph{}
	// releasers may add to a.order.
	for i := 0; i < len(a.order); i++ {
		p := a.order[i]
		for _, t := range p.Threads {
			if t.wait == nil || !t.wait.exclusive || t.Call.Name != "futex" && p.mayBeInterrupted(t) {
				continue
			}
			if releasers, known := a.releasers(t.wait); known {
				n := &node{stack.Party{PID: p.PID, TID: t.TID}, p, t, releasers}
				g[n.Party] = n
			}
		}
	}
	return g
}

// releasers expands a wait's holders into threads: any thread of a process can
// unlock its file, empty its pipe or make it exit.
func (a *Analysis) releasers(w *wait) (threads []stack.Party, known bool) {
	for _, holder := range w.Holders {
		p := a.borrow(holder.PID)
		if p == nil {
			return nil, false
		}
		if holder.TID != 0 {
			threads = append(threads, holder)
			continue
		}
		tids, err := p.Source.TIDs()
		if err != nil {
			return nil, false
		}
		for _, tid := range tids {
			threads = append(threads, stack.Party{PID: p.PID, TID: tid})
		}
	}
	return threads, true
}

// prune removes every thread that a thread outside the graph could release,
// until only those are left that nothing can.
func (g graph) prune() {
	waiters := map[stack.Party][]stack.Party{}
	var free []stack.Party
	for party, n := range g {
		for _, r := range n.releasers {
			if waiters[r] = append(waiters[r], party); g[r] == nil {
				free = append(free, r)
			}
		}
	}
	for len(free) > 0 {
		party := free[0]
		free = append(free[1:], waiters[party]...)
		delete(waiters, party)
		delete(g, party)
	}
}

// cycleFrom returns the shortest cycle through a thread, or the thread alone
// if its holder has exited, or nil.
func (g graph) cycleFrom(start stack.Party) []*node {
	if g[start].thread.wait.lost != 0 {
		return []*node{g[start]}
	}
	from := map[stack.Party]stack.Party{}
	for queue := []stack.Party{start}; len(queue) > 0; queue = queue[1:] {
		at := g[queue[0]]
		for _, next := range at.releasers {
			// A thread that shares a descriptor with itself is the least of the story.
			if next == at.Party && slices.ContainsFunc(at.releasers, func(r stack.Party) bool { return r != next }) {
				continue
			}
			if next == start {
				path := []*node{at}
				for path[0].Party != start {
					path = slices.Insert(path, 0, g[from[path[0].Party]])
				}
				return path
			}
			if _, seen := from[next]; !seen {
				from[next], queue = at.Party, append(queue, next)
			}
		}
	}
	return nil
}

// waitersOf returns all that wait for the same abandoned mutex.
func (g graph) waitersOf(first *node) (all []*node) {
	for _, party := range slices.SortedFunc(maps.Keys(g), compareParties) {
		if n := g[party]; n.PID == first.PID && n.thread.wait.lost != 0 && n.thread.Call.Args[0] == first.thread.Call.Args[0] {
			all = append(all, n)
		}
	}
	return all
}

// reach returns some nodes and all that could release them.
func (g graph) reach(from []*node) []*node {
	all, seen := slices.Clone(from), map[stack.Party]bool{}
	for _, n := range all {
		seen[n.Party] = true
	}
	for i := 0; i < len(all); i++ {
		for _, r := range all[i].releasers {
			if !seen[r] {
				seen[r], all = true, append(all, g[r])
			}
		}
	}
	return all
}

func (a *Analysis) verdict(path []*node) stack.Deadlock {
	foreign := len(a.order)-len(a.borrowed) > 1 || slices.ContainsFunc(path, func(n *node) bool { return n.PID != path[0].PID })
	d := stack.Deadlock{Kind: "cycle"}
	var clauses []string
	var parties []stack.Party
	for i, n := range path {
		w, holder := n.thread.wait, path[(i+1)%len(path)].Party
		if w.lost != 0 {
			holder = stack.Party{PID: n.PID, TID: w.lost}
		}
		d.Parties, parties = append(d.Parties, stack.Waiter{Party: n.Party, WaitsFor: w.subject, Holder: holder}), append(parties, n.Party)
		clauses = append(clauses, "waits for "+w.subject+w.link+a.name(holder, foreign))
	}
	d.Summary = a.name(path[0].Party, foreign) + " " + strings.Join(clauses, ", which ")
	if w := path[0].thread.wait; w.lost != 0 {
		who := a.list(path[0].process, parties)
		if foreign {
			who = a.list(&Process{}, parties)
		}
		verb := "waits"
		if len(parties) > 1 {
			verb = "wait"
		}
		d.Kind, d.Summary = "abandoned", fmt.Sprintf("%s %s for %s", who, verb, w.Object)
	}
	return d
}
