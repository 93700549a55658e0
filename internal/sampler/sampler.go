// Package sampler is the profiler's loop. At each tick it captures the threads
// that have run, and it hands on the records of a profile. It adds nothing up
// and prints nothing.
package sampler

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"gostack/internal/snapshot"
	"gostack/internal/source/gauges"
	"gostack/internal/source/live"
	"gostack/internal/waits/kernel"
	"gostack/stack"
)

// Options say what to sample, and for how long.
type Options struct {
	Mode stack.Mode
	Rate float64
	// Duration is 0 for no limit.
	Duration time.Duration
	// Tree follows descendants, and records command lines unless NoArgs is set.
	Tree, NoArgs bool
	// Until, unless 0, is a process whose exit ends the profile.
	Until  int
	Sample gauges.Set
	Tags   map[string]string
	// NameDeadline bounds a wait for names, unless it is 0.
	NameDeadline time.Duration
}

// A Sampler takes one profile.
type Sampler struct {
	Options
	session   *snapshot.Session
	processes []*process
	family    *family
	clock     *clock
	// descriptors is how many more files may be kept open.
	descriptors int
	visits      visits
	placement   placement
	kernel      *kernel.Kernel

	// pending gathers what the recorder gets next.
	pending               *batch
	batches               chan *batch
	lastProcess, lastID   int
	gaugesDue, goroutines time.Time
	noCounters            bool
	ranOut                atomic.Bool
}

// New returns a sampler without targets.
func New(session *snapshot.Session, options Options) *Sampler {
	return &Sampler{
		Options: options, session: session, descriptors: spareDescriptors(),
		pending: &batch{}, batches: make(chan *batch, maxBacklog),
	}
}

// Add adds a target before Run. Its errors complete "cannot profile PID: ".
func (s *Sampler) Add(pid int) error {
	p, err := s.open(pid)
	if err == nil {
		s.processes = append(s.processes, p)
	}
	return err
}

// Finished reports whether Run ended because nothing was left to sample.
func (s *Sampler) Finished() bool { return s.ranOut.Load() }

// Empty reports, before Run, whether there is no target.
func (s *Sampler) Empty() bool { return len(s.processes) == 0 }

// Run samples until the duration has passed, the targets have exited, or ctx
// ends. It gives the records to emit, and calls flush a few times a second.
// An error from flush ends the profile.
func (s *Sampler) Run(ctx context.Context, emit func(*stack.Record), flush func(stack.Summary) error) (stack.Summary, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	host, _ := os.Hostname()
	header := &stack.Header{Host: host, Time: time.Now().UTC().Truncate(time.Millisecond), Mode: s.Mode, Rate: s.Rate, Tags: s.Tags}
	wakePromptly()
	s.placement = newPlacement()
	s.visits.allowed = s.placement.allowed
	s.clock = newClock(header.Period(), s.Duration)
	emit(&stack.Record{Version: stack.Version, Profile: header})
	done := make(chan time.Duration, 1)
	go func() { done <- s.loop(ctx) }()
	// After a failure the loop must still end first, since it may hold a thread.
	var failure error
	summary := newRecorder(s, emit).run(ctx, done, func(now stack.Summary) {
		if failure == nil {
			if failure = flush(now); failure != nil {
				cancel()
			}
		}
	})
	return summary, failure
}

// loop returns how long it sampled.
func (s *Sampler) loop(ctx context.Context) time.Duration {
	s.kernel = kernel.ForProfile(ctx)
	defer s.kernel.Close()
	if s.Tree {
		s.family = newFamily(s.processes)
	}
	for !s.finished() {
		tick, ok := s.clock.wait(ctx, s.idle)
		if !ok {
			break
		}
		s.pending.tick = tick
		s.adopt()
		s.sampleAll(ctx)
		s.readGauges(false)
		s.placement.settle()
		s.clock.finish(tick)
		s.send(ctx)
	}
	elapsed := s.clock.elapsed()
	s.ranOut.Store(!s.idle())
	s.readGauges(true)
	s.send(ctx)
	for _, p := range s.processes {
		p.close()
	}
	return elapsed
}

func (s *Sampler) finished() bool {
	return s.Empty() || s.Until != 0 && !slices.ContainsFunc(s.processes, func(p *process) bool { return p.PID == s.Until })
}

// idle notices exits between the ticks of a slow rate, and reports whether to go on.
func (s *Sampler) idle() bool {
	s.each(func(p *process) error { return p.Check() })
	return !s.finished()
}

// goroutineShare is the most of our time that goes to reading goroutines.
const goroutineShare = 10

func (s *Sampler) sampleAll(ctx context.Context) {
	wanted := s.Mode == stack.Wall && s.session.Goroutines != snapshot.None
	due := wanted && (s.clock.last() || !time.Now().Before(s.goroutines))
	var cost time.Duration
	s.visits.begin(s.clock.period)
	s.each(func(p *process) error {
		err := p.sample(ctx, due)
		if err == nil && due {
			start := time.Now()
			p.sampleGoroutines(ctx)
			cost += time.Since(start)
		}
		return err
	})
	if due {
		s.goroutines = time.Now().Add((goroutineShare - 1) * cost)
	}
	s.pending.tick.PauseUS, s.pending.tick.LongestPauseUS = s.visits.pauses()
}

// each works on every process. It follows one that has called execve, and
// drops one that has exited.
func (s *Sampler) each(work func(*process) error) {
	kept := s.processes[:0]
	for _, p := range s.processes {
		err := work(p)
		if errors.Is(err, live.ErrReplaced) {
			var next *process
			if next, err = s.open(p.PID); err == nil {
				p.close()
				if err = live.ErrGone; next.Stat.StartTime == p.Stat.StartTime {
					err = work(next)
				}
				p = next
			}
		}
		if err == nil || errors.Is(err, live.ErrReplaced) {
			kept = append(kept, p)
			continue
		}
		s.lose(p.PID, err)
		p.close()
	}
	clear(s.processes[len(kept):])
	s.processes = kept
}

func (s *Sampler) lose(pid int, err error) {
	if !errors.Is(err, live.ErrGone) {
		s.note(fmt.Sprintf("cannot follow %d: %v", pid, err))
	}
}

func (s *Sampler) adopt() {
	for _, pid := range s.family.newcomers() {
		if err := s.Add(pid); err != nil {
			s.lose(pid, err)
		}
	}
}

func (s *Sampler) record(r *stack.Record) { s.pending.records = append(s.pending.records, r) }

// note says something now, and keeps it in the profile.
func (s *Sampler) note(text string) {
	s.session.Warn(text)
	s.record(&stack.Record{Note: text})
}

// send blocks only when the recorder is far behind, and ticks are then missed.
func (s *Sampler) send(ctx context.Context) {
	// A tick that the end cut short lacks some threads.
	if ctx.Err() != nil {
		s.pending.tick = nil
	}
	s.batches <- s.pending
	s.pending = &batch{}
}
