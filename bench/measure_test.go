package bench_test

import (
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	tb "gostack/internal/testbed"
)

// A runner is a command with what its runs have cost.
type runner struct {
	args  []string
	input string
	times []time.Duration
	// peakMB is the most memory that any run had resident.
	peakMB float64
}

func command(args ...string) *runner { return &runner{args: args} }

// run discards the output, but fails on an error, which could be quick.
func (r *runner) run(b *testing.B) {
	b.Helper()
	cmd := exec.Command(r.args[0], r.args[1:]...)
	if r.input != "" {
		cmd.Stdin = strings.NewReader(r.input)
	}
	start := time.Now()
	err := cmd.Run()
	r.times = append(r.times, time.Since(start))
	if err != nil {
		b.Fatalf("%s: %v", cmd, err)
	}
	usage, _ := cmd.ProcessState.SysUsage().(*syscall.Rusage)
	r.peakMB = max(r.peakMB, float64(usage.Maxrss)/1024)
}

func median[T time.Duration | float64](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

func (r *runner) milliseconds() float64 { return float64(median(r.times)) / float64(time.Millisecond) }

// inTurn runs commands one after another, round after round: at least three
// rounds, and more while they are quick.
func inTurn(b *testing.B, target *tb.Program, runners ...*runner) {
	b.Helper()
	for round, start := 0, time.Now(); round < 3 || round < 41 && time.Since(start) < 5*time.Second; round++ {
		for _, r := range runners {
			tb.AwaitAsleep(b, target.PID, 0)
			r.run(b)
		}
	}
	b.ReportMetric(0, "ns/op")
}

// compare reports our time, the peer's, and how many times faster we are.
func compare(b *testing.B, ours, peer *runner, peerName string) {
	b.Helper()
	b.ReportMetric(ours.milliseconds(), "gostack-ms")
	b.ReportMetric(ours.peakMB, "gostack-MB")
	b.ReportMetric(peer.milliseconds(), peerName+"-ms")
	b.ReportMetric(peer.milliseconds()/ours.milliseconds(), "x-"+peerName)
}
