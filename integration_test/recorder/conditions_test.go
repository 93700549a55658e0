package recorder_test

import (
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

func TestLimitGivesOneFileWhileItIsPassed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		condition, line string
		start           func(*testing.T) *tb.Program
		least, most     uint64
	}{
		// The share is one that a thread gets even on a loaded machine.
		{"cpu=2", "spin 300", startNative, 2, 110},
		{"rss=40M", "grow 64", startNative, 40 << 20, 70 << 20},
		{"threads=10", "threads 12", startNative, 10, 13},
		{"goroutines=500", "goroutines 600", startGo, 500, 640},
	} {
		t.Run(c.condition, func(t *testing.T) {
			t.Parallel()
			target := c.start(t)
			f := record(t, target, "--when", c.condition)
			do(target, c.line)
			i := f.onlyFile(c.condition).Incident
			if i.Condition != c.condition || i.Subject.PID != target.PID || i.Value < c.least || i.Value > c.most || i.Dump == nil {
				t.Fatalf("want a value from %d to %d for process %d, and a dump; got %+v", c.least, c.most, target.PID, i)
			}
		})
	}
}

func TestDeadlockIsSavedOnceWithItsVerdict(t *testing.T) {
	t.Parallel()
	target := startNative(t)
	f := record(t, target, "--when", "deadlock")
	do(target, "deadlock")
	r := f.onlyFile(": deadlock: ")
	if r.Incident.Cause != stack.CauseDeadlock || len(r.Incident.Dump.Deadlocks) != 1 {
		t.Fatalf("want one deadlock; got %+v", r.Incident)
	}
	tb.WantText(t, r.Incident.Reason, "mutex stock", "mutex orders")
	tb.WantText(t, tb.Run(t, "report", r.path).OK(t), "\nDeadlock: ")
}

func TestBadConditionsAndFlagsAreUsageErrors(t *testing.T) {
	t.Parallel()
	for want, args := range map[string][]string{
		`"slow" is no condition; want stall=`: {"--when", "slow=1s"},
		"as in stall=200ms":                   {"--when", "stall"},
		"as in rss=512M":                      {"--when", "rss=lots"},
		"as in cpu=90":                        {"--when", "cpu=-1"},
		"deadlock takes no value":             {"--when", "deadlock=1"},
		"shorter than 4 ticks":                {"--when", "stall=10ms"},
		"drop --mode cpu":                     {"--when", "stall=1s", "--mode", "cpu"},
		"--goroutines none leaves out":        {"--when", "goroutines=5", "--goroutines", "none"},
		"a duration above 0":                  {"--keep", "0"},
		"give --keep or --when":               {"--max-files", "3"},
		"needs a file of its own":             {"--keep", "1", "-f", "html"},
	} {
		result := tb.Run(t, append(append([]string{"profile"}, args...), "--", "true")...)
		if result.Code != 2 {
			t.Errorf("%q gave exit code %d", args, result.Code)
		}
		tb.WantText(t, result.Stderr, want)
	}
}
