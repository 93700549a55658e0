package java_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

const virtualSource = "java/Virtual.java"

func task(t *testing.T, p *stack.Process, name string) *stack.TaskGroup {
	t.Helper()
	i := slices.IndexFunc(p.Tasks, func(g *stack.TaskGroup) bool { return slices.Contains(g.Names, name) })
	if i < 0 {
		t.Fatalf("no task is called %q, and the notes are %q", name, p.Notes)
	}
	return p.Tasks[i]
}

// wantCalls checks that a task's stack is whole, and how often it has a line of the source.
func wantCalls(t *testing.T, g *stack.TaskGroup, mark string, want int) {
	t.Helper()
	line := tb.Line(t, virtualSource, mark)
	got := 0
	for _, f := range g.Frames {
		if f.File == "Virtual.java" && f.Line == line {
			got++
		}
	}
	carriers := slices.ContainsFunc(g.Frames, func(f stack.Frame) bool {
		return strings.Contains(f.Function, "ForkJoin") && strings.Contains(f.Function, "run")
	})
	if got != want || g.End != stack.Complete || carriers {
		t.Errorf("task %q has line %d %d times, want %d: %s, %q", g.Names[0], line, got, want, g.End, tb.Functions(g.Frames))
	}
}

func wantVirtualThreads(t *testing.T, s *stack.Snapshot) {
	t.Helper()
	p := s.Processes[0]
	for name, want := range map[string]string{
		"wants-kept":    `ReentrantLock Virtual.kept, held by task "keeper"`,
		"joiner":        `the exit of task "keeper"`,
		"wants-pinning": `the monitor of Virtual.pinning, held by task "pinned"`,
	} {
		if got := named(t, p, name).Wait.Object; got != want {
			t.Errorf("%s waits for %s, want %s", name, got, want)
		}
	}
	for name, want := range map[string]string{
		"one":         `WAITING for ReentrantLock Virtual.right, held by task "other"`,
		"sleeper":     "TIMED_WAITING for a sleep",
		"wants-vault": `BLOCKED for the monitor of Virtual.vault, held by task "vault-owner"`,
		"":            "WAITING for LinkedBlockingQueue Virtual.jobs",
	} {
		g := task(t, p, name)
		if g.Wait == nil || g.State+" for "+g.Wait.Object != want {
			t.Errorf("task %q is %s for %+v, want %s", name, g.State, g.Wait, want)
		}
	}
	wantCalls(t, task(t, p, "one"), "// one", 1)
	wantCalls(t, task(t, p, "keeper"), "// descend", 21)
	wantCalls(t, task(t, p, "pinned"), "// descend", 21)
	wantCalls(t, task(t, p, ""), "// take", 1)

	pinned := task(t, p, "pinned")
	carrier := p.Threads[slices.IndexFunc(p.Threads, func(thread *stack.Thread) bool { return thread.TID == pinned.TID })]
	if want := (stack.VirtualThread{ID: pinned.IDs[0], Name: "pinned"}); carrier.Virtual == nil || *carrier.Virtual != want || !strings.HasPrefix(carrier.RuntimeName, "ForkJoinPool") {
		t.Errorf("%q carries %+v, want %+v", carrier.RuntimeName, carrier.Virtual, want)
	}
	if len(s.Deadlocks) > 0 || len(s.LikelyDeadlocks) != 1 || !strings.HasPrefix(s.LikelyDeadlocks[0].Summary, `task "one" waits for ReentrantLock Virtual.right`) {
		t.Errorf("the verdicts are %+v and %+v", s.Deadlocks, s.LikelyDeadlocks)
	}
}

func TestVirtualThreadsAreTasksAndOwners(t *testing.T) {
	t.Parallel()
	tb.EachJDK(t, func(t *testing.T, jdk tb.JDK) {
		if jdk.Version < 21 {
			return
		}
		for _, flags := range []string{"-Xint", "-Xbatch -XX:+UseZGC"} {
			t.Run(flags, func(t *testing.T) {
				all := strings.Fields(flags + " -Xmx64m -Djdk.virtualThreadScheduler.parallelism=4")
				var args []string
				if flags != "-Xint" {
					args = []string{"warm"}
				}
				target := tb.Launch(t, jdk.Command(t, virtualSource, all, args...))
				target.Expect("ready")
				var s *stack.Snapshot
				tb.Eventually(t, "all 300 threads of the executor wait", func() bool {
					s = tb.Snapshot(t, "--no-lines", target.ID())
					waiting := 0
					for _, g := range s.Processes[0].Tasks {
						if g.Names[0] == "" && g.Wait != nil && g.Wait.Type == "LinkedBlockingQueue" {
							waiting += len(g.IDs)
						}
					}
					return waiting == 300
				})
				wantVirtualThreads(t, s)
				id := task(t, s.Processes[0], "pinned").IDs[0]
				tb.WantText(t, tb.Run(t, "--no-lines", target.ID()).OK(t), fmt.Sprintf("\n    it carries a virtual thread, task %d \"pinned\"\n", id))
			})
		}
	})
}
