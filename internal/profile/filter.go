package profile

import (
	"slices"

	"gostack/internal/explain"
	"gostack/stack"
)

// A Filter passes on a profile's records without the samples of some stacks,
// threads or states.
type Filter struct {
	// Thread, unless it is nil, chooses threads. What is on no thread is then left out.
	Thread func(tid int, name string) bool
	// OnlyRunning turns a wall profile into one in cpu mode.
	OnlyRunning bool
	// Kept counts the samples that were passed on, and Dropped the others.
	Kept, Dropped int

	rule *explain.Filter
	// locations, stacks and chosen are indexed by id, less 1.
	locations, stacks []explain.Match
	chosen            []bool
	// dropped has the tracks whose latest sample was left out.
	dropped map[int]bool
}

// NewFilter returns a filter that keeps the stacks which a rule wants.
func NewFilter(rule *explain.Filter) *Filter { return &Filter{rule: rule, dropped: map[int]bool{}} }

// Apply takes the next record of a well-formed profile. It returns that record,
// a changed copy, or nil for one that is about a thread which Thread does not choose.
func (f *Filter) Apply(r *stack.Record) *stack.Record {
	switch {
	case r.Profile != nil:
		return f.begin(r)
	case r.Thread != nil:
		f.chosen = append(f.chosen, f.chooses(r.Thread))
	case r.Location != nil:
		f.locations = append(f.locations, f.rule.Match(r.Location.Frames))
	case r.Stack != nil:
		match := f.rule.Match(nil)
		for _, id := range r.Stack.Locations {
			match = max(match, f.locations[id-1])
		}
		f.stacks = append(f.stacks, match)
	case r.Gauges != nil && r.Gauges.Thread != 0 && f.Thread != nil && !f.chosen[r.Gauges.Thread-1]:
		return nil
	case r.Tick != nil:
		return &stack.Record{Tick: f.tick(*r.Tick)}
	}
	return r
}

func (f *Filter) begin(r *stack.Record) *stack.Record {
	f.locations = nil
	f.stacks = nil
	f.chosen = nil
	clear(f.dropped)
	if !f.OnlyRunning || r.Profile.Mode != stack.Wall {
		return r
	}
	header := *r.Profile
	header.Mode = stack.CPU
	return &stack.Record{Version: r.Version, Profile: &header}
}

func (f *Filter) chooses(t *stack.Track) bool {
	if t.Goroutines {
		return f.Thread == nil && !f.OnlyRunning
	}
	return f.Thread == nil || f.Thread(t.TID, t.Name)
}

func (f *Filter) keeps(s *stack.Sample) bool {
	return f.chosen[s.Thread-1] && f.stacks[s.Stack-1] == explain.Wanted && (!f.OnlyRunning || s.State == stack.Running)
}

func (f *Filter) tick(t stack.Tick) *stack.Tick {
	var samples []stack.Sample
	for _, s := range t.Samples {
		if !f.keeps(&s) {
			f.dropped[s.Thread] = true
			continue
		}
		delete(f.dropped, s.Thread)
		// In cpu mode a goroutine's frames are its thread's.
		s.InGoroutine = s.InGoroutine && !f.OnlyRunning
		samples = append(samples, s)
	}
	f.Kept += len(samples)
	f.Dropped += len(t.Samples) - len(samples)
	t.Samples = samples
	if len(f.dropped) > 0 {
		t.Same = Ranges(slices.DeleteFunc(slices.Collect(Unchanged(&t)), func(track int) bool { return f.dropped[track] }))
	}
	return &t
}
