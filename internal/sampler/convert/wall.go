package convert

import (
	"time"

	"gostack/internal/format/perfevent"
	"gostack/internal/sampler/recorder"
	"gostack/internal/source"
	"gostack/internal/target/trace"
	"gostack/stack"
)

// In wall mode, switch records say what each thread was doing at the instant of
// a tick, however late we get to read them. A running thread is then shown with
// its latest sample, and a blocked one with what was read of its sleep. Where
// that is not known yet, the tick has a gap, and waits a while for it to be filled.

// patience is how long a tick waits for its gaps.
const patience = time.Second

// firstSampleDue is the longest that a thread runs, on one CPU, before its clock strikes.
const firstSampleDue = 10 * time.Millisecond

// A state is what a thread is doing, as far as switch records tell.
type state uint8

const (
	// blocked lasts until the thread has a CPU again, since no record marks a wake-up.
	blocked state = iota
	queued
	onCPU
)

// activity is what wall mode knows of a thread.
type activity struct {
	state state
	since uint64
	// credit is how much more time on a CPU the latest sample stands for.
	credit uint64
	// used is all its time on a CPU so far, and usedAtTick that at the last tick.
	used, usedAtTick time.Duration
	// running and asleep are its latest samples of each kind, or nil.
	running, asleep *recorder.Sample
	// read is set if asleep is of the present sleep.
	read bool
	// shown is the sample that the recorder has as its latest.
	shown *recorder.Sample
	// runningGaps and asleepGaps wait for a sample of that kind.
	runningGaps, asleepGaps []gap
}

// A gap is a sample of a tick, by its index, that has no stack yet.
type gap struct {
	tick  *recorder.Tick
	index int
}

func (a *activity) become(next state, now uint64) {
	a.spend(now)
	a.state = next
	a.read = false
}

func (a *activity) spend(now uint64) {
	if a.state == onCPU {
		a.credit -= min(a.credit, now-a.since)
		a.used += time.Duration(now - a.since)
	}
	a.since = now
}

// forgetStacks is for a thread that runs another program now.
func (a *activity) forgetStacks() { *a = activity{state: a.state, since: a.since} }

func (c *Converter) switched(r *perfevent.Record) {
	p := c.processes[r.PID]
	if p == nil || p.threads[r.TID] == nil {
		return
	}
	next := onCPU
	switch {
	case r.Preempted:
		next = queued
	case r.Out:
		next = blocked
	}
	p.threads[r.TID].become(next, c.now)
}

// ran takes a sample of a clock with some period.
func (c *Converter) ran(t *thread, sample *recorder.Sample, period uint64) {
	t.become(onCPU, c.now)
	// Each CPU has its own clock, so a thread that moves gets samples early and
	// late. What an early one leaves over is kept. No timer is exact, either.
	t.credit = min(t.credit, period) + period + period/32
	t.running = sample
	t.runningGaps = c.fillGaps(t.runningGaps, sample)
}

// Unread lists, by process, the threads that a tick has found in a sleep of which nothing is known.
func (c *Converter) Unread() map[int][]int {
	unread := map[int][]int{}
	for pid, p := range c.processes {
		for tid, t := range p.threads {
			if len(t.asleepGaps) > 0 && t.state == blocked {
				unread[pid] = append(unread[pid], tid)
			}
		}
	}
	return unread
}

// Blocked takes what was just read of a blocked thread.
func (c *Converter) Blocked(sample *recorder.Sample) {
	p := c.processes[sample.Of.PID]
	if p == nil || p.threads[sample.Of.TID] == nil {
		return
	}
	t := p.threads[sample.Of.TID]
	if sample.Renamed {
		t.runtimeName = sample.Name
	}
	sample.Name = t.shownName()
	t.asleep = sample
	t.read = t.state == blocked
	t.asleepGaps = c.fillGaps(t.asleepGaps, sample)
}

// Settle follows the calls of Blocked. A sleep that ended before it could be read
// is taken to have been like the last one of its thread that could.
func (c *Converter) Settle() {
	for _, p := range c.processes {
		for _, t := range p.threads {
			if t.asleep != nil && len(t.asleepGaps) > 0 {
				presumed := *t.asleep
				presumed.Clues.Presumed = true
				t.asleepGaps = c.fillGaps(t.asleepGaps, &presumed)
			}
		}
	}
}

// Paused counts the time for which blocked threads had to be stopped.
func (c *Converter) Paused(total, longest time.Duration) {
	c.pause += total
	c.longestPause = max(c.longestPause, longest)
}

// fill adds every thread to a tick.
func (c *Converter) fill(tick *recorder.Tick) {
	tick.PauseUS = c.pause.Microseconds()
	tick.LongestPauseUS = c.longestPause.Microseconds()
	c.pause = 0
	c.longestPause = 0
	for _, p := range c.processes {
		for _, t := range p.threads {
			if c.chosen(t) {
				c.announce(p)
				c.show(tick, t)
			}
		}
	}
}

func (c *Converter) show(tick *recorder.Tick, t *thread) {
	t.spend(c.now)
	ran := t.used - t.usedAtTick
	t.usedAtTick = t.used
	sample := t.running
	switch {
	case t.state == blocked && t.read:
		sample = t.asleep
	case t.state == blocked:
		t.asleepGaps = c.leaveGap(t.asleepGaps, tick, t, source.Sleeping)
		return
	case sample == nil && (!c.UserOnly || t.used < min(c.Period, firstSampleDue)):
		t.runningGaps = c.leaveGap(t.runningGaps, tick, t, source.Running)
		return
	case c.UserOnly && t.credit == 0:
		// The clock has struck since, and found the thread in the kernel.
		tick.Unseen++
		addUnknown(tick, t, source.Running)
		return
	}
	if sample == t.shown && t.state == blocked {
		tick.Standing = append(tick.Standing, t.id)
		return
	}
	shown := *sample
	shown.Clues.Ran = ran
	tick.Taken = append(tick.Taken, shown)
	t.shown = sample
}

func addUnknown(tick *recorder.Tick, t *thread, doing source.State) {
	tick.Taken = append(tick.Taken, recorder.Sample{
		Sample: stack.Sample{State: string(doing)}, Of: t.id, Name: t.shownName(), Trace: trace.NotCaptured,
	})
	t.shown = nil
}

func (c *Converter) leaveGap(gaps []gap, tick *recorder.Tick, t *thread, doing source.State) []gap {
	for len(gaps) > 0 && c.gaps[gaps[0].tick] == 0 {
		gaps = gaps[1:]
	}
	c.gaps[tick]++
	addUnknown(tick, t, doing)
	return append(gaps, gap{tick: tick, index: len(tick.Taken) - 1})
}

// fillGaps leaves alone the ticks that have stopped waiting, which the recorder may have by now.
func (c *Converter) fillGaps(gaps []gap, sample *recorder.Sample) []gap {
	for _, g := range gaps {
		if c.gaps[g.tick] == 0 {
			continue
		}
		g.tick.Taken[g.index] = *sample
		c.gaps[g.tick]--
		if c.gaps[g.tick] == 0 {
			delete(c.gaps, g.tick)
		}
	}
	return nil
}

// giveUp lets a tick go with its gaps.
func (c *Converter) giveUp(tick *recorder.Tick) {
	tick.Unseen += int64(c.gaps[tick])
	delete(c.gaps, tick)
}

// countReady returns how many events come before the first tick that still waits.
func (c *Converter) countReady() int {
	overdue := time.Duration(c.now-c.Start) - patience
	for i, e := range c.events {
		tick, isTick := e.(*recorder.Tick)
		if !isTick || c.gaps[tick] == 0 {
			continue
		}
		if tick.AtUS > overdue.Microseconds() {
			return i
		}
		c.giveUp(tick)
	}
	return len(c.events)
}
