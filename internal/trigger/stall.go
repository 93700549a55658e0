package trigger

import (
	"iter"
	"regexp"
	"time"

	"gostack/internal/explain"
	"gostack/internal/sampler/history"
	"gostack/stack"
)

// stalls watches every thread and goroutine for one stall condition.
type stalls struct {
	Condition
	own    *regexp.Regexp
	period time.Duration
	found  func(*finding)
	routes *routes
	actors map[stack.Party]*actor
	// sweepDue is when to forget the actors that have gone.
	sweepDue time.Duration
	// read has the time at which each process's goroutines were last read.
	read map[int]time.Duration
}

func newStalls(c Condition, options *Options, found func(*finding)) *stalls {
	return &stalls{
		Condition: c, own: options.Own, period: options.Period, found: found,
		routes: newRoutes(), actors: map[stack.Party]*actor{}, read: map[int]time.Duration{},
	}
}

func (w *stalls) see(at time.Duration, looks []history.Look) {
	for i := range looks {
		look := &looks[i]
		for id := range actorsOf(look) {
			w.seeActor(at, id, look)
		}
		if look.Thread.Goroutines {
			w.read[look.Thread.Of.PID] = at
		}
	}
	if at >= w.sweepDue {
		w.sweep(at)
	}
}

// actorsOf yields the goroutines of a sample, or else its thread. A thread that
// runs a goroutine is only lent to it.
func actorsOf(look *history.Look) iter.Seq[stack.Party] {
	return func(yield func(stack.Party) bool) {
		pid := look.Thread.Of.PID
		if !look.Thread.Goroutines && !look.InGoroutine {
			yield(stack.Party{PID: pid, TID: look.Thread.TID})
			return
		}
		for _, id := range look.IDs {
			if !yield(stack.Party{PID: pid, Goroutine: id}) {
				return
			}
		}
	}
}

func (w *stalls) seeActor(at time.Duration, id stack.Party, look *history.Look) {
	a := w.actors[id]
	// After an execve, nothing that was learnt holds.
	if a != nil && a.thread.Of != look.Thread.Of {
		a.endStall(at)
		a = nil
	}
	if a == nil {
		a = &actor{seen: at - w.period}
		w.actors[id] = a
	}
	a.thread = look.Thread
	gap := at - a.seen
	a.seen = at
	r := w.routes.of(look.Stack)
	if len(r.steps) == 0 {
		return
	}
	if a.see(newSighting(look, r), w.stepOf(look, at, gap), w.Length) {
		a.finding = w.describe(id, a)
		w.found(a.finding)
	}
}

// stepOf says what a sample stands for, some time after the actor's last.
func (w *stalls) stepOf(look *history.Look, at, gap time.Duration) step {
	if look.Still {
		return step{at: at, own: gap, still: true}
	}
	// Nothing is known of the ticks that were missed.
	most := max(w.Length/4, 2*w.period)
	queued := min(look.Queued, gap)
	if look.State == "runnable" {
		queued = min(gap, most)
	}
	return step{at: at, own: min(gap-queued, most), queued: queued, least: w.period / 2}
}

// sweep drops the actors that the latest samples do not have.
func (w *stalls) sweep(at time.Duration) {
	const sweepPeriod = time.Second
	w.sweepDue = at + sweepPeriod
	w.routes.forget()
	living := map[int]bool{}
	for id, a := range w.actors {
		latest := at
		// Many goroutines are read less often than threads.
		if id.Goroutine != 0 && at-w.read[id.PID] < time.Minute {
			latest = w.read[id.PID]
		}
		if a.seen < latest-sweepPeriod {
			a.endStall(at)
			delete(w.actors, id)
		} else {
			living[id.PID] = true
		}
	}
	for pid := range w.read {
		if !living[pid] {
			delete(w.read, pid)
		}
	}
}

func (w *stalls) describe(id stack.Party, a *actor) *finding {
	stacks := make([][]stack.Frame, len(a.sightings), len(a.sightings)+1)
	for i, s := range a.sightings {
		stacks[i] = s.route.stack.Frames()
	}
	if a.home != nil {
		stacks = append(stacks, a.home.route.stack.Frames())
	}
	places := explain.Locate(stacks, w.own)
	culprit := longestStay(a.sightings, places)
	s := &a.sightings[culprit]
	stall := &stack.Stall{
		Kind: s.held, StartUS: a.start.Microseconds(), LengthUS: (a.seen - a.start).Microseconds(),
		Place: places[culprit].Frame, Doing: s.doing(),
	}
	if s.held == "" && a.home != nil {
		stall.Kind = stack.Away
		stall.Home = places[len(places)-1].Frame
		stall.HomeWait = a.home.doing()
	}
	if id.Goroutine == 0 {
		stall.Thread = a.thread.Name
	}
	id.Process = a.thread.Of.Name
	return &finding{Condition: w.Condition, subject: &id, stall: stall}
}

// longestStay returns the index of a sighting in the function that has the most
// time, and at its line that has the most.
func longestStay(sightings []sighting, places []explain.Place) int {
	type line struct {
		function
		number int
	}
	lines := make([]line, len(sightings))
	inFunction := map[function]time.Duration{}
	atLine := map[line]time.Duration{}
	for i, s := range sightings {
		f := places[i].Frame
		lines[i] = line{function{f.Function, f.Module, f.FunctionOffset}, f.Line}
		inFunction[lines[i].function] += s.time
		atLine[lines[i]] += s.time
	}
	best := 0
	for i, l := range lines {
		more := inFunction[l.function] - inFunction[lines[best].function]
		if more > 0 || more == 0 && atLine[l] > atLine[lines[best]] {
			best = i
		}
	}
	return best
}
