package snapshot

import (
	"context"
	"math/bits"
	"slices"
	"sync"
	"time"

	"gostack/internal/arch"
	"gostack/internal/format/elffile"
	"gostack/internal/module"
	"gostack/internal/source"
	"gostack/stack"
	"gostack/walk"
)

// A Target is one process image, with all that has been learnt about it.
type Target struct {
	session *Session
	source  source.Source
	space   *module.Space

	// mu lets one tracer at a time walk. No thread is held meanwhile.
	mu     sync.Mutex
	walker *walk.Walker
	steps  []walk.Step
	traces traces
	// used has the modules that this round's stacks point into.
	used []*module.Module
	// refreshAfter keeps a process with many broken stacks from having its
	// mappings read for each of them.
	refreshAfter time.Time
	// longestPause covers the captures that only goroutines needed, too.
	longestPause time.Duration
	jit          jit
	golang       golang
}

// A Thread is a captured thread with its walked stack.
type Thread struct {
	source.Thread
	Trace *Trace
	// Goroutine is the id of the goroutine that it runs, or 0.
	Goroutine uint64
}

// Attach starts to read a source.
func (s *Session) Attach(src source.Source) (*Target, error) {
	space, err := module.NewSpace(src, s.files)
	if err != nil {
		return nil, err
	}
	t := &Target{session: s, source: src, space: space}
	t.forget()
	return t, nil
}

// Space returns the target's address space, for use between captures.
func (t *Target) Space() *module.Space { return t.space }

// forget drops all that depends on which code is where.
func (t *Target) forget() {
	options := t.session.Walk
	if t.source.Arch() == arch.ARM64 {
		// A signature fills the bits above the address space, whose top is the stack.
		if all := t.space.Mappings(); len(all) > 0 {
			options.AddressMask = 1<<max(bits.Len64(all[len(all)-1].End-1), 39) - 1
		}
	}
	t.walker, t.traces = walk.New(t.source.Arch(), t.space, options), traces{}
}

// refresh reads the mappings again, and reports whether the code has changed.
func (t *Target) refresh() bool {
	start := time.Now()
	changed, _ := t.space.Refresh() // the capture reports a process that has gone
	t.refreshAfter = time.Now().Add(4 * time.Since(start))
	if changed {
		t.forget()
	}
	return changed
}

// A Round is one capture of some threads.
type Round struct {
	// TIDs limits the round to some threads, unless it is nil.
	TIDs []int
	// Goroutines says that a call of Target.Goroutines will follow.
	Goroutines bool
	// Gentle and Baseline are as in source.Plan.
	Gentle, Baseline bool
	// Listed, unless nil, is told of the threads before any is captured.
	Listed func(tids []int)
	// Thread gets each thread, from any goroutine. It may get one again, and
	// the later replaces the earlier.
	Thread func(*Thread)
}

// maxAttempts bounds the captures of one thread. Each copies eight times more.
const maxAttempts = 10

// Capture captures and walks threads, and starts to name their frames.
func (t *Target) Capture(ctx context.Context, round Round) error {
	plan := &source.Plan{
		Stop: t.session.Stop, TIDs: round.TIDs, Select: t.session.Select, Kernel: t.session.Kernel,
		Gentle: round.Gentle, Baseline: round.Baseline, Mappings: t.space.Mappings, Text: t.space.Text, Listed: round.Listed,
		Visit: func(raw *source.Thread) bool {
			thread, again := t.visit(raw)
			round.Thread(thread)
			return again && ctx.Err() == nil
		},
	}
	t.prepareGo(plan, round)
	for attempt := 0; ; attempt++ {
		t.used = t.used[:0]
		if err := t.source.Capture(ctx, plan); err != nil || t.space.Intact(t.used) || ctx.Err() != nil {
			return err
		}
		// A library was unloaded, so its names may have been given to another's code.
		if t.refresh(); attempt == 2 {
			t.session.Warn("libraries were loaded and unloaded during every attempt, so some names may be of the wrong library")
			return nil
		}
	}
}

// visit walks a thread's copy, and says whether a larger copy would show more.
func (t *Target) visit(raw *source.Thread) (thread *Thread, again bool) {
	thread = &Thread{Thread: *raw, Trace: notCaptured}
	thread.Stack = nil
	if raw.Capture == stack.CaptureNone {
		return thread, false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.longestPause = max(t.longestPause, raw.Pause)
	start := walk.Start{Regs: raw.Regs, Memory: raw.Stack}
	on := t.goroutineOn(raw)
	end := t.walk(on.attach(start))
	if t.suspect(end) && time.Now().After(t.refreshAfter) && t.refresh() {
		end = t.walk(on.attach(start))
	}
	thread.Trace = t.trace(t.steps, end)
	if raw.Attempt >= maxAttempts {
		t.record(on, thread, raw.Stack)
		return thread, false
	}
	if on == nil && t.meetGo(thread) {
		return thread, true
	}
	t.record(on, thread, raw.Stack)
	short := brokeOff(end) || thread.Trace.guessed
	// A gentle read gives no reason for not stopping, and a stop gives all registers.
	gentle := raw.Capture == stack.InPlace && raw.Note == ""
	return thread, short && (raw.Stack.Grow(t.space.Mappings()) || gentle)
}

// walk leaves its steps in t.steps.
func (t *Target) walk(start walk.Start) (end stack.End) {
	if err := elffile.Guard(func() { t.steps, end = t.walker.Walk(t.steps[:0], start) }); err != nil {
		t.session.Warn("a mapped file is " + err.Error())
		pc := t.source.Arch().CodeAddress(start.Regs.Value(t.source.Arch().PC))
		t.steps, end = append(t.steps[:0], walk.Step{PC: pc, FoundBy: stack.ByRegisters, Exact: !start.Returning}), stack.Unreadable
	}
	return end
}

// brokeOff reports whether a walk ended before the stack or --depth did.
func brokeOff(end stack.End) bool { return end != stack.Complete && end != stack.Depth }

// suspect reports whether the last walk may have met code that is newer than
// the mappings.
func (t *Target) suspect(end stack.End) bool {
	return brokeOff(end) ||
		slices.ContainsFunc(t.steps, func(s walk.Step) bool {
			return s.FoundBy == stack.ByGuess || s.Exact && !t.space.Executable(s.PC)
		})
}
