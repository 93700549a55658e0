package testbed

import (
	"encoding/json"
	"strings"
	"testing"

	"gostack/stack"
)

// A SampledStack is one stack of one thread in a profile.
type SampledStack struct {
	// Thread is the thread's name.
	Thread string
	Frames []stack.Frame
	End    stack.End
	// Count is how often the thread was read there.
	Count int
	// Periods adds up the weights of those ticks, which make up for any that were missed.
	Periods int64
}

// SampledStacks reads a saved profile.
func SampledStacks(t testing.TB, profile string) []*SampledStack {
	t.Helper()
	tracks := map[int]string{}
	locations := map[int][]stack.Frame{}
	paths := map[int]*stack.Path{}
	met := map[[2]int]*SampledStack{}
	var all []*SampledStack
	count := func(s *stack.Sample, weight int64) {
		key := [2]int{s.Thread, s.Stack}
		if met[key] == nil {
			met[key] = &SampledStack{Thread: tracks[s.Thread], End: paths[s.Stack].End}
			for _, id := range paths[s.Stack].Locations {
				met[key].Frames = append(met[key].Frames, locations[id]...)
			}
			all = append(all, met[key])
		}
		met[key].Count++
		met[key].Periods += weight
	}
	for line := range strings.Lines(profile) {
		var r stack.Record
		Check(t, json.Unmarshal([]byte(line), &r))
		switch {
		case r.Thread != nil:
			tracks[r.Thread.ID] = r.Thread.Name
		case r.Location != nil:
			locations[r.Location.ID] = r.Location.Frames
		case r.Stack != nil:
			paths[r.Stack.ID] = r.Stack
		case r.Tick != nil:
			for i := range r.Tick.Samples {
				count(&r.Tick.Samples[i], r.Tick.Weight)
			}
		}
	}
	return all
}
