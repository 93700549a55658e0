package profile

import (
	"iter"
	"maps"
	"slices"

	"gostack/stack"
)

// Count adds a tick to a summary.
func Count(s *stack.Summary, t *stack.Tick) {
	s.Wanted += 1 + t.Missed
	s.Taken++
	s.Missed += t.Missed
	s.PauseUS += t.PauseUS
	s.LongestPauseUS = max(s.LongestPauseUS, t.LongestPauseUS)
	s.Lost += t.Lost
	s.Unseen += t.Unseen
	s.Cut += t.Cut
	if slices.ContainsFunc(t.Samples, func(s stack.Sample) bool { return s.Goroutines > 0 }) {
		s.GoroutineTicks++
	}
}

// Ranges turns ascending tracks into a tick's Same.
func Ranges(tracks []int) (ranges [][2]int) {
	for _, id := range tracks {
		if last := len(ranges) - 1; last >= 0 && ranges[last][1] == id-1 {
			ranges[last][1] = id
		} else {
			ranges = append(ranges, [2]int{id, id})
		}
	}
	return ranges
}

// Unchanged yields the tracks of a tick's Same.
func Unchanged(t *stack.Tick) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, r := range t.Same {
			for id := r[0]; id <= r[1]; id++ {
				if !yield(id) {
					return
				}
			}
		}
	}
}

// LabelKey returns a string that is the same for equal sets of labels.
func LabelKey(labels map[string]string) string {
	if len(labels) == 0 {
		return ""
	}
	var key []byte
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		key = appendText(appendText(key, name), labels[name])
	}
	return string(key)
}
