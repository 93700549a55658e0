package sampler

import (
	"context"
	"errors"
	"testing"
	"time"

	"gostack/internal/sampler/recorder"
	"gostack/internal/target"
	"gostack/stack"
)

// A scripted producer sends some ticks. If it is endless, it then waits to be told to end.
type scripted struct {
	ticks   int
	endless bool
	ended   bool
}

func (s *scripted) Produce(ctx context.Context, _ time.Time, send func(*recorder.Batch)) time.Duration {
	for range s.ticks {
		send(&recorder.Batch{Events: []recorder.Event{&recorder.Tick{Tick: stack.Tick{Weight: 1}}}})
	}
	if s.endless {
		<-ctx.Done()
	}
	s.ended = true
	return 3 * time.Second
}

func takeScripted(from *scripted, flushErr error) ([]*stack.Record, stack.Summary, error) {
	var records []*stack.Record
	to := sink{
		emit:  func(r *stack.Record) { records = append(records, r) },
		flush: func(stack.Summary) error { return flushErr },
	}
	summary, err := take(context.Background(), target.NewSession(target.Options{}, nil), from, stack.Header{}, Options{Mode: stack.Wall, Rate: 99}, to)
	return records, summary, err
}

func TestEveryTickOfAnyProducerIsRecordedBetweenHeaderAndEnd(t *testing.T) {
	const ticks = maxBacklog + 100
	records, summary, err := takeScripted(&scripted{ticks: ticks}, nil)
	if err != nil || len(records) != ticks+2 || records[0].Profile == nil || records[ticks+1].End == nil {
		t.Fatalf("got %d records, and %v", len(records), err)
	}
	if summary.Taken != ticks || summary.DurationUS != 3e6 {
		t.Fatalf("the summary is %+v", summary)
	}
}

func TestAFailedOutputEndsTheProducer(t *testing.T) {
	full := errors.New("the disk is full")
	from := &scripted{ticks: 1, endless: true}
	if _, _, err := takeScripted(from, full); !errors.Is(err, full) || !from.ended {
		t.Fatalf("got %v; the producer has ended: %v", err, from.ended)
	}
}
