package top

import (
	"os"
	"testing"
	"time"

	"gostack/internal/explain"
	"gostack/internal/profile"
	"gostack/internal/sampler/history"
	"gostack/stack"
)

func TestThreadThatStaysBlockedWithoutAStackIsNotShownRunning(t *testing.T) {
	h := history.New(time.Minute)
	camera := NewCamera(h, nil, explain.NewFilter(nil, nil))
	h.OnTick = camera.See
	catalog := profile.NewCatalog(h.Add)
	h.Add(&stack.Record{Profile: &stack.Header{Mode: stack.Wall, Rate: 1}})
	h.Add(&stack.Record{Process: &stack.Program{ID: 1, PID: os.Getpid()}})
	h.Add(&stack.Record{Thread: &stack.Track{ID: 1, Process: 1, TID: os.Getpid()}})
	running := stack.Sample{Thread: 1, State: stack.Running, Stack: catalog.Stack([]stack.Frame{{Function: "save"}}, nil, stack.Complete)}
	blocked := stack.Sample{Thread: 1, State: "uninterruptible", Stack: catalog.Stack(nil, nil, stack.NotCaptured)}
	h.Add(&stack.Record{Tick: &stack.Tick{Weight: 1, Samples: []stack.Sample{running}}})
	h.Add(&stack.Record{Tick: &stack.Tick{AtUS: 10e3, Weight: 1, Samples: []stack.Sample{blocked}}})
	h.Add(&stack.Record{Tick: &stack.Tick{AtUS: 2e6, Weight: 1, Same: [][2]int{{1, 1}}}})
	rows := camera.Take(2 * time.Second).rows
	if len(rows) != 1 {
		t.Fatalf("want one row; got %d", len(rows))
	}
	if rows[0].wait != blocked.State {
		t.Fatalf("want it %s; got %q", blocked.State, rows[0].wait)
	}
}
