package event

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	tb "gostack/internal/testbed"
)

// perf prints the attribute that it is about to open, even where the machine
// then refuses it. It leaves out the fields that are 0.
func TestCountersAreEncodedAsPerfDoes(t *testing.T) {
	perf := tb.Perf(t)
	names := []string{
		"cycles", "instructions", "cache-misses", "branch-misses", "stalled-cycles-backend", "ref-cycles",
		"L1-dcache-load-misses", "LLC-stores", "dTLB-prefetch-misses", "iTLB-loads", "branch-load-misses", "node-loads", "major-faults",
	}
	for _, name := range names {
		ours, err := Parse(name, 12345)
		tb.Check(t, err)
		// The exit code says only whether this machine has the counter.
		printed, _ := exec.Command(perf, "record", "-vv", "-B", "-N", "--no-bpf-event", "--synth=no", "-e", name, "-c", "12345", "-o", os.DevNull, "true").CombinedOutput()
		attr := regexp.MustCompile(`(?s)perf_event_attr:.*?\n---`).Find(printed)
		if attr == nil {
			t.Fatalf("perf printed no attribute for %s:\n%s", name, printed)
		}
		field := func(pattern string) uint64 {
			match := regexp.MustCompile(`\n  ` + pattern + ` +(\w+)`).FindSubmatch(attr)
			if match == nil {
				return 0
			}
			value, err := strconv.ParseUint(string(match[1]), 0, 64)
			tb.Check(t, err)
			return value
		}
		sameEvent := uint64(ours.attr.Type) == field("type") && ours.attr.Config == field("config")
		sameGuest := !ours.isHardware() || (ours.attr.Bits&unix.PerfBitExcludeGuest != 0) == (field("exclude_guest") == 1)
		if !sameEvent || !sameGuest || ours.attr.Sample != field(`\{ sample_period, sample_freq \}`) {
			t.Errorf("%s is %+v, and perf has\n%s", name, ours.attr, attr)
		}
	}
}
