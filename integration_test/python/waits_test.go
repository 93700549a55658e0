package python_test

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

// awaitCalm waits until each thread of a process sleeps, and none with a
// timeout of the kind that a wait for the GIL has. timed threads may have one.
func awaitCalm(t *testing.T, pid string, timed int) {
	t.Helper()
	tb.Eventually(t, "no thread runs or wants to", func() bool {
		threads := tb.Dump(t, "--native", "--no-lines", "--stop", "none", pid).Threads
		restless := slices.DeleteFunc(threads, func(thread *stack.Thread) bool { return thread.Wait != nil && !thread.Wait.Timed })
		return len(restless) == timed
	})
}

func wantWaits(t *testing.T, s *stack.Snapshot) {
	t.Helper()
	p := s.Processes[0]
	holder, computer := named(t, p, "holder").TID, named(t, p, "computer").TID
	for name, want := range map[string]string{
		"with":             fmt.Sprint("Lock plain, probably held by LWP ", holder),
		"acquire":          fmt.Sprint("Lock plain, probably held by LWP ", holder),
		"timed":            fmt.Sprint("Lock plain, probably held by LWP ", holder),
		"attribute":        fmt.Sprint("Lock Account.guard, probably held by LWP ", holder),
		"reentrant":        fmt.Sprint("RLock reentrant, held by LWP ", holder),
		"condition's lock": fmt.Sprint("Lock Condition._lock, probably held by LWP ", holder),
		"bare":             "Lock bare",
		"left":             "Lock left",
		"borrowed":         "Lock borrowed",
		"shared":           "multiprocessing lock shared",
		"condition":        "Condition changed",
		"event":            "Event done",
		"get":              "Queue jobs",
		"put":              "LifoQueue full",
		"simple":           "SimpleQueue simple",
		"semaphore":        "Semaphore permits",
		"barrier":          "Barrier meeting",
		"future":           fmt.Sprint("Future answer, probably held by LWP ", computer),
		"join":             fmt.Sprint("the exit of LWP ", holder),
	} {
		if w := named(t, p, name).Wait; w == nil || w.Object != want || w.Timed != (name == "timed") {
			t.Errorf("%q waits for %+v, want %q", name, w, want)
		}
	}
	if len(s.Deadlocks)+len(s.LikelyDeadlocks) > 0 || slices.ContainsFunc(p.Threads, func(thread *stack.Thread) bool { return thread.HoldsGIL }) {
		t.Errorf("want no verdict, and no holder of the GIL: %v %v", s.Deadlocks, s.LikelyDeadlocks)
	}
}

func TestEachWaitIsDescribedWithItsHolder(t *testing.T) {
	tb.EachPython(t, func(t *testing.T, python string) {
		target := tb.Start(t, python, tb.Fixture("python/waits.py"))
		awaitCalm(t, target.ID(), 1)
		text := tb.Run(t, "--no-lines", "--format", "json", target.ID()).OK(t)
		if strings.Contains(text, "secret") {
			t.Error("a value is shown")
		}
		wantWaits(t, tb.Parse(t, text))
	})
}

func TestACoreHasTheWaits(t *testing.T) {
	target := tb.StartDumpable(t, tb.Python(t, tb.SystemPython), tb.Fixture("python/deadlocks.py"), "rlocks")
	awaitCalm(t, target.ID(), 0)
	wantVerdict(t, tb.Run(t, "core", "--no-lines", tb.KernelCore(t, target)).OK(t), verdicts["rlocks"])
}

var verdicts = map[string]string{
	"rlocks":       `Deadlock: ` + eitherOrder(`RLock first, held by LWP \d+`, `RLock second, held by LWP \d+`),
	"locks":        `Likely deadlock: ` + eitherOrder(`Lock first, probably held by LWP \d+`, `Lock second, probably held by LWP \d+`),
	"twice":        `Likely deadlock: LWP \d+ waits for Lock first, probably held by LWP \d+`,
	"at_exit":      `Deadlock: ` + eitherOrder(`the exit of LWP \d+`, `RLock first, held by LWP \d+`),
	"forked_lock":  `Likely deadlock: LWP \d+ waits for Lock first, probably held by a thread that a fork left behind`,
	"forked_rlock": `Deadlock: LWP \d+ waits for RLock first, held by a thread that has exited or that a fork left behind`,
}

// eitherOrder is tb.Cycle for threads whose ids are not known.
func eitherOrder(one, other string) string {
	return fmt.Sprintf(`LWP \d+ waits for (%[1]s, which waits for %[2]s|%[2]s, which waits for %[1]s)`, one, other)
}

func wantVerdict(t *testing.T, text, want string) {
	t.Helper()
	got := regexp.MustCompile(`(?m)^(Likely d|D)eadlock: .*`).FindAllString(text, -1)
	if len(got) != 1 || !regexp.MustCompile("^"+want+"$").MatchString(got[0]) {
		t.Errorf("the verdicts are %q, want %q", got, want)
	}
}

// startDeadlock returns the id of the process that deadlocks.
func startDeadlock(t *testing.T, python, how string) string {
	t.Helper()
	return tb.Launch(t, exec.Command(python, tb.Fixture("python/deadlocks.py"), how)).Expect("ready")
}

func TestDeadlocksGetTheirVerdicts(t *testing.T) {
	tb.EachPython(t, func(t *testing.T, python string) {
		for how, want := range verdicts {
			pid := startDeadlock(t, python, how)
			awaitCalm(t, pid, 0)
			wantVerdict(t, tb.Run(t, "--no-lines", pid).Stdout, want)
		}
	})
}

func TestALockThatWasReleasedInsideItsWithStatementHasNoHolder(t *testing.T) {
	tb.EachPython(t, func(t *testing.T, python string) {
		pid := startDeadlock(t, python, "lent")
		awaitCalm(t, pid, 0)
		if text := tb.Run(t, "--no-lines", pid).OK(t); !strings.Contains(text, "waits for Lock first\n") || strings.Contains(text, "eadlock:") {
			t.Error(text)
		}
	})
}

func TestTheGILInACycleWithAMutexIsADeadlock(t *testing.T) {
	tb.EachPython(t, func(t *testing.T, python string) {
		if strings.HasSuffix(t.Name(), "t") {
			return // It has no GIL.
		}
		pid := startDeadlock(t, python, "gil")
		var threads []*stack.Thread
		tb.Eventually(t, "the main thread waits for the mutex, and the other no longer sleeps", func() bool {
			threads = tb.Dump(t, "--native", "--no-lines", "--stop", "none", pid).Threads
			return threads[0].Wait != nil && threads[0].Wait.Kind == stack.WaitMutex && len(threads[0].Wait.Holders) == 1 &&
				threads[1].Wait != nil && threads[1].Wait.Kind == stack.WaitCondition
		})
		text := tb.Run(t, "--no-lines", pid).Stdout
		wantVerdict(t, text, `Deadlock: `+tb.Cycle(threads[0].TID, `mutex at 0x\w+, held by`, threads[1].TID, "the GIL, held by"))
		if strings.Count(text, "it holds the GIL") != 1 {
			t.Errorf("want one holder in:\n%s", text)
		}
		if p := tb.Dump(t, "--no-lines", pid); strconv.Itoa(p.Threads[0].TID) != pid || !p.Threads[0].HoldsGIL {
			t.Error("the main thread does not hold the GIL")
		}
	})
}
