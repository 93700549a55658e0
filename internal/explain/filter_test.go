package explain

import (
	"reflect"
	"testing"

	"gostack/stack"
)

func TestAChosenGoroutineKeepsNothingOfTheOthersInItsGroup(t *testing.T) {
	s := dumpOf()
	moving := stack.WatchedPart{Progress: stack.Moving, IDs: []uint64{7}}
	s.Processes[0].Goroutines = []*stack.Goroutine{{
		IDs:   []uint64{7, 8, 9},
		Wait:  &stack.Wait{Resource: stack.Resource{Kind: stack.WaitMutex, Type: "sync.Mutex"}, Objects: 3, Object: "3 mutexes", Among: []stack.Wait{{}}},
		Watch: &stack.GroupWatch{Parts: []stack.WatchedPart{moving, {Progress: stack.HasNotRun, IDs: []uint64{8, 9}}}},
	}}
	selection := Selection{Filter: NewFilter(nil, nil), Goroutines: []uint64{7}}
	got := selection.Apply(s).Processes[0].Goroutines[0]
	if w := got.Wait; w.Objects > 1 || w.Object != "" || w.Among != nil || w.Type != "sync.Mutex" {
		t.Errorf("it waits for %+v", w)
	}
	if !reflect.DeepEqual(got.Watch.Parts, []stack.WatchedPart{moving}) {
		t.Errorf("its progress is %+v", got.Watch)
	}
}
