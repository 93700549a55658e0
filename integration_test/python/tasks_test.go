package python_test

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

func taskNamed(t *testing.T, p *stack.Process, name string) *stack.TaskGroup {
	t.Helper()
	for _, g := range p.Tasks {
		if slices.Contains(g.Names, name) {
			return g
		}
	}
	t.Fatalf("no task is called %q; the notes are %q", name, p.Notes)
	return nil
}

func wantTasks(t *testing.T, p *stack.Process, own map[string][]call) {
	t.Helper()
	for name, want := range own {
		got := pythonCalls(taskNamed(t, p, name).Frames)
		if name == "generator" {
			tb.WantText(t, functionsOf(got), "Event.wait rows fetch ")
			got = got[2:]
		}
		if name == "woken in Python" {
			tb.WantText(t, functionsOf(got), "Future.__await__ follow ")
			got = got[1:]
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s has\n%v, but Python says\n%v", name, got, want)
		}
	}
	for name, want := range map[string]string{
		"login":     "awaiting Event: Event connected",
		"inside":    "awaiting Future: Future at 0x",
		"outside":   `awaiting Lock: Lock door, probably held by task "inside"`,
		"follower":  `awaiting Task: the exit of task "login"`,
		"left heir": "awaiting Task: the exits of 2 different tasks",
		"gatherer":  `awaiting Task: the exit of task "login" and task "inside"`,
		"impatient": `awaiting Task: the exit of task "login"`,
		"patient":   `awaiting Task: the exit of task "inside"`,
		"sleeper":   "sleeping: a sleep",
		"reader":    "awaiting StreamReader: ",
		"in Python": "awaiting Semaphore: Semaphore at 0x",
		"Task-20":   "awaiting Queue: Queue jobs",
	} {
		g := taskNamed(t, p, name)
		if g.Wait == nil || !strings.HasPrefix(g.State+": "+g.Wait.Object, want) || g.Wait.Timed != (name == "impatient" || name == "sleeper") {
			t.Errorf("%s is %s, and waits for %+v; want %q", name, g.State, g.Wait, want)
		}
	}
	for _, name := range []string{"woken", "woken too", "woken in Python"} {
		if g := taskNamed(t, p, name); g.State != "runnable" || g.Wait != nil {
			t.Errorf("%s has its answer, but is %s, and waits for %+v", name, g.State, g.Wait)
		}
	}
	total := 0
	for _, g := range p.Tasks {
		total += len(g.IDs)
	}
	// The main task and the unstarted one are not in Python's list.
	if pool := taskNamed(t, p, "Task-20"); len(pool.IDs) != 20 || total != len(own)+2 || taskNamed(t, p, "unstarted").State != "runnable" {
		t.Errorf("%d tasks, of which %d get jobs; Python lists %d", total, len(pool.IDs), len(own))
	}
	if main := taskNamed(t, p, "Task-1"); main.State != "running" || main.TID != p.PID || functionsOf(pythonCalls(main.Frames)) != "block main " {
		t.Errorf("the main task is %s on %d, in %q", main.State, main.TID, tb.Functions(main.Frames))
	}
}

func TestTasksEqualTheInterpretersOwn(t *testing.T) {
	tb.EachPython(t, func(t *testing.T, python string) {
		target := tb.Launch(t, exec.Command(python, tb.Fixture("python/tasks.py")))
		var own map[string][]call
		tb.Check(t, json.Unmarshal([]byte(target.Next()), &own))
		awaitReaders(t, target)
		p := tb.Dump(t, "--no-lines", target.ID())
		wantTasks(t, p, own)
		tb.WantText(t, taskNamed(t, p, "reader").Wait.Object, "Unix socket")
		wantTasks(t, tb.Dump(t, "core", "--no-lines", tb.Gcore(t, target)), own)
		tb.WantText(t, tb.Run(t, "profile", "--no-lines", "--duration", "100ms", "--format", "folded", target.ID()).OK(t), "fetch;rows;Event.wait")
	})
}

func TestTasksThatCrossTwoLocksAreALikelyDeadlockUnlessATimerIsDue(t *testing.T) {
	tb.EachPython(t, func(t *testing.T, python string) {
		text := tb.Run(t, "--no-lines", tb.StartAsleep(t, python, tb.Fixture("python/tasks.py"), "cross").ID()).Stdout
		wantVerdict(t, text, `Likely deadlock: task "left" waits for Lock second, probably held by task "right", which waits for Lock first, probably held by task "left"`)
		s := tb.Snapshot(t, "--no-lines", tb.StartAsleep(t, python, tb.Fixture("python/tasks.py"), "cross-with-timer").ID())
		if len(s.LikelyDeadlocks)+len(s.Deadlocks) > 0 {
			t.Errorf("a timer will cancel one of them: %v", s.LikelyDeadlocks)
		}
	})
}

func TestTasksThatACallbackIsAboutToFreeHaveNoVerdict(t *testing.T) {
	tb.EachPython(t, func(t *testing.T, python string) {
		s := tb.Snapshot(t, "--no-lines", tb.StartAsleep(t, python, tb.Fixture("python/tasks.py"), "race").ID())
		if judge := taskNamed(t, s.Processes[0], "judge"); judge.State != "awaiting Task" || len(s.LikelyDeadlocks)+len(s.Deadlocks) > 0 {
			t.Errorf("the judge is %s, and the verdicts are %v and %v", judge.State, s.Deadlocks, s.LikelyDeadlocks)
		}
	})
}
