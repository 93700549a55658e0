package trigger

import (
	"math"
	"slices"
	"time"

	"gostack/internal/explain"
	"gostack/internal/sampler/history"
	"gostack/stack"
)

// An actor is what is known of one thread or goroutine, to judge its stalls.
//
// A busy loop is seldom seen in its wait, so an absence alone proves nothing. It
// is a stall only if the loop has not been seen to go round, and the samples
// have stayed under one call for longer than chance would have it.
type actor struct {
	// thread has its process, and for a thread its name.
	thread *history.Thread
	// seen is the time of its latest sample, and chances how many it could have had by then.
	seen    time.Duration
	chances int64

	habit habit
	// home is its usual wait, or nil. formerHome is the one that it had before a
	// stall that never ended.
	home, formerHome *sighting
	// past has its latest sightings, but for those of stalls and the present absence.
	past        []sighting
	pastSamples int

	absence
	// finding is set while it is stalled.
	finding *finding
}

// An absence is the time since an actor was last known to get on.
type absence struct {
	sightings []sighting
	start     time.Duration
	// length leaves out what was not seen. uncounted is the time that no sighting has yet.
	length, uncounted time.Duration
	// still is for how long the thread has not run at all.
	still time.Duration
	// turnings are those that it has taken, in order.
	turnings []turning
	// unrest rises with each return to an earlier turning during a stall, and wears off.
	unrest float64
	// reviewAt is the length at which to ask whether it has a new home.
	reviewAt time.Duration
}

const (
	mostSightings = 256
	// An actor's past is judged by this many of its samples.
	shortView, longView = 16, 256
	// mostChance is the chance, at one tick, of samples that look like a stall and are none.
	mostChance = 1e-7
	// movedAfter is the length of a stall at which its wait may be the new usual one.
	movedAfter = 10 * time.Second
)

// A step is the time from one sample of an actor to the next.
type step struct {
	at time.Duration
	// seen leaves out a long gap between ticks, and own also any wait for a CPU.
	seen, own time.Duration
	// least is how much time of its own the actor must have had for a sample to be news.
	least time.Duration
	still bool
}

// see takes the actor's next sample, and reports whether a stall has now lasted for limit.
func (a *actor) see(s sighting, step step, limit time.Duration) (stalled bool) {
	s.time = step.own
	if s.isAt(a.formerHome) {
		a.home = a.formerHome
		a.formerHome = nil
		a.habit = habit{*a.home}
	}
	if !a.isAway(&s) {
		a.endAbsence(step.at, limit)
		a.remember(&s)
		a.chooseHome(limit)
		return false
	}
	if a.wentRound(&s) {
		a.endAbsence(step.at, limit)
		a.wentRound(&s)
	}
	a.stayAway(s, step)
	if a.finding != nil {
		a.finding.stall.LengthUS = (step.at - a.start).Microseconds()
		a.reviewHome(limit)
		return false
	}
	return a.length >= limit && (a.still >= limit || a.isUnlikely(limit))
}

func (a *actor) stayAway(s sighting, step step) {
	if len(a.sightings) == 0 {
		a.start = step.at - step.seen
	}
	a.length += step.seen
	a.still += step.own
	if !step.still {
		a.still = 0
	}
	// An actor that gets no CPU stays where it is, however often it is seen.
	a.uncounted += step.own
	if a.uncounted < step.least && len(a.sightings) > 0 {
		return
	}
	s.time = a.uncounted
	a.uncounted = 0
	a.sightings = extend(a.sightings, s)
	a.sightings = a.sightings[max(len(a.sightings)-mostSightings, 0):]
}

func (a *actor) isAway(s *sighting) bool {
	switch {
	case s.held != "":
		return true
	case a.home != nil:
		return !s.isAt(a.home)
	case len(a.sightings) == 0:
		return false
	}
	// It was on a lock, and a dump may have woken it there for a moment.
	return slices.Equal(s.route.steps, a.sightings[len(a.sightings)-1].route.steps)
}

// wentRound notes a sighting's turning, and reports whether the actor has come
// back to an earlier one. It has then passed its wait, unseen.
func (a *actor) wentRound(s *sighting) bool {
	const mostTurnings, mostUnrest, decay = 16, 2.5, 0.95
	if a.home == nil {
		return false
	}
	a.unrest *= decay
	turn := s.turningFrom(a.home.route)
	i := slices.Index(a.turnings, turn)
	if turn == noTurning || i >= 0 && i == len(a.turnings)-1 {
		return false
	}
	a.turnings = append(slices.DeleteFunc(a.turnings, func(t turning) bool { return t == turn }), turn)
	if i >= 0 {
		a.unrest++
	}
	// One stack that was read wrongly must not make two stalls of one.
	return i >= 0 && (a.finding == nil || a.unrest > mostUnrest) || len(a.turnings) > mostTurnings
}

// endAbsence learns from an absence, unless that was a stall.
func (a *actor) endAbsence(at, limit time.Duration) {
	if len(a.sightings) == 0 {
		return
	}
	if a.finding == nil {
		for i := range a.sightings {
			a.remember(&a.sightings[i])
		}
		a.chooseHome(limit)
	}
	a.endStall(at)
	a.absence = absence{sightings: a.sightings[:0], turnings: a.turnings[:0]}
}

func (a *actor) endStall(at time.Duration) {
	if a.finding != nil {
		a.finding.stall.Ended = true
		a.finding.end(at)
		a.finding = nil
	}
}

func (a *actor) remember(s *sighting) {
	a.past = extend(a.past, *s)
	a.pastSamples += s.samples
	for a.pastSamples-a.past[0].samples >= longView {
		a.pastSamples -= a.past[0].samples
		a.past = a.past[1:]
	}
	a.habit.learn(s)
}

func (a *actor) chooseHome(limit time.Duration) {
	home := a.habit.home(limit)
	switch {
	case home == nil:
		a.home = nil
	case a.home == nil || !home.sameWait(a.home):
		a.home = new(*home)
		a.home.ofRuntime = a.idlesInRuntime(home)
	}
}

// idlesInRuntime tells the collectors, compilers and schedulers, and the workers of a standard library's pools.
func (a *actor) idlesInRuntime(wait *sighting) bool {
	frames := wait.route.stack.Frames()
	if a.thread.Goroutines || wait.detail.InGoroutine {
		return !slices.ContainsFunc(frames, func(f stack.Frame) bool { return !inGoRuntime(&f) })
	}
	return explain.IdleInRuntime(a.thread.Of.PID, &stack.Thread{
		TID: a.thread.TID, Name: a.thread.Name, RuntimeName: a.thread.Name, State: wait.detail.State,
		Wait: &stack.Wait{Syscall: wait.detail.Syscall}, Frames: frames,
	})
}

// reviewHome lets an actor that has moved on to another loop for good be watched there.
func (a *actor) reviewHome(limit time.Duration) {
	if a.length < max(a.reviewAt, movedAfter, 2*limit) {
		return
	}
	a.reviewAt = a.length + time.Second
	var lately habit
	for i := range a.sightings {
		lately.learn(&a.sightings[i])
	}
	if a.home == nil || lately.home(limit) == nil {
		return
	}
	if a.formerHome == nil {
		a.formerHome = a.home
	}
	a.habit = lately
	a.chooseHome(limit)
	a.finding.end(a.seen)
	a.finding = nil
	a.absence = absence{}
}

// isUnlikely reports whether the latest samples, of half a stall or more, have all
// been under one call, where the actor's past makes that next to impossible.
func (a *actor) isUnlikely(limit time.Duration) bool {
	last := &a.sightings[len(a.sightings)-1]
	call := last.route.steps
	samples := 0
	var length time.Duration
	for i, s := range slices.Backward(a.sightings) {
		call = call[:shared(call, s.route.steps)]
		samples += s.samples
		length += s.time
		// While earlier sightings are under the same call, they only add to the case.
		if i > 0 && shared(call, a.sightings[i-1].route.steps) == len(call) {
			continue
		}
		if length < limit/2 && len(a.sightings)-i < mostSightings {
			continue
		}
		if math.Pow(a.shareOf(call, last, a.sightings[:i]), float64(samples)) < mostChance {
			return true
		}
	}
	return false
}

// shareOf estimates how often the actor was under a call, and away as it is in
// like, in its past and in some later sightings. A load may have changed just now,
// so it takes the greater of a short and a long view.
func (a *actor) shareOf(call []uint64, like *sighting, later []sighting) float64 {
	alike := func(s *sighting) bool {
		switch {
		case shared(call, s.route.steps) < len(call):
			return false
		case a.home == nil:
			return s.held == like.held
		}
		return !s.isAt(a.home)
	}
	share := func(view int) float64 {
		var hits, all int
		for _, list := range [][]sighting{later, a.past} {
			for i := len(list) - 1; i >= 0 && all < view; i-- {
				n := min(list[i].samples, view-all)
				all += n
				if alike(&list[i]) {
					hits += n
				}
			}
		}
		return float64(hits+1) / float64(all+2)
	}
	return max(share(shortView), share(longView))
}
