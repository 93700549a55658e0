// Package waitgraph finds the waits that can never end, in a graph of who
// waits for whom. It reads nothing and words nothing, and it takes the waits
// for those of one instant: making sure of that is the caller's job.
package waitgraph

import (
	"cmp"
	"maps"
	"slices"
)

// An Actor is a thread, a goroutine or another task. With only a PID it is a
// whole process.
type Actor struct {
	PID, TID        int
	Goroutine, Task uint64
}

func compare(a, b Actor) int {
	return cmp.Or(cmp.Compare(a.PID, b.PID), cmp.Compare(a.Goroutine, b.Goroutine), cmp.Compare(a.Task, b.Task), cmp.Compare(a.TID, b.TID))
}

// A Holder is an actor that can release a resource.
type Holder struct {
	Actor
	// Probable is set if it is only inferred to be a holder.
	Probable bool
}

// Need says how many of its holders must act to end a wait.
type Need uint8

// Any writer can fill a pipe, but all readers must leave a read-write lock.
const (
	Any Need = iota
	All
)

// A Lock identifies an abandoned lock.
type Lock struct {
	PID     int
	Address uint64
}

// A Graph has the waits that nothing but their holders can end. Any other
// actor counts as able to act, so what is unknown never leads to a verdict.
// The zero Graph is empty.
type Graph struct{ nodes map[Actor]*node }

type node struct {
	Actor
	need    Need
	holders []Holder
	// proxy is set if the actor has no wait of its own, but acts through its holders.
	proxy bool
	// abandoned is the lock that the actor waits for, if that has no holder left.
	abandoned *Lock
	// lacking is scratch space for Graph.view: how many more holders must be free for the actor to be.
	lacking int
}

func (g *Graph) add(n *node) {
	if g.nodes == nil {
		g.nodes = map[Actor]*node{}
	}
	g.nodes[n.Actor] = n
}

// Wait records that an actor waits for some holders. A wait for none has an
// unknown end, and is left out.
func (g *Graph) Wait(actor Actor, need Need, holders []Holder) {
	if len(holders) > 0 {
		g.add(&node{Actor: actor, need: need, holders: holders})
	}
}

// Abandon records that an actor waits for a lock whose holder no longer exists.
func (g *Graph) Abandon(actor Actor, lock Lock) { g.add(&node{Actor: actor, abandoned: &lock}) }

// Proxy records that an actor acts through any one of some others, as a process
// does through its threads, and a task through the thread that it is on.
func (g *Graph) Proxy(actor Actor, members []Holder) {
	if len(members) > 0 {
		g.add(&node{Actor: actor, holders: members, proxy: true})
	}
}

// A set has the actors that can never act.
type set map[Actor]*node

func (s set) sorted() []*node {
	return slices.SortedFunc(maps.Values(s), func(a, b *node) int { return compare(a.Actor, b.Actor) })
}

// A view is the part of a graph that is stuck, under one standard of proof.
type view struct {
	stuck set
	// trusting is set if probable holders are taken for holders.
	trusting bool
}

// blocker returns a holder's node if the holder is believed and stuck.
func (v view) blocker(h Holder) *node {
	if h.Probable && !v.trusting {
		return nil
	}
	return v.stuck[h.Actor]
}

// view frees every actor that a free one could release, until only those are
// left that nothing can.
func (g *Graph) view(trusting bool) view {
	whole := view{g.nodes, trusting}
	waiters := map[*node][]*node{}
	var free []*node
	release := func(n *node) {
		n.lacking--
		if n.lacking == 0 {
			free = append(free, n)
		}
	}
	for _, n := range g.nodes {
		n.lacking = 1
		if n.need == All {
			n.lacking = len(n.holders)
		}
		for _, h := range n.holders {
			if blocker := whole.blocker(h); blocker != nil {
				waiters[blocker] = append(waiters[blocker], n)
			} else {
				release(n)
			}
		}
	}
	for i := 0; i < len(free); i++ {
		for _, waiter := range waiters[free[i]] {
			release(waiter)
		}
	}
	stuck := set{}
	for _, n := range g.nodes {
		if n.lacking > 0 {
			stuck[n.Actor] = n
		}
	}
	return view{stuck, trusting}
}
