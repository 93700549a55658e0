package profile

import (
	"reflect"
	"regexp"
	"testing"

	"gostack/internal/explain"
	"gostack/stack"
)

func TestAFilteredSampleIsNotRepeatedEither(t *testing.T) {
	f := NewFilter(explain.NewFilter(nil, regexp.MustCompile("idle")))
	for id := 1; id <= 3; id++ {
		f.Apply(&stack.Record{Thread: &stack.Track{ID: id}})
	}
	for i, function := range []string{"work", "idle"} {
		f.Apply(&stack.Record{Location: &stack.Location{ID: i + 1, Frames: []stack.Frame{{Function: function}}}})
		f.Apply(&stack.Record{Stack: &stack.Path{ID: i + 1, Locations: []int{i + 1, 1}}})
	}
	works := func(thread int) stack.Sample { return stack.Sample{Thread: thread, Stack: 1} }
	idles := func(thread int) stack.Sample { return stack.Sample{Thread: thread, Stack: 2} }
	for i, step := range []struct{ given, want stack.Tick }{
		{stack.Tick{Samples: []stack.Sample{works(1), idles(2), works(3)}}, stack.Tick{Samples: []stack.Sample{works(1), works(3)}}},
		{stack.Tick{Same: [][2]int{{1, 3}}}, stack.Tick{Same: [][2]int{{1, 1}, {3, 3}}}},
		{stack.Tick{Samples: []stack.Sample{works(2), idles(3)}}, stack.Tick{Samples: []stack.Sample{works(2)}}},
		{stack.Tick{Same: [][2]int{{1, 3}}}, stack.Tick{Same: [][2]int{{1, 2}}}},
	} {
		if got := *f.Apply(&stack.Record{Tick: &step.given}).Tick; !reflect.DeepEqual(got, step.want) {
			t.Errorf("tick %d: got %+v, want %+v", i, got, step.want)
		}
	}
}
