package sampler

import (
	"context"
	"os"
	"time"

	"gostack/internal/sampler/recorder"
	"gostack/stack"
)

// A producer takes samples in one way, such as by polling.
type producer interface {
	// Produce sends batches until the duration has passed since start, its
	// targets have exited, or ctx ends. It returns how long it sampled.
	Produce(ctx context.Context, start time.Time, send func(*recorder.Batch)) time.Duration
}

// A sink gets a profile as it is taken.
type sink struct {
	emit func(*stack.Record)
	// flush is called a few times a second. An error from it ends the profile.
	flush func(stack.Summary) error
	// follower is nil unless the sink keeps only the latest samples.
	follower recorder.Follower
}

const (
	// maxBacklog is how many batches may wait for names, or for a slow output.
	// After that the producer waits too, and misses ticks.
	maxBacklog  = 4096
	flushPeriod = 100 * time.Millisecond
	// followPeriod replaces flushPeriod for a follower, which must act while a stall lasts.
	followPeriod = 20 * time.Millisecond
	// A producer may be stuck in the kernel. It gets cancelGrace to end after an
	// interruption, and durationGrace, which allows for one slow tick, after the duration.
	cancelGrace   = 2 * time.Second
	durationGrace = 10 * time.Second
)

// take takes a profile. Names are looked up and records written beside the
// producer, so that no tick waits for a debug file or for the output.
func take(ctx context.Context, namer recorder.Namer, from producer, header stack.Header, options Options, to sink) (stack.Summary, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	header.Host, _ = os.Hostname() // A profile without it is still of use.
	start := time.Now()
	header.Time = start.UTC().Truncate(time.Millisecond)
	r := &run{
		Options: options, sink: to, cancel: cancel, start: start,
		recorder: recorder.New(namer, &header, options.NameDeadline, to.emit),
		backlog:  make(chan *recorder.Batch, maxBacklog),
		done:     make(chan time.Duration, 1),
	}
	if to.follower != nil {
		r.recorder.RenewFor(to.follower)
	}
	go func() { r.done <- from.Produce(ctx, start, func(b *recorder.Batch) { r.backlog <- b }) }()

	sampled := r.recordUntilEnd(ctx)
	r.recordBacklog()
	summary := r.recorder.End(sampled)
	r.flush(summary)
	return summary, r.failure
}

// A run is the state of one call of take.
type run struct {
	Options
	sink     sink
	cancel   context.CancelFunc
	start    time.Time
	recorder *recorder.Recorder
	backlog  chan *recorder.Batch
	// done gets how long the producer sampled.
	done chan time.Duration
	// failure is the sink's first error.
	failure error
}

// recordUntilEnd returns how long the producer sampled, once it has ended or is given up.
func (r *run) recordUntilEnd(ctx context.Context) time.Duration {
	ticker := time.NewTicker(flushPeriod)
	defer ticker.Stop()
	if r.sink.follower != nil {
		ticker.Reset(followPeriod)
	}
	var giveUp <-chan time.Time
	interrupted := ctx.Done()
	for {
		r.flush(r.recorder.Summary(r.elapsed()))
		select {
		case sampled := <-r.done:
			return sampled
		case <-giveUp:
			return r.elapsed()
		case <-interrupted:
			interrupted = nil
			giveUp = time.After(cancelGrace)
		case <-ticker.C:
		}
		r.recordBacklog()
		if giveUp == nil && r.Duration > 0 && r.elapsed() == r.Duration {
			giveUp = time.After(durationGrace)
		}
	}
}

func (r *run) elapsed() time.Duration {
	if r.Duration > 0 {
		return min(time.Since(r.start), r.Duration)
	}
	return time.Since(r.start)
}

func (r *run) recordBacklog() {
	batches := make([]*recorder.Batch, len(r.backlog))
	for i := range batches {
		batches[i] = <-r.backlog
	}
	r.recorder.Record(batches)
}

// flush asks the producer to end after a failure, and does not return early:
// the producer may be holding a thread.
func (r *run) flush(now stack.Summary) {
	if r.failure != nil {
		return
	}
	r.failure = r.sink.flush(now)
	if r.failure != nil {
		r.cancel()
	}
}
