// Package poll produces samples by looking at the targets at each tick of a
// clock, and capturing the threads that have run. It names nothing.
package poll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gostack/internal/host"
	"gostack/internal/sampler/recorder"
	"gostack/internal/source"
	"gostack/internal/source/gauges"
	"gostack/internal/target"
	"gostack/internal/waits/kernel"
	"gostack/stack"
)

// Options say what to sample, and for how long.
type Options struct {
	Mode   stack.Mode
	Period time.Duration
	// Duration is 0 for no limit.
	Duration time.Duration
	// Tree follows descendants, and records command lines unless NoArgs is set.
	Tree, NoArgs bool
	// Until, unless 0, is a process whose exit ends the profile.
	Until  int
	Sample gauges.Set
	// Clues gives each sample its stack.Clues.
	Clues bool
}

// A Poller produces the samples of one profile.
type Poller struct {
	Options
	session   *target.Session
	processes []*process
	// family is nil unless descendants are followed.
	family    *family
	clock     *clock
	visits    visits
	placement *host.Placement
	// kernel keeps its indexes from tick to tick.
	kernel *kernel.Kernel
	// descriptors is how many more files may be kept open.
	descriptors int

	// pending gathers the events that the recorder gets next, and tick the samples that follow them.
	pending *recorder.Batch
	tick    *recorder.Tick
	// gaugesDue and tasksDue are when those are read next.
	gaugesDue, tasksDue time.Time
	// taskTime is how long the last reading of tasks took.
	taskTime time.Duration
	// noCounters is set once hardware counters have proved out of reach.
	noCounters bool
	ranOut     atomic.Bool
	// noted has the texts that noteOnce has had.
	noted sync.Map
	// turn is held by whoever may stop threads, since a thread has only one tracer.
	turn chan struct{}
}

// New returns a poller without targets.
func New(session *target.Session, options Options) *Poller {
	return &Poller{
		Options: options, session: session, descriptors: host.SpareDescriptors(),
		pending: &recorder.Batch{}, turn: make(chan struct{}, 1),
	}
}

// Aside calls work while the poller stops no thread, unless ctx ends first.
func (s *Poller) Aside(ctx context.Context, work func()) {
	select {
	case s.turn <- struct{}{}:
		work()
		<-s.turn
	case <-ctx.Done():
	}
}

// Add adds a target before Produce. Its errors complete "cannot profile PID: ".
func (s *Poller) Add(ctx context.Context, pid int) error {
	p := s.newProcess(pid)
	if err := p.do(ctx, func() error { return nil }); err != nil {
		return err
	}
	s.processes = append(s.processes, p)
	return nil
}

// Empty reports, before Produce, whether there is no target.
func (s *Poller) Empty() bool { return len(s.processes) == 0 }

// RanOut reports whether Produce ended because nothing was left to sample.
func (s *Poller) RanOut() bool { return s.ranOut.Load() }

// Produce sends batches until the duration has passed since start, the targets
// have exited, or ctx ends. It returns how long it sampled.
func (s *Poller) Produce(ctx context.Context, start time.Time, send func(*recorder.Batch)) time.Duration {
	if s.clock == nil {
		s.Begin(ctx, start)
		defer s.Close()
	}
	host.WakePromptly()
	s.placement = host.NewPlacement()
	s.visits.allowed = s.placement.Allowed()
	if s.Tree {
		s.family = newFamily(s.processes)
	}
	anyLeft := func() bool {
		s.each(ctx, (*process).check)
		return !s.finished()
	}

	for !s.finished() {
		tick, due := s.clock.wait(ctx, anyLeft)
		if !due {
			break
		}
		s.takeTick(ctx, tick)
		send(s.takePending())
	}

	elapsed := s.clock.elapsed()
	s.ranOut.Store(!anyLeft())
	s.readGauges(true)
	s.Keep(func(int) bool { return false })
	send(s.takePending())
	return elapsed
}

func (s *Poller) finished() bool {
	if s.Until != 0 {
		return !slices.ContainsFunc(s.processes, func(p *process) bool { return p.PID == s.Until })
	}
	return s.Empty()
}

func (s *Poller) takePending() *recorder.Batch {
	batch := s.pending
	s.pending = &recorder.Batch{}
	return batch
}

func (s *Poller) takeTick(ctx context.Context, tick stack.Tick) {
	s.tick = &recorder.Tick{Tick: tick}
	s.adopt(ctx)
	s.Aside(ctx, func() { s.sampleAll(ctx) })
	// A tick that the end cut short lacks some threads.
	if ctx.Err() == nil {
		s.pending.Add(s.tick)
	}
	s.readGauges(false)
	s.placement.Settle()
	s.clock.finish(&s.tick.Tick)
}

// taskShare keeps the reading of goroutines and other tasks to a tenth of our time.
const taskShare = 10

func (s *Poller) sampleAll(ctx context.Context) {
	wanted := s.Mode == stack.Wall && s.session.Tasks != target.NoTasks
	withTasks := wanted && (s.clock.last() || !time.Now().Before(s.tasksDue))
	var taskTime time.Duration
	s.visits.begin(s.Period)
	s.each(ctx, func(p *process) error {
		if err := p.sampleThreads(ctx, withTasks); err != nil {
			return err
		}
		if withTasks {
			start := time.Now()
			p.sampleTasks(ctx)
			taskTime += time.Since(start)
		}
		p.passOnNotes()
		return nil
	})
	if withTasks {
		// One slow reading may only have lost its CPU.
		s.tasksDue = time.Now().Add((taskShare - 1) * min(taskTime, cmp.Or(s.taskTime, taskTime)))
		s.taskTime = taskTime
	}
	s.tick.PauseUS, s.tick.LongestPauseUS = s.visits.pauses()
}

// each works on every process, and drops those that have exited. One that
// keeps calling execve gets another try next time.
func (s *Poller) each(ctx context.Context, work func(*process) error) {
	s.processes = slices.DeleteFunc(s.processes, func(p *process) bool {
		err := p.do(ctx, func() error { return work(p) })
		if err == nil || errors.Is(err, source.ErrReplaced) {
			return false
		}
		s.lose(p.PID, err)
		p.close()
		return true
	})
}

// adopt adds the descendants that have appeared.
func (s *Poller) adopt(ctx context.Context) {
	for _, pid := range s.family.newcomers() {
		if err := s.Add(ctx, pid); err != nil {
			s.lose(pid, err)
		}
	}
}

func (s *Poller) lose(pid int, err error) {
	if !errors.Is(err, source.ErrGone) && !errors.Is(err, source.ErrReplaced) {
		s.noteOnce(fmt.Sprintf("cannot follow %d: %v", pid, err))
	}
}

// note says something now, and keeps it in the profile.
func (s *Poller) note(text string) {
	s.session.Warn(text)
	s.pending.Add(recorder.Note(text))
}

// noteOnce is note for something that may come up at every tick.
func (s *Poller) noteOnce(text string) {
	if _, repeated := s.noted.LoadOrStore(text, true); !repeated {
		s.note(text)
	}
}
