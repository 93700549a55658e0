package output

import (
	"strings"
	"testing"

	"gostack/stack"
)

func wantParts(t *testing.T, s *stack.Snapshot, options TextOptions, parts ...string) {
	t.Helper()
	var text strings.Builder
	if err := Text(&text, s, options); err != nil {
		t.Fatal(err)
	}
	for _, part := range parts {
		if !strings.Contains(text.String(), part) {
			t.Errorf("want %q in:\n%s", part, &text)
		}
	}
}

func TestGroupLeadsWithTheCountButKeepsTheHeaderOfGoroutines(t *testing.T) {
	s := shop(sleeper(1, "serve", nil), sleeper(2, "serve", nil))
	ids := []uint64{4, 5, 6, 7, 8}
	p := s.Processes[0]
	p.Goroutines = []*stack.Goroutine{{IDs: ids, State: "select", Frames: ownFrames("fetch")}}
	p.Tasks = []*stack.TaskGroup{{IDs: ids, State: "awaiting", Wait: &stack.Wait{Object: "a latch"}, Frames: ownFrames("login")}}
	wantParts(t, s, TextOptions{Group: true},
		"\nThreads: 2 (LWP 1-2 ",
		"\nGoroutines 4, 5, 6 and 2 more [select]:\n",
		"\nTasks: 5 (4, 5, 6 and 2 more) [awaiting]:\n    waiting for a latch\n")
}

func TestBriefSaysWhoseEachWaitIsAndCountsThoseLeftOut(t *testing.T) {
	s := shop()
	p := s.Processes[0]
	for i, object := range []string{"a", "b", "c", "d", "e"} {
		g := &stack.Goroutine{IDs: []uint64{uint64(10 + i)}, State: "lock", Wait: &stack.Wait{Object: object}, Frames: ownFrames("move")}
		p.Goroutines = append(p.Goroutines, g)
	}
	wantParts(t, s, TextOptions{Brief: true}, "\n    goroutine 10: waiting for a\n", "\n    goroutine 12: waiting for c\n    and 2 more such lines;")
}
