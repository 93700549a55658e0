package trigger

import (
	"maps"
	"math"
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
	// Between two looks there are from shortestGap to longestGap, and within those
	// bounds they take a fiftieth of the time at most.
	shortestGap = time.Second
	longestGap  = 10 * time.Second
	lookShare   = 50
	never       = time.Duration(math.MaxInt64)
)

// NewVerdicts returns one that has seen nothing.
func NewVerdicts() *Verdicts {
	return &Verdicts{routes: newRoutes(), rests: map[stack.Party]*rest{}, wanted: never}
}

// See takes the samples of a tick.
func (v *Verdicts) See(at time.Duration, looks []history.Look) {
	// A look holds up the ticks, so the first waits until some have come.
	if v.wanted == never {
		v.wanted = at + restTime
	}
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

// Look takes a dump if it is time for one, and returns that or nil. fresh, unless
// nil, is a party to a deadlock that the look before did not find.
func (v *Verdicts) Look(now time.Duration, take func() *stack.Snapshot) (dump *stack.Snapshot, fresh *stack.Party) {
	if now < max(v.wanted, v.allowed) {
		return nil, nil
	}
	start := time.Now()
	dump = take()
	v.wanted = now + longestGap
	v.allowed = now + min(max(shortestGap, lookShare*time.Since(start)), longestGap)
	if dump == nil {
		return nil, nil
	}
	before := v.parties
	v.parties = nil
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
	return dump, fresh
}
