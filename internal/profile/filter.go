package profile

import (
	"slices"

	"gostack/internal/explain"
	"gostack/stack"
)

// A Filter passes on a profile's records without the samples of some stacks.
type Filter struct {
	rule *explain.Filter
	// locations and stacks are indexed by id, less 1.
	locations, stacks []explain.Match
	// dropped has the tracks whose latest sample was left out.
	dropped map[int]bool
	// Kept counts the samples that were passed on, and Dropped the others.
	Kept, Dropped int
}

// NewFilter returns a filter that keeps the stacks which a rule wants.
func NewFilter(rule *explain.Filter) *Filter { return &Filter{rule: rule, dropped: map[int]bool{}} }

// Apply takes the next record of a well-formed profile. It returns that record,
// or a copy with fewer samples.
func (f *Filter) Apply(r *stack.Record) *stack.Record {
	switch {
	case r.Profile != nil:
		f.locations = nil
		f.stacks = nil
		clear(f.dropped)
	case r.Location != nil:
		f.locations = append(f.locations, f.rule.Match(r.Location.Frames))
	case r.Stack != nil:
		match := f.rule.Match(nil)
		for _, id := range r.Stack.Locations {
			match = max(match, f.locations[id-1])
		}
		f.stacks = append(f.stacks, match)
	case r.Tick != nil:
		return &stack.Record{Tick: f.tick(*r.Tick)}
	}
	return r
}

func (f *Filter) tick(t stack.Tick) *stack.Tick {
	var samples []stack.Sample
	for _, s := range t.Samples {
		if f.stacks[s.Stack-1] == explain.Wanted {
			delete(f.dropped, s.Thread)
			samples = append(samples, s)
		} else {
			f.dropped[s.Thread] = true
		}
	}
	f.Kept += len(samples)
	f.Dropped += len(t.Samples) - len(samples)
	t.Samples = samples
	if len(f.dropped) > 0 {
		t.Same = Ranges(slices.DeleteFunc(slices.Collect(Unchanged(&t)), func(track int) bool { return f.dropped[track] }))
	}
	return &t
}
