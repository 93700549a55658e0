package target

import (
	"context"
	"slices"
	"sync"
	"time"

	"gostack/internal/runtimes"
	"gostack/internal/source"
	"gostack/internal/target/trace"
	"gostack/stack"
	"gostack/walk"
)

// A Thread is a captured thread with its walked stack.
type Thread struct {
	source.Thread
	Trace *trace.Trace
	// Runtime is what the language runtimes know of it.
	Runtime runtimes.Thread
}

// A Round is one capture of some threads.
type Round struct {
	// Round says whether a call of Target.Tasks will follow, and whether this is a profile.
	runtimes.Round
	// TIDs limits the round to some threads, unless it is nil.
	TIDs []int
	// Gentle, OnlyBlocked, Baseline and Listed are as in source.Plan.
	Gentle, OnlyBlocked, Baseline bool
	Listed                        func(tids []int)
	// Thread, unless nil, gets each thread, one at a time but from any
	// goroutine. It may get one again, and the later replaces the earlier.
	Thread func(*Thread)
}

const (
	// maxAttempts bounds the captures of one thread. Each may copy eight times more.
	maxAttempts = 10
	// maxPasses bounds the captures of a process that keeps unloading libraries.
	maxPasses = 3
)

// Capture captures and walks threads, and starts to name their frames.
func (t *Target) Capture(ctx context.Context, round Round) error {
	t.traces.Trim()
	t.begin(round.Round)
	return t.capture(ctx, round)
}

func (t *Target) capture(ctx context.Context, round Round) error {
	for range maxPasses {
		t.used = t.used[:0]
		if err := t.image.Threads.Capture(ctx, newPass(t, round).plan(ctx)); err != nil {
			return err
		}
		if t.space.Intact(t.used) {
			return nil
		}
		if ctx.Err() != nil {
			break
		}
		// A library was unloaded, so its names may have been given to another's code.
		t.refresh()
	}
	t.session.Warn("libraries were loaded and unloaded during every attempt, so some names may be of the wrong library")
	return nil //nolint:nilerr // What was captured before a deadline is no failure.
}

// A pass is one call of the source's Capture.
type pass struct {
	*Target
	round Round
	// shown has the threads that were handed on with a stack.
	shown map[int]bool

	// heldMu guards held. It is not the target's lock, for which a held thread must never wait.
	heldMu sync.Mutex
	// held has what the runtimes read of each thread, from its capture to its visit.
	held map[int]readings
}

func newPass(t *Target, round Round) *pass {
	return &pass{Target: t, round: round, shown: map[int]bool{}, held: map[int]readings{}}
}

func (p *pass) plan(ctx context.Context) *source.Plan {
	plan := &source.Plan{
		Stop: p.session.Stop, Select: p.session.Select, Kernel: p.session.Kernel,
		TIDs: p.round.TIDs, Gentle: p.round.Gentle, OnlyBlocked: p.round.OnlyBlocked, Baseline: p.round.Baseline, Listed: p.round.Listed,
		Mappings: p.space.Mappings, Text: p.space.Text, Follow: p.follow,
		Visit: func(raw *source.Thread) bool { return p.visit(raw) && ctx.Err() == nil },
	}
	if p.round.Tasks {
		plan.Instant = p.instant
	}
	return plan
}

// follow runs while the thread is held.
func (p *pass) follow(raw *source.Thread) {
	p.tops.extend(raw, raw.Regs.Value(p.image.Arch().SP))
	read := p.hold(raw)
	p.heldMu.Lock()
	defer p.heldMu.Unlock()
	p.held[raw.TID] = read
}

func (p *pass) takeReadings(tid int) readings {
	p.heldMu.Lock()
	defer p.heldMu.Unlock()
	read := p.held[tid]
	delete(p.held, tid)
	return read
}

// visit walks a thread's copy and hands the thread on. It reports whether
// another capture would show more.
func (p *pass) visit(raw *source.Thread) (again bool) {
	read := p.takeReadings(raw.TID)
	thread := &Thread{Thread: *raw, Trace: trace.NotCaptured}
	thread.Stack = nil // The source will reuse it.
	for _, warning := range raw.Warnings {
		p.session.Warn(warning)
	}

	lockEagerly(&p.mu)
	defer p.mu.Unlock()
	p.longestPause = max(p.longestPause, raw.Pause)
	if raw.Capture != stack.CaptureNone {
		again = p.examine(thread, raw, read)
		p.shown[raw.TID] = true
	} else if p.shown[raw.TID] {
		// The second capture was for a longer stack. It gave none, so the first stands.
		return false
	}
	if p.round.Thread != nil {
		p.round.Thread(thread)
	}
	return again
}

// lockEagerly tries for about as long as a walk takes before it sleeps. A
// tracer is tied to its OS thread, and so is several times slower to wake.
func lockEagerly(mu *sync.Mutex) {
	const usualWalk = 40 * time.Microsecond
	for start := time.Now(); time.Since(start) < usualWalk; {
		if mu.TryLock() {
			return
		}
	}
	mu.Lock()
}

// examine fills in a captured thread, and reports whether to capture it again.
func (t *Target) examine(thread *Thread, raw *source.Thread, read readings) (again bool) {
	found := t.walkThread(raw, read)
	if t.metNewCode(&found) && t.mayRefresh() && t.refresh() {
		found = t.walkThread(raw, read)
	}
	t.tops.learn(raw, &found)
	found.Calls = t.calls(read, found.Steps)
	// Another perf sample would have no more in it.
	last := raw.Attempt >= maxAttempts || raw.Capture == stack.PerfSample
	if !last && read == nil && slices.ContainsFunc(found.Steps, t.inGeneratedCode) {
		// A runtime in a library may be about to claim that code, so no other is asked for its names yet.
		thread.Trace = new(trace.Table).Share(&found, t.locateInFile)
		t.recognizeIn(thread.Trace)
		if t.notice(raw.TID, thread.Trace, read) {
			return true
		}
	}
	thread.Trace = t.share(&found)
	t.recognizeIn(thread.Trace)

	noticed := !last && t.notice(raw.TID, thread.Trace, read)
	thread.Runtime = t.finish(read, thread.Trace)
	switch {
	case last:
		return false
	case noticed || thread.Runtime.Again:
		return true
	case !trace.BrokeOff(found.End) && !thread.Trace.Guessed():
		return false
	}
	// A stop gives all the registers, which a read in place does not.
	return raw.Stack.Grow(t.space.Mappings()) || raw.Stoppable
}

func (t *Target) inGeneratedCode(s walk.Step) bool {
	m := t.space.Mappings().Find(s.PC)
	return m != nil && m.Exec && m.Inode == 0 && m.Path != "[vdso]"
}

func (t *Target) walkThread(raw *source.Thread, read readings) trace.Walk {
	t.start = walk.Start{Regs: raw.Regs, Memory: raw.Stack}
	t.lead(read, &t.start)
	return t.walk(t.start)
}

// metNewCode reports whether a walk may have met code that is newer than the mappings.
func (t *Target) metNewCode(found *trace.Walk) bool {
	unknown := func(s walk.Step) bool { return s.FoundBy == stack.ByGuess || s.Exact && !t.space.Executable(s.PC) }
	return trace.BrokeOff(found.End) || slices.ContainsFunc(found.Steps, unknown)
}
