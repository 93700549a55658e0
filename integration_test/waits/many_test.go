package waits_test

import (
	"os/exec"
	"slices"
	"testing"

	"gostack/internal/procfs"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

func TestMoreProcessesThanDescriptorsAreAllDumpedAndJudged(t *testing.T) {
	const pipelines = 75
	shell := tb.Pipelines(t, pipelines, stuck(t, "-m64"), "mutexes")
	shell.Expect("ready")
	for _, child := range procfs.ChildrenOf(shell.PID) {
		tb.AwaitAsleep(t, child, 0)
	}

	r := tb.Finish(t, exec.Command("sh", "-c", `ulimit -n 64; exec "$@"`, "sh", tb.Gostack(t), "--tree", "--watch", "50ms", "--deadline", "100", "-f", "json", shell.ID()))
	s := tb.Parse(t, r.OK(t))
	if len(s.Processes) != 2*pipelines+2 {
		t.Fatalf("%d processes were dumped\n%.2000s", len(s.Processes), r.Stderr)
	}
	for _, p := range s.Processes {
		main := p.Threads[0]
		if main.End != stack.Complete || main.Watch == nil || main.Watch.Progress != stack.HasNotRun {
			t.Fatalf("process %d %q has the main thread %+v", p.PID, p.Name, main)
		}
	}
	stuckPID := s.Processes[slices.IndexFunc(s.Processes, func(p *stack.Process) bool { return p.Name == "stuck" })].PID
	if len(s.Deadlocks) != 1 || s.Deadlocks[0].Parties[0].PID != stuckPID {
		t.Fatalf("want the one deadlock of process %d, got %+v", stuckPID, s.Deadlocks)
	}
	tb.WantText(t, s.Deadlocks[0].Summary, "mutex left", "mutex right")
}
