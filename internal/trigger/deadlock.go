package trigger

import (
	"maps"
	"slices"
	"time"

	"gostack/internal/sampler/history"
	"gostack/stack"
)

// Verdicts decides when to look for deadlocks. Only a dump can prove one, and
// that costs more than a tick. So there is a look when some actor has newly come
// to rest on a lock, and otherwise only now and then.
type Verdicts struct {
	routes *routes
	// rests has the actors that were last seen on a lock.
	rests map[stack.Party]*rest
	// wanted is when the next look is due, and allowed the earliest that it may be.
	wanted, allowed time.Duration
	// parties are those of the deadlocks at the latest look.
	parties  []stack.Party
	sweepDue time.Duration
}

type rest struct {
	since, seen time.Duration
	looked      bool
}

const (
	// restTime is how long an actor must have stayed on a lock to be worth a look.
	restTime = 500 * time.Millisecond
	// Between two looks there are from shortestGap to longestGap, but they take
	// no more than a fiftieth of the time.
	shortestGap = time.Second
	longestGap  = 10 * time.Second
	lookShare   = 50
)

// NewVerdicts returns one that has seen nothing.
func NewVerdicts() *Verdicts {
	return &Verdicts{routes: newRoutes(), rests: map[stack.Party]*rest{}, wanted: restTime}
}

// See takes the samples of a tick.
func (v *Verdicts) See(at time.Duration, looks []history.Look) {
	for i := range looks {
		look := &looks[i]
		onLock := newSighting(look, v.routes.of(look.Stack)).held == stack.OnLock
		for id := range actorsOf(look) {
			if onLock {
				v.seeOnLock(at, id, look)
			} else {
				delete(v.rests, id)
			}
		}
	}
	if at >= v.sweepDue {
		v.sweepDue = at + longestGap
		v.routes.forget()
		maps.DeleteFunc(v.rests, func(_ stack.Party, r *rest) bool { return at-r.seen > longestGap })
	}
}

func (v *Verdicts) seeOnLock(at time.Duration, id stack.Party, look *history.Look) {
	r := v.rests[id]
	if r == nil {
		r = &rest{since: at}
		v.rests[id] = r
	}
	r.seen = at
	if id.TID != 0 && !look.Still {
		r.since = at
	}
	if !r.looked && at-r.since >= restTime {
		r.looked = true
		v.wanted = at
	}
}

// Wanted reports whether it is time for a look.
func (v *Verdicts) Wanted(now time.Duration) bool { return now >= max(v.wanted, v.allowed) }

// Review takes a look's dump, which may be nil, with when it began and how long it
// took. It returns a party to a deadlock that the look before did not find, or nil.
func (v *Verdicts) Review(dump *stack.Snapshot, at, took time.Duration) *stack.Party {
	v.wanted = at + longestGap
	v.allowed = at + max(shortestGap, lookShare*took)
	if dump == nil {
		return nil
	}
	before := v.parties
	v.parties = nil
	var fresh *stack.Party
	for _, d := range slices.Concat(dump.Deadlocks, dump.LikelyDeadlocks) {
		known := false
		for _, w := range d.Parties {
			v.parties = append(v.parties, w.Party)
			known = known || slices.Contains(before, w.Party)
		}
		if !known && fresh == nil {
			fresh = &d.Parties[0].Party
		}
	}
	return fresh
}
