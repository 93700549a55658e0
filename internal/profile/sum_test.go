package profile

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"gostack/stack"
)

func start(stacks int) *Sum {
	s := NewSum(true)
	s.Add(&stack.Record{Profile: &stack.Header{Mode: stack.Wall, Rate: 100}})
	s.Add(&stack.Record{Process: &stack.Program{ID: 1, PID: 1}})
	for id := 1; id <= stacks; id++ {
		s.Add(&stack.Record{Location: &stack.Location{ID: id, Frames: []stack.Frame{{PC: stack.Address(id)}}}})
		s.Add(&stack.Record{Stack: &stack.Path{ID: id, Locations: []int{id}}})
	}
	return s
}

func TestADaysTimelineIsBoundedAndLosesNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("a long test on one goroutine")
	}
	const ticks, stacks = 100 * 86400, 5000
	s := start(stacks)
	s.Add(&stack.Record{Thread: &stack.Track{ID: 1, Process: 1, TID: 1}})
	tick := &stack.Tick{Weight: 1, Samples: []stack.Sample{{Thread: 1}}}
	for i := range ticks {
		tick.AtUS, tick.Samples[0].Stack = int64(i)*10000, 1+i%stacks
		s.addTick(tick)
	}
	p := s.Profile()
	var shares int
	var sum int64
	for _, span := range p.Timeline {
		for _, share := range span {
			shares, sum = shares+1, sum+share.Count
		}
	}
	if sum != ticks || len(p.Totals) != stacks || shares > maxShares+stacks || len(p.Timeline) < minSpans || (time.Duration(len(p.Timeline))*p.Step-24*time.Hour).Abs() > p.Step {
		t.Fatalf("%d samples in %d shares of %d spans of %s", sum, shares, len(p.Timeline), p.Step)
	}
}

func TestEndlessThreadsAndLabelsAreBoundedAndStillCounted(t *testing.T) {
	const threads = 100000
	s := start(1)
	for id := 1; id <= threads; id++ {
		name := strconv.Itoa(id)
		s.Add(&stack.Record{Thread: &stack.Track{ID: id, Process: 1, TID: id, Name: name}})
		s.addTick(&stack.Tick{Weight: 1, Samples: []stack.Sample{{Thread: id, Stack: 1, Labels: map[string]string{"request": name}}}})
	}
	p := s.Profile()
	var sum int64
	for _, total := range p.Totals {
		sum += total.Count
	}
	if sum != threads || len(p.Threads) != 2*maxApart+1 || len(p.Totals) != maxDetails+1 || len(p.Sources[0].Notes) != 2 {
		t.Fatalf("%d samples in %d totals of %d threads; notes %q", sum, len(p.Totals), len(p.Threads), p.Sources[0].Notes)
	}
}

func TestASlowTickStandsForTheTimeAfterIt(t *testing.T) {
	s := start(1)
	s.addTick(&stack.Tick{AtUS: 0, Weight: 4, Missed: 3})
	s.addTick(&stack.Tick{AtUS: 40000, Weight: 1})
	var sampled []int64
	for _, span := range s.Profile().Coverage {
		sampled = append(sampled, span.Sampled.Milliseconds())
	}
	if !slices.Equal(sampled, []int64{20, 20, 10}) {
		t.Errorf("the spans have %v ms", sampled)
	}
}

// Goroutines are read seldom. Their lane would be a row of spikes.
func TestAHeavySampleFillsTheSpansThatItStandsFor(t *testing.T) {
	s := start(1)
	s.Add(&stack.Record{Thread: &stack.Track{ID: 1, Process: 1, Goroutines: true}})
	s.addTick(&stack.Tick{AtUS: 95000, Weight: 4, Missed: 3, Samples: []stack.Sample{{Thread: 1, Stack: 1, Goroutines: 3, Weight: 10}}})
	p := s.Profile()
	for i, span := range p.Timeline {
		if len(span) != 1 || span[0].Count != 6 {
			t.Errorf("span %d has %v, want 3 goroutines for 2 periods", i, span)
		}
	}
	const period = 10 * time.Millisecond
	want := []stack.Coverage{{}, {}, {}, {Sampled: 2 * period, Missed: 2 * period}, {Sampled: 2 * period, Missed: period}}
	if !slices.Equal(p.Coverage, want) {
		t.Errorf("got %v, want %v", p.Coverage, want)
	}
}
