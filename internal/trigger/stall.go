package trigger

import (
	"iter"
	"maps"
	"regexp"
	"strconv"
	"time"

	"gostack/internal/explain"
	"gostack/internal/procfs"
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
	// ticks counts those, and readings the ticks at which each process's goroutines were read.
	ticks    int64
	readings map[int]*readings
}

type readings struct{ count, lastTick int64 }

func newStalls(c Condition, options *Options, found func(*finding)) *stalls {
	return &stalls{
		Condition: c, own: options.Own, period: options.Period, found: found,
		routes: newRoutes(), actors: map[stack.Party]*actor{}, readings: map[int]*readings{},
	}
}

func (w *stalls) see(at time.Duration, looks []history.Look) {
	w.ticks++
	for i := range looks {
		look := &looks[i]
		if look.Thread.Goroutines {
			w.countReading(look.Thread.Of.PID)
		}
		for id := range actorsOf(look) {
			w.seeActor(at, id, look)
		}
	}
	if at >= w.sweepDue {
		w.sweep(at)
	}
}

func (w *stalls) countReading(pid int) {
	if w.readings[pid] == nil {
		w.readings[pid] = &readings{}
	}
	if r := w.readings[pid]; r.lastTick != w.ticks {
		r.lastTick = w.ticks
		r.count++
	}
}

// chances counts the times that an actor could have been seen. Many goroutines are read less often than threads.
func (w *stalls) chances(id stack.Party) int64 {
	if id.Goroutine == 0 {
		return w.ticks
	}
	if r := w.readings[id.PID]; r != nil {
		return r.count
	}
	return 0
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
	a.chances = w.chances(id)
	r := w.routes.of(look.Stack)
	s := newSighting(look, r)
	// A sleep that was too short to read is most likely the usual one, but proves
	// nothing: our own dump makes one in the middle of each stall.
	if len(r.steps) == 0 || look.Presumed && (a.finding != nil || !s.isAt(a.home)) {
		return
	}
	if a.see(s, w.stepOf(look, s.running, at, gap), w.Length) {
		w.confirm(id, a, &s)
	}
}

// confirm reports a stall that ends with some sighting, unless a closer look explains it.
func (w *stalls) confirm(id stack.Party, a *actor, last *sighting) {
	woken := id.TID != 0 && !last.running && isRunnable(id)
	if woken || a.home == nil && a.idlesInRuntime(last) {
		a.absence = absence{}
		return
	}
	// A long collection is no stall, but a long job that the user gave to a pool is.
	if a.home != nil && a.home.ofRuntime && !w.runsOwnScript(last) {
		a.endAbsence(a.seen, w.Length)
		return
	}
	a.finding = w.describe(id, a)
	w.found(a.finding)
}

// runsOwnScript reports whether a sighting is in the user's own Java, Python or the like.
func (w *stalls) runsOwnScript(s *sighting) bool {
	place := explain.Locate([][]stack.Frame{s.route.stack.Frames()}, w.own)[0]
	return place.Origin == explain.Own && place.Frame.Language != ""
}

// isRunnable tells a thread that was woken, and has yet to get a CPU. Its samples show it as blocked.
func isRunnable(thread stack.Party) bool {
	stat, err := procfs.Root.Stat(procfs.Path(thread.PID, "task/"+strconv.Itoa(thread.TID)+"/stat"))
	return err == nil && stat.State == 'R'
}

// stepOf says what a sample stands for, some time after the actor's last.
func (w *stalls) stepOf(look *history.Look, running bool, at, gap time.Duration) step {
	if look.Still {
		return step{at: at, seen: gap, own: gap, still: true}
	}
	// Nothing is known of the ticks that were missed.
	most := max(w.Length/4, 2*w.period)
	seen := min(gap, most)
	if running {
		return step{at: at, seen: seen, own: min(look.Ran, most), least: w.period / 2}
	}
	return step{at: at, seen: seen, own: seen}
}

// sweep drops the actors that the latest samples do not have.
func (w *stalls) sweep(at time.Duration) {
	const sweepPeriod, mostMisses, longestUnseen = time.Second, 10, time.Minute
	w.sweepDue = at + sweepPeriod
	w.routes.forget()
	living := map[int]bool{}
	for id, a := range w.actors {
		if w.chances(id)-a.chances > mostMisses || at-a.seen > max(longestUnseen, mostMisses*w.period) {
			a.endStall(a.seen)
			delete(w.actors, id)
		} else {
			living[id.PID] = true
		}
	}
	maps.DeleteFunc(w.readings, func(pid int, _ *readings) bool { return !living[pid] })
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
