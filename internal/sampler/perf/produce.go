package perf

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	hostprocess "gostack/internal/host"
	"gostack/internal/sampler/convert"
	"gostack/internal/sampler/recorder"
	"gostack/internal/source/perfring"
	"gostack/stack"
)

const (
	// readPeriod is the longest time between two readings of the rings.
	readPeriod = 50 * time.Millisecond
	// In wall mode they are read at each tick, to catch the sleeps, but not much more
	// than 100 times a second. The wait is drawn, so that no sleep keeps step with it.
	shortestWait = 5 * time.Millisecond
	// In wall mode, the ticks of a longer absence than this count as missed.
	longestAbsence = 5 * time.Second
)

// A run is the state of one call of Produce.
type run struct {
	*Engine
	converter *convert.Converter
	send      func(*recorder.Batch)
	// start and end bound the profile, and the records have been read up to reached.
	start, end, reached uint64
	pace                *pace
	// checkDue is when to look for processes that have ended without a record.
	checkDue time.Time

	// owners says whose events sample each thread on each CPU. A thread that was born
	// while we attached may have both its parent's and its own.
	owners map[threadOnCPU]int
	// ended has the processes whose last thread has had its last record.
	ended []int
	// confused is set once records of changes have been lost.
	confused bool
	// lost counts the dropped samples, and covered is the time that all those of a clock stand for.
	lost    uint64
	covered time.Duration
	// before is what the clocks had counted at the start.
	before time.Duration
	// obstacle, once set, says why the poller is to take over.
	obstacle error
}

type threadOnCPU struct{ tid, cpu int }

// Produce sends batches until the duration has passed since start, the targets
// have exited, or ctx ends. It returns how long it sampled.
func (e *Engine) Produce(ctx context.Context, start time.Time, send func(*recorder.Batch)) time.Duration {
	defer e.Close()
	e.poller.Begin(ctx, start)
	defer e.poller.Close()
	hostprocess.WakePromptly()
	r := e.begin(start, send)
	exit := -1
	if e.Until != 0 {
		// Where there is no such call, the exit is only noticed a little later.
		if fd, err := unix.PidfdOpen(e.Until, 0); err == nil {
			exit = fd
			defer unix.Close(fd)
		}
	}

	for !r.finished() && r.reached < r.end && ctx.Err() == nil && r.obstacle == nil {
		exited := e.events.rings.wait(r.patience(), exit)
		r.step(ctx)
		if exited && r.reached < r.end {
			r.converter.Drop(e.Until)
		}
	}
	if r.obstacle != nil && !r.finished() && r.reached < r.end {
		r.handOver(ctx)
		return e.poller.Produce(ctx, start, send)
	}
	if r.obstacle != nil {
		e.poller.Note("the profile ended before ptrace could take over, so it lacks some samples or frames: " + r.obstacle.Error())
	}
	e.ranOut.Store(r.finished())
	r.finish(ctx)
	return time.Duration(r.reached - r.start)
}

func (e *Engine) begin(start time.Time, send func(*recorder.Batch)) *run {
	r := &run{Engine: e, send: send, end: math.MaxUint64, owners: map[threadOnCPU]int{}}
	r.start = now() - uint64(time.Since(start))
	r.reached = r.start
	if e.Duration > 0 {
		r.end = r.start + uint64(e.Duration)
	}
	// A command may be over at once, and a process that is at rest has only light threads.
	r.pace = newPace(e.events.hasFastClock() && (e.Until != 0 || !slices.ContainsFunc(e.listings, hasRunningThread)))
	e.events.setPace(r.pace.fast)
	r.before = e.events.counted()
	r.pace.counted = r.before
	e.noteBlindness()
	r.converter = convert.New(e.session, convert.Options{
		Mode: e.Mode, Start: r.start, Period: e.Period, Duration: e.Duration,
		Machine: perfring.Machine(), Tree: e.Tree, UserOnly: !e.SeesKernel(),
		Host: e.host, KernelName: e.kernelName, Held: r.held,
		Ended: func(pid int) { r.ended = append(r.ended, pid) },
	})
	e.host.converter = r.converter
	for _, listing := range e.listings {
		r.converter.Describe(listing)
		e.host.remember(listing.PID)
	}
	e.listings = nil
	return r
}

func hasRunningThread(listing *convert.Listing) bool {
	return slices.ContainsFunc(listing.Threads, func(t convert.ListedThread) bool { return t.Running })
}

func (r *run) finished() bool {
	if r.Until != 0 {
		return !r.converter.Has(r.Until)
	}
	return r.converter.Empty()
}

// patience returns how long to wait before the next step.
func (r *run) patience() time.Duration {
	next := min(r.reached+uint64(readPeriod), r.end)
	if r.Mode == stack.Wall {
		next = min(next, max(r.converter.Due(), r.reached+uint64(shortestWait+rand.N(2*shortestWait))))
	}
	return time.Duration(next - now())
}

// step converts the records so far, and adds what they do not have.
func (r *run) step(ctx context.Context) {
	dead := r.findDead()
	r.read()
	if r.reached == r.end {
		r.account()
		dead = nil
	}
	r.converter.Advance(r.reached)
	for _, pid := range dead {
		r.converter.Drop(pid)
	}
	r.review(ctx)
	if r.Mode == stack.Wall {
		r.readBlocked(ctx)
	}
	if r.events.hasFastClock() && r.reached < r.end && r.pace.update(clockPeriod(r.Period), r.events.counted) {
		r.events.setPace(r.pace.fast)
	}
	r.poller.ReadGauges(ctx, r.converter.PIDs, false)
	r.passOnRemarks()
	if batch := r.converter.Take(); len(batch.Events) > 0 {
		r.send(batch)
	}
}

func (r *run) read() {
	until := min(now(), r.end)
	if r.Mode == stack.Wall && time.Duration(until-r.reached) > longestAbsence {
		r.converter.Miss(until)
	}
	r.events.rings.read(&r.events.samples, until, r.add)
	r.reached = until
}

func (r *run) readBlocked(ctx context.Context) {
	for pid, tids := range r.converter.Unread() {
		sleepers := r.poller.ReadBlocked(ctx, pid, tids)
		if sleepers.Runtime != "" {
			r.held(pid, sleepers.Runtime)
		}
		for _, sample := range sleepers.Samples {
			r.converter.Blocked(sample)
		}
		r.converter.Paused(sleepers.Pause, sleepers.LongestPause)
	}
	r.converter.Settle()
}

func (r *run) passOnRemarks() {
	for _, remark := range r.poller.Remarks() {
		if figures, isGauges := remark.(recorder.Gauges); isGauges && figures.Of.PID != 0 && !r.converter.Announce(figures.Of.PID) {
			continue
		}
		r.converter.Emit(remark)
	}
}

func (r *run) finish(ctx context.Context) {
	if r.reached < r.end {
		r.account()
	}
	r.poller.ReadGauges(ctx, r.converter.PIDs, true)
	r.passOnRemarks()
	r.send(r.converter.Finish())
}

// handOver leaves the processes to the poller, with their ids in the profile.
func (r *run) handOver(ctx context.Context) {
	r.poller.TakeOver(ctx, r.converter.PIDs())
	r.read()
	r.converter.Advance(r.reached)
	r.poller.Note(fmt.Sprintf("sampling by ptrace from %v on, since %v", time.Duration(r.reached-r.start).Round(time.Millisecond), r.obstacle))
	for _, pid := range r.converter.PIDs() {
		r.converter.Announce(pid)
	}
	r.passOnRemarks()
	r.send(r.converter.Finish())
	r.Close()
	r.poller.SkipTicks(r.converter.Ticks())
}
