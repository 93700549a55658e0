package sampler

import (
	"context"
	"slices"
	"time"

	"gostack/internal/profile"
	"gostack/internal/snapshot"
	"gostack/stack"
)

const (
	// maxBacklog is how many ticks may wait for names, or for a slow output.
	maxBacklog  = 4096
	flushPeriod = 100 * time.Millisecond
	// grace is how long the loop gets to end. It may be stuck in the kernel.
	grace = 2 * time.Second
)

// A batch is one tick before its stacks have names, after the records that it needs.
type batch struct {
	records []*stack.Record
	tick    *stack.Tick
	samples []sample
	same    []int
}

type sample struct {
	stack.Sample
	trace  *snapshot.Trace
	kernel []stack.Frame
}

// A recorder names stacks and emits records beside the loop, so that no tick
// waits for a debug file.
type recorder struct {
	sampler *Sampler
	emit    func(*stack.Record)
	catalog *profile.Catalog
	stacks  map[stackKey]int
	summary stack.Summary
	// slowNames is set while names that missed their deadline are still being read.
	slowNames bool
}

type stackKey struct {
	trace     *snapshot.Trace
	kernel    string
	goroutine bool
}

func newRecorder(s *Sampler, emit func(*stack.Record)) *recorder {
	return &recorder{sampler: s, emit: emit, catalog: profile.NewCatalog(emit), stacks: map[stackKey]int{}}
}

// run records until the loop says on done how long it sampled.
func (r *recorder) run(ctx context.Context, done <-chan time.Duration, flush func(stack.Summary)) stack.Summary {
	ticker := time.NewTicker(flushPeriod)
	defer ticker.Stop()
	var stuck <-chan time.Time
	for ended, interrupted := false, ctx.Done(); !ended; {
		flush(r.summary)
		elapsed := time.Duration(-1)
		select {
		case <-ticker.C:
		case <-interrupted:
			interrupted, stuck = nil, time.After(grace)
		case elapsed = <-done:
			ended = true
		case <-stuck:
			ended = true
		}
		if elapsed < 0 {
			elapsed = r.sampler.clock.elapsed()
		}
		r.summary.DurationUS = elapsed.Microseconds()
		r.drain()
		if limit := r.sampler.Duration; limit > 0 && elapsed == limit && stuck == nil {
			stuck = time.After(maxTick)
		}
	}
	r.emit(&stack.Record{End: &r.summary})
	flush(r.summary)
	return r.summary
}

func (r *recorder) drain() {
	batches := make([]*batch, len(r.sampler.batches))
	for i := range batches {
		batches[i] = <-r.sampler.batches
	}
	r.awaitNames()
	for _, b := range batches {
		for _, record := range b.records {
			r.emit(record)
		}
		if b.tick == nil {
			continue
		}
		for _, s := range b.samples {
			s.Stack = r.stackID(&s)
			b.tick.Samples = append(b.tick.Samples, s.Sample)
		}
		slices.Sort(b.same)
		b.tick.Same = profile.Ranges(b.same)
		profile.Count(&r.summary, b.tick)
		r.emit(&stack.Record{Tick: b.tick})
	}
}

func (r *recorder) awaitNames() {
	ctx, patience := context.Background(), r.sampler.NameDeadline
	if r.slowNames {
		patience = min(patience, flushPeriod)
	}
	if patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	unfinished := r.sampler.session.WaitForNames(ctx)
	if len(unfinished) > 0 && !r.slowNames {
		note := "the deadline passed before all names and lines were read from " + unfinished[0]
		r.sampler.session.Warn(note)
		r.emit(&stack.Record{Note: note})
	}
	if r.slowNames && len(unfinished) == 0 {
		clear(r.stacks) // they can have better names now
	}
	r.slowNames = len(unfinished) > 0
}

func (r *recorder) stackID(s *sample) int {
	key := stackKey{trace: s.trace, goroutine: s.Goroutines > 0}
	for i := range s.kernel {
		key.kernel += s.kernel[i].Function + "\n"
	}
	if id := r.stacks[key]; id != 0 {
		return id
	}
	// Each new process, and each dlopen, brings new traces for the same stacks.
	if len(r.stacks) > 2*r.catalog.Stacks()+1024 {
		clear(r.stacks)
	}
	name := r.sampler.session.Frames
	if key.goroutine {
		name = r.sampler.session.GoroutineFrames
	}
	id := r.catalog.Stack(slices.Concat(s.kernel, name(s.trace)), snapshot.Modules(s.trace), s.trace.End)
	r.stacks[key] = id
	return id
}
