package snapshot

import (
	"errors"
	"sync/atomic"
	"time"

	"gostack/internal/format/elffile"
	"gostack/internal/module"
	"gostack/internal/runtimes/golang/goroutine"
	"gostack/internal/source"
	"gostack/stack"
	"gostack/walk"
)

// golang is what a target knows of the Go runtime in its process.
type golang struct {
	module *module.Module
	// failure says why the module's runtime cannot be read.
	failure error
	// view is replaced whole, since tracers read it while they hold a thread.
	view atomic.Pointer[goView]
	// asked has the threads for which the view was read again in this round.
	asked map[int]bool
	// onThreads has the goroutines that this round found on threads, by id.
	onThreads map[uint64]Goroutine
	// instant has the goroutines as they were while all threads were held.
	instant [][]goroutine.Reading
}

type goView struct {
	*goroutine.Runtime
	threads map[int]goThread // by our id of the thread
	tids    map[uint64]int   // by the address of its runtime.m
}

type goThread struct {
	m       uint64
	innerID int
}

// prepareGo makes a plan follow threads onto their goroutines.
func (t *Target) prepareGo(plan *source.Plan, round Round) {
	g := &t.golang
	if g.module == nil || errors.Is(g.failure, goroutine.ErrStarting) {
		_ = elffile.Guard(func() {
			if m := t.space.At(t.source.Arch().CodeAddress(t.source.Entry())); m != nil && m.File != nil && m.File.IsGo {
				t.openGo(m)
			}
		})
	}
	g.asked = map[int]bool{}
	if round.Goroutines {
		g.onThreads, g.instant = map[uint64]Goroutine{}, nil
	}
	plan.Follow = func(raw *source.Thread) {
		if view := g.view.Load(); view != nil && view.threads[raw.TID].m != 0 {
			view.Follow(raw.Stack, view.threads[raw.TID].m, raw.Regs.Value(view.Arch.SP))
		}
	}
	plan.Instant = func() {
		if view := g.view.Load(); view != nil && round.Goroutines {
			g.instant = nil
			for batch := range batches(view.List()) {
				g.instant = append(g.instant, view.ReadBatch(batch))
			}
		}
	}
}

func (t *Target) openGo(m *module.Module) {
	g := &t.golang
	g.module, g.failure = m, errors.New("its function table cannot be read")
	if m.File.Go() == nil {
		return
	}
	var runtime *goroutine.Runtime
	fault := elffile.Guard(func() {
		runtime, g.failure = goroutine.Open(goroutine.Program{
			Arch: t.source.Arch(), File: m.File.File, Table: m.File.Go(), Bias: m.Bias,
			Read: t.space.ReadAt, Mappings: t.space.Mappings,
			Warn: func(err error) { t.session.Warn(m.Path + ": " + err.Error()) },
		})
	})
	if fault != nil {
		g.failure = fault
	}
	if g.failure == nil {
		t.readGoThreads(runtime)
	}
}

func (t *Target) readGoThreads(runtime *goroutine.Runtime) {
	view := &goView{runtime, map[int]goThread{}, map[uint64]int{}}
	known := runtime.Threads()
	tids, _ := t.source.TIDs()
	for _, tid := range tids {
		if inner := t.source.InnerID(tid); known[inner] != 0 {
			view.threads[tid], view.tids[known[inner]] = goThread{known[inner], inner}, tid
		}
	}
	t.golang.view.Store(view)
}

// meetGo looks for the runtime behind a stack with Go code that was not
// followed, as in a library or a new thread. It returns true if another
// capture will be.
func (t *Target) meetGo(thread *Thread) bool {
	g, m := &t.golang, thread.Trace.goModule
	if m == nil || g.asked[thread.TID] {
		return false
	}
	g.asked[thread.TID] = true
	// In a young process the heap may be newer than the mappings.
	if g.module != nil && time.Now().After(t.refreshAfter) {
		t.refresh()
	}
	view := g.view.Load()
	switch {
	case g.module == nil || errors.Is(g.failure, goroutine.ErrStarting):
		t.openGo(m)
	case g.module.File != m.File:
		t.session.Warn(m.Path + " has a second Go runtime, whose goroutines are not shown")
		return false
	case view != nil && view.threads[thread.TID].m == 0:
		t.readGoThreads(view.Runtime)
	}
	view = g.view.Load()
	return view != nil && view.threads[thread.TID].m != 0
}

// running is the goroutine that a captured thread was running, which may be Dead.
type running struct {
	view     *goView
	m        uint64
	g        goroutine.G
	switcher *goroutine.Switcher
}

// goroutineOn returns nil for a thread that was not followed.
func (t *Target) goroutineOn(raw *source.Thread) *running {
	view := t.golang.view.Load()
	if view == nil {
		return nil
	}
	thread := view.threads[raw.TID]
	if thread.m == 0 || raw.Stack.Bytes(thread.m, 1) == nil {
		return nil
	}
	return &running{view: view, m: thread.m, g: view.Current(raw.Stack, thread.m, thread.innerID)}
}

// attach lets a walk cross between the thread's stacks. on may be nil.
func (on *running) attach(start walk.Start) walk.Start {
	if on != nil {
		on.switcher = on.view.Switcher(&on.g, on.m)
		start.Switch = on.switcher.Switch
	}
	return start
}

// record keeps the stack of a thread's goroutine, which is all from the moment
// of the thread's capture. on may be nil.
func (t *Target) record(on *running, thread *Thread, memory *source.Copy) {
	if on == nil || on.g.Dead() {
		return
	}
	thread.Goroutine = on.g.ID
	trace := thread.Trace
	if t.golang.onThreads == nil {
		return
	}
	// In the scheduler, the thread's stack does not lead to the goroutine's.
	whole := trace.End == stack.Depth || on.switcher.CalledBack || t.endsInGoexit(trace)
	active := on.g.Running() || on.g.InSyscall() && on.view.InC(&on.g)
	if !whole || !active {
		if !on.g.Parked() {
			return
		}
		regs, returning := on.view.Regs(&on.g)
		end := t.walk(on.attach(walk.Start{Regs: regs, Returning: returning, Memory: memory}))
		if trace = t.trace(t.steps, end); brokeOff(end) {
			return
		}
	}
	t.golang.onThreads[on.g.ID] = t.describe(on.view, &on.g, trace)
}

func (t *Target) endsInGoexit(trace *Trace) bool {
	m := t.golang.module
	fn, ok := m.File.Go().Find(trace.places[len(trace.places)-1].lookup() - m.Bias)
	return ok && fn.Name() == "runtime.goexit"
}
