package perf

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/format/perfevent"
	hostprocess "gostack/internal/host"
	"gostack/internal/procfs"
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
	// seen and lost count the samples, and covered is the time that those of a clock stand for.
	seen, lost uint64
	covered    time.Duration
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

// findDead lists, now and then, the processes that have exited. Their last record
// is in a ring by now, unless it came on a CPU that was offline at the start.
func (r *run) findDead() []int {
	if time.Now().Before(r.checkDue) {
		return nil
	}
	r.checkDue = time.Now().Add(time.Second)
	return slices.DeleteFunc(r.converter.PIDs(), func(pid int) bool { return !errors.Is(unix.Kill(pid, 0), unix.ESRCH) })
}

func (r *run) read() {
	until := min(now(), r.end)
	if r.Mode == stack.Wall && time.Duration(until-r.reached) > longestAbsence {
		r.converter.Miss(until)
	}
	r.events.rings.read(&r.events.samples, until, r.add)
	r.reached = until
}

func (r *run) add(h *head) {
	record := &h.record
	switch {
	case record.Kind == perfevent.Sample && !r.admit(record, h.cpu):
		return
	case record.Kind == perfevent.Lost && !h.ofSamples:
		r.confused = true
		return
	case record.Kind == perfevent.Lost:
		r.lose(record.Count)
		return
	case record.Kind == perfevent.Exit:
		for _, cpu := range r.events.rings.cpus {
			delete(r.owners, threadOnCPU{record.TID, cpu.number})
		}
	}
	r.converter.Add(record)
}

// lose counts samples that the kernel dropped. Few of the fast clock's would have been kept.
func (r *run) lose(samples uint64) {
	r.lost += samples
	if r.Event == nil {
		period := clockPeriod(r.Period)
		if r.pace.fast {
			period = fastPeriod
		}
		lost := time.Duration(samples) * period
		r.cover(0, lost)
		samples = uint64((lost + r.Period - 1) / r.Period)
	}
	r.converter.Add(&perfevent.Record{Kind: perfevent.Lost, Count: samples})
}

// cover notes time on a CPU that the records account for. tid is 0 if its thread is not known.
func (r *run) cover(tid int, length time.Duration) {
	r.covered += length
	if r.events.hasFastClock() {
		r.pace.sampled[tid] += length
	}
}

// admit reports whether a sample is one of the profile's, and gives it its period.
func (r *run) admit(sample *perfevent.Record, cpu int) bool {
	from := r.events.byID[sample.ID]
	// Before the listing, the mappings are not known.
	if from == nil || sample.Time < r.armed || r.Event == nil && sample.Time < r.start {
		return false
	}
	sample.Period = from.period
	r.cover(sample.TID, time.Duration(from.period))
	key := threadOnCPU{sample.TID, cpu}
	if r.owners[key] == 0 {
		r.owners[key] = from.tid
	}
	if r.owners[key] != from.tid {
		return false
	}
	r.seen++
	if r.Event != nil && r.Event.PerArchitecture() && sample.User.Narrow != (from.arch.Word == 4) {
		r.poller.Note(fmt.Sprintf("process %d has system calls of another architecture, which are not counted", sample.PID))
		return false
	}
	return true
}

// held is told of a process whose runtime needs held threads.
func (r *run) held(pid int, runtime string) (keep bool) {
	if !r.Yield {
		r.poller.Note(fmt.Sprintf("perf samples of %s have only what is on the thread's own stack, without labels, tasks or an interpreter's frames", runtime))
		return true
	}
	if r.obstacle == nil {
		r.obstacle = needsHold(pid, runtime)
	}
	return false
}

// review makes up for what the records cannot tell.
func (r *run) review(ctx context.Context) {
	ended := r.ended
	r.ended = nil
	for _, pid := range ended {
		r.host.forget(pid)
		// The kernel takes the events from a process that gains rights at execve.
		if stat, err := procfs.Root.Stat(procfs.Path(pid, "stat")); err == nil && !stat.Exiting() && !r.converter.Has(pid) {
			r.follow(ctx, pid)
		}
	}
	if r.confused {
		r.confused = false
		r.relist(ctx)
	}
	if len(ended) > 0 {
		r.poller.Keep(r.converter.Has)
	}
	const fewCuts, smallShare = 3, 20
	if cut := uint64(r.converter.Cuts()); r.Yield && r.obstacle == nil && cut >= fewCuts && cut*smallShare > r.seen {
		r.obstacle = errors.New("many stacks go beyond what a perf sample copies")
	}
}

func (r *run) follow(ctx context.Context, pid int) {
	if err := r.attach(ctx, pid, false); err != nil {
		r.poller.Note(fmt.Sprintf("cannot follow %d: %v", pid, err))
		return
	}
	r.events.setPace(r.pace.fast)
	if listing := r.list(ctx, pid); listing != nil {
		r.converter.Describe(listing)
	}
}

// relist asks /proc for what the lost records would have told.
func (r *run) relist(ctx context.Context) {
	r.poller.Note("the targets changed faster than gostack could follow, so some samples may be missing or misplaced")
	pids := r.converter.PIDs()
	if r.Tree {
		pids = append(pids, procfs.Descendants(pids...)...)
	}
	for _, pid := range pids {
		if listing := r.list(ctx, pid); listing != nil {
			r.converter.Describe(listing)
		} else {
			r.converter.Drop(pid)
		}
	}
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

// account counts, once, the samples of which no record has told. The kernel
// reports a loss only with the next record, and says nothing of the time that
// it may not sample.
func (r *run) account() {
	counted, lost := r.events.totals()
	stopped := now()
	r.events.stop()
	r.lose(max(lost, r.lost) - r.lost)
	if r.Mode != stack.CPU {
		return
	}
	// The clocks have run on since the end.
	inside := float64(r.reached-r.start) / float64(stopped-r.start)
	due := int64(inside * float64(time.Duration(counted)-r.before) / float64(r.Period))
	unseen := due - int64(r.covered/r.Period)
	// A busy thread ends with part of a period on each CPU, which is no news.
	if unseen > int64(len(r.events.rings.cpus)) && (!r.SeesKernel() || unseen*lightShare > due) {
		r.converter.Unseen(unseen)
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
