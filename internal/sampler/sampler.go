// Package sampler takes one profile: it runs a producer of samples beside the
// recorder, and ends both. It reads no process, adds nothing up and prints nothing.
package sampler

import (
	"context"
	"time"

	"gostack/internal/sampler/event"
	"gostack/internal/sampler/history"
	"gostack/internal/sampler/perf"
	"gostack/internal/sampler/poll"
	"gostack/internal/source/gauges"
	"gostack/internal/target"
	"gostack/stack"
)

// Options say what to sample, and for how long.
type Options struct {
	Mode stack.Mode
	Rate float64
	// Engine is "" for whichever sees more.
	Engine stack.Engine
	// Event is nil unless Mode is stack.Events.
	Event *event.Event
	// Duration is 0 for no limit.
	Duration time.Duration
	// Tree follows descendants, and records command lines unless NoArgs is set.
	Tree, NoArgs bool
	// Until, unless 0, is a process whose exit ends the profile. It may be set until Arm.
	Until  int
	Sample gauges.Set
	Tags   map[string]string
	// NameDeadline bounds a wait for names, unless it is 0.
	NameDeadline time.Duration
	// Clues gives each sample its stack.Clues.
	Clues bool
}

// A Sampler takes one profile. Call Prepare, Add, Arm and Run, in that order.
type Sampler struct {
	Options
	session *target.Session
	poller  *poll.Poller
	// perf is nil if the poller does it all, and reason says why that was chosen.
	perf   *perf.Engine
	reason string
}

// New returns a sampler without targets.
func New(session *target.Session, options Options) *Sampler {
	header := stack.Header{Rate: options.Rate}
	poller := poll.New(session, poll.Options{
		Mode: options.Mode, Period: header.Period(), Duration: options.Duration,
		Tree: options.Tree, NoArgs: options.NoArgs, Sample: options.Sample, Clues: options.Clues,
	})
	return &Sampler{Options: options, session: session, poller: poller}
}

// Add adds a target before Run. Its errors complete "cannot profile PID: ".
func (s *Sampler) Add(pid int) error { return s.poller.Add(context.Background(), pid) }

// Empty reports, before Run, whether there is no target.
func (s *Sampler) Empty() bool { return s.poller.Empty() }

// Finished reports whether Run ended because nothing was left to sample.
func (s *Sampler) Finished() bool { return s.poller.RanOut() || s.perf != nil && s.perf.RanOut() }

// Run samples until the duration has passed, the targets have exited, or ctx
// ends. It gives the records to emit, and calls flush a few times a second.
// An error from flush ends the profile.
func (s *Sampler) Run(ctx context.Context, emit func(*stack.Record), flush func(stack.Summary) error) (stack.Summary, error) {
	return s.run(ctx, sink{emit: emit, flush: flush})
}

// Follow is Run for a consumer that acts on the latest samples, and keeps no
// others. It calls update some fifty times a second, and once at the end.
func (s *Sampler) Follow(ctx context.Context, into *history.History, update func(stack.Summary)) stack.Summary {
	flush := func(now stack.Summary) error {
		update(now)
		return nil
	}
	summary, _ := s.run(ctx, sink{emit: into.Add, flush: flush, follower: into}) // Only flush can fail it.
	return summary
}

func (s *Sampler) run(ctx context.Context, to sink) (stack.Summary, error) {
	s.poller.Until = s.Until
	var from producer = s.poller
	if s.perf != nil {
		from = s.perf
	}
	return take(ctx, s.session, from, s.header(), s.Options, to)
}

// Aside calls work while the sampler stops no thread, so that work may. It gives
// up if ctx ends first, as when a tick is stuck in the kernel.
func (s *Sampler) Aside(ctx context.Context, work func()) { s.poller.Aside(ctx, work) }
