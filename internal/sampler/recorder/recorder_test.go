package recorder

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"gostack/internal/runtimes"
	"gostack/internal/target/trace"
	"gostack/stack"
)

// fakeNamer names a place by its address. While it is slow, it has no names.
type fakeNamer struct {
	slow     bool
	warnings int
}

func (n *fakeNamer) WaitForNames(context.Context) []string {
	if n.slow {
		return []string{"/lib/huge.so"}
	}
	return nil
}

func (n *fakeNamer) Frames(walked *trace.Trace, _ *runtimes.TaskKind) []stack.Frame {
	frame := walked.Places[0].Frame()
	if !n.slow {
		frame.Function = "f" + frame.PC.String()
	}
	return []stack.Frame{frame}
}

func (n *fakeNamer) Warn(string) { n.warnings++ }

func at(pc uint64) *trace.Trace {
	return &trace.Trace{Places: []trace.Place{{PC: pc}}, End: stack.Complete}
}

// A transcript has one line for each record but those of stacks.
type transcript struct{ lines []string }

func (s *transcript) add(r *stack.Record) {
	var line string
	switch {
	case r.Process != nil:
		line = fmt.Sprintf("process %d is %d %s", r.Process.ID, r.Process.PID, r.Process.Name)
	case r.Thread != nil:
		line = fmt.Sprintf("track %d is %d %s of %d", r.Thread.ID, r.Thread.TID, r.Thread.Name, r.Thread.Process)
	case r.Location != nil:
		line = "location " + r.Location.Frames[0].Function
	case r.Tick != nil:
		line = "tick"
		for _, sample := range r.Tick.Samples {
			line += fmt.Sprintf(" %d@%d", sample.Thread, sample.Stack)
		}
		line += fmt.Sprint(" same ", r.Tick.Same)
	case r.Gauges != nil:
		line = fmt.Sprintf("gauges of thread %d process %d", r.Gauges.Thread, r.Gauges.Process)
	case r.Note != "":
		line = "note " + r.Note
	default:
		return
	}
	s.lines = append(s.lines, strings.TrimSpace(line))
}

func (s *transcript) want(t *testing.T, lines ...string) {
	t.Helper()
	if got, want := strings.Join(s.lines, "\n"), strings.Join(lines, "\n"); got != want {
		t.Fatalf("got:\n%s\n\nwant:\n%s", got, want)
	}
}

func sampleOf(tid int, name string, walked *trace.Trace) Sample {
	return Sample{Of: ThreadID{PID: 40, TID: tid}, Name: name, Trace: walked}
}

func TestTracksFollowRenamesExitsAndExecs(t *testing.T) {
	var got transcript
	r := New(&fakeNamer{}, &stack.Header{}, 0, got.add)
	tasks := Sample{Of: ThreadID{PID: 40}, Kind: &runtimes.TaskKind{}, Trace: at(1)}
	r.Record([]*Batch{{Events: []Event{
		Exec{stack.Program{PID: 39, Name: "never sampled"}},
		Exec{stack.Program{PID: 40, Name: "sh"}},
		&Tick{Taken: []Sample{sampleOf(40, "sh", at(1)), sampleOf(41, "pool", at(1)), tasks}},
		&Tick{Taken: []Sample{sampleOf(41, "renamed", at(2))}, Standing: []ThreadID{{40, 40}, {40, 99}}},
		Gauges{Of: ThreadID{40, 41}},
		Exit{ThreadID{40, 41}},
		Gauges{Of: ThreadID{40, 41}},
		&Tick{Taken: []Sample{sampleOf(41, "renamed", at(2))}},
		Exec{stack.Program{PID: 40, Name: "make"}},
		Gauges{Of: ThreadID{PID: 40}},
		&Tick{Taken: []Sample{sampleOf(40, "sh", at(1))}},
	}}})
	got.want(t,
		"process 1 is 40 sh", "track 1 is 40 sh of 1", "location f0x1", "track 2 is 41 pool of 1", "track 3 is 0 goroutines of 1",
		"tick 1@1 2@1 3@1 same []",
		"track 4 is 41 renamed of 1", "location f0x2", "tick 4@2 same [[1 1]]",
		"gauges of thread 4 process 0",
		"track 5 is 41 renamed of 1", "tick 5@2 same []",
		"process 2 is 40 make", "gauges of thread 0 process 2",
		"track 6 is 40 sh of 2", "tick 6@1 same []",
	)
	if summary := r.End(time.Second); summary.Taken != 4 || summary.DurationUS != 1e6 {
		t.Fatalf("the summary is %+v", summary)
	}
}

func TestLateNamesAreNotedOnceAndUsedWhenTheyCome(t *testing.T) {
	var got transcript
	namer := &fakeNamer{}
	r := New(namer, &stack.Header{}, time.Hour, got.add)
	tick := []*Batch{{Events: []Event{&Tick{Taken: []Sample{sampleOf(40, "app", at(1))}}}}}
	for _, namer.slow = range []bool{true, true, false} {
		r.Record(tick)
	}
	got.want(t,
		"note the deadline passed before all names and lines were read from /lib/huge.so",
		"process 1 is 40", "track 1 is 40 app of 1", "location", "tick 1@1 same []",
		"tick 1@1 same []",
		"location f0x1", "tick 1@2 same []",
	)
	if namer.warnings != 1 {
		t.Fatalf("the user was warned %d times", namer.warnings)
	}
}
