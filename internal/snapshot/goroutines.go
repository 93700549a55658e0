package snapshot

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"gostack/internal/format/elffile"
	"gostack/internal/runtimes/golang/goroutine"
	"gostack/internal/source"
	"gostack/stack"
	"gostack/walk"
)

// A Goroutine is a goroutine with its walked stack.
type Goroutine struct {
	ID    uint64
	State string
	// waitSince is on the target's monotonic clock, or 0.
	waitSince time.Duration
	Locked    bool
	TID       int
	Labels    map[string]string
	Note      string
	Trace     *Trace
	// Creator is the go statement that started it, or nil.
	Creator *Trace
}

func batches(addrs []uint64) iter.Seq[[]uint64] { return slices.Chunk(addrs, goroutine.BatchSize) }

// goroutineRounds bounds the readings of a goroutine that keeps moving.
const goroutineRounds = 8

// Goroutines reads and walks the goroutines, after a round that announced it.
// The program runs on, so each is from a moment of its own. The error says why
// a Go program's goroutines cannot be read.
func (t *Target) Goroutines(ctx context.Context, each func(Goroutine)) (err error) {
	view := t.golang.view.Load()
	fault := elffile.Guard(func() {
		if view != nil {
			(&goScan{Target: t, view: view, each: each}).run(ctx)
		} else if t.golang.module != nil {
			err = t.goroutinesByDelve(each)
		}
	})
	return errors.Join(fault, err)
}

type goScan struct {
	*Target
	view *goView
	each func(Goroutine)
	// moving has the goroutines that must be read again.
	moving []goroutine.G
	note   string
}

func (s *goScan) run(ctx context.Context) {
	if instant := s.golang.instant; instant != nil {
		s.golang.instant = nil
		for i := 0; i < len(instant) && ctx.Err() == nil; i++ {
			s.settle(instant[i])
			instant[i] = nil
		}
		s.note = "read after the others had been let go"
	} else {
		s.read(ctx, s.view.List())
	}
	for round := 0; round < goroutineRounds && len(s.moving) > 0 && ctx.Err() == nil; round++ {
		var addrs []uint64
		var tids []int
		for _, g := range s.moving {
			addrs = append(addrs, g.Addr)
			if tid := s.view.tids[g.M]; g.Running() && tid != 0 && round > 0 {
				tids = append(tids, tid)
			}
		}
		if len(tids) > 0 && s.session.Stop != source.StopNone {
			// This fills onThreads. A process that has gone is reported by the caller.
			_ = s.Capture(ctx, Round{TIDs: tids, Thread: func(*Thread) {}})
		}
		s.moving = nil
		s.read(ctx, addrs)
		if round == 1 && len(s.moving) > 0 {
			s.readGoThreads(s.view.Runtime)
			s.view = s.golang.view.Load()
		}
	}
	for i := range s.moving {
		g := s.describe(s.view, &s.moving[i], notCaptured)
		if g.Note = "it kept moving while it was read"; s.moving[i].Running() && s.session.Stop == source.StopNone {
			g.Note = "it is running, and --stop none was given"
		}
		s.each(g)
	}
}

func (s *goScan) read(ctx context.Context, addrs []uint64) {
	for batch := range batches(addrs) {
		if ctx.Err() != nil {
			return
		}
		s.settle(s.view.ReadBatch(batch))
	}
}

// settle hands on each goroutine whose stack is sure, and keeps the rest.
func (s *goScan) settle(readings []goroutine.Reading) {
	for i := range readings {
		r := &readings[i]
		if g, found := s.golang.onThreads[r.ID]; found {
			s.each(g)
		} else if trace := s.traceOf(r); trace != nil {
			g := s.describe(s.view, &r.G, trace)
			g.Note = s.note
			s.each(g)
		} else {
			s.moving = append(s.moving, r.G)
		}
	}
}

// traceOf walks a parked goroutine, or returns nil if it may have moved.
func (s *goScan) traceOf(r *goroutine.Reading) *Trace {
	if !r.Steady {
		return nil
	}
	regs, returning := s.view.Regs(&r.G)
	start := walk.Start{Regs: regs, Returning: returning, Memory: r}
	// The runtime does not count every system call as a change.
	if !r.InSyscall() {
		var end stack.End
		s.steps, end = s.walker.Walk(s.steps[:0], start)
		if !brokeOff(end) {
			trace := s.trace(s.steps, end)
			if !trace.checked {
				trace.checked, trace.plausible = true, s.walker.Plausible(s.steps)
			}
			if trace.plausible && !slices.ContainsFunc(s.steps, func(step walk.Step) bool { return step.FoundBy == stack.BySwitch }) {
				return trace
			}
		}
	}
	// A deep stack, one that passes through C, or an odd one: read what the
	// walk asks for, twice, and believe it if nothing has changed.
	var traces [2]*Trace
	memory := source.NewCopy(s.view.Arch.Word)
	for i := range traces {
		memory.Open(s.source.ReadAt, s.space.Mappings())
		start.Memory, start.Switch = memory, s.view.Switcher(&r.G, r.LockedM).Switch
		end := s.walk(start)
		if end == stack.Unreadable && time.Now().After(s.refreshAfter) {
			s.refresh() // the heap has grown
			return nil
		}
		if traces[i] = s.trace(s.steps, end); !s.view.Unchanged(&r.G) {
			return nil
		}
	}
	if traces[0] != traces[1] || r.InSyscall() && !s.walker.Plausible(s.steps) {
		return nil
	}
	return traces[0]
}

func (t *Target) describe(view *goView, g *goroutine.G, trace *Trace) Goroutine {
	described := Goroutine{
		ID: g.ID, State: view.State(g), waitSince: time.Duration(g.WaitSince), Locked: g.LockedM != 0,
		TID: view.tids[max(g.M, g.LockedM)], Labels: g.Labels, Trace: trace,
	}
	// The runtime made the main goroutine, and those for C's threads, out of nothing.
	if g.ID != 1 && g.GoPC != 0 {
		described.Creator = t.trace(append(t.steps[:0], walk.Step{PC: g.GoPC, FoundBy: stack.ByGoTable}), stack.Complete)
	}
	return described
}
