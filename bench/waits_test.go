package bench_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	tb "gostack/internal/testbed"
)

// BenchmarkNoFalseVerdict fails at the first verdict on a healthy program.
func BenchmarkNoFalseVerdict(b *testing.B) {
	const dumps = 5000
	each := (dumps + len(tb.Contended) - 1) / len(tb.Contended)
	for _, name := range tb.Contended {
		b.Run(name, func(b *testing.B) {
			target := tb.StartContended(b, name)
			holders := 0
			for round := range each {
				s := tb.Snapshot(b, "--no-lines", "--tree", "--stop", []string{"each", "each", "all", "none"}[round%4], target.ID())
				tb.WantNoVerdict(b, s)
				holders += tb.CountHolders(s)
			}
			if holders == 0 {
				b.Fatal("no wait had a holder")
			}
			b.ReportMetric(float64(each), "dumps")
			b.ReportMetric(float64(holders), "holders")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// gostackCPU runs gostack, and returns the processor time that it used.
func gostackCPU(b *testing.B, args ...string) time.Duration {
	b.Helper()
	cmd := exec.Command(tb.Gostack(b), args...)
	tb.Check(b, cmd.Run())
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

// BenchmarkWaiters compares a dump of threads that wait for one file with a
// dump of as many that sleep.
func BenchmarkWaiters(b *testing.B) {
	for _, threads := range []string{"1000", "4000"} {
		b.Run(threads, func(b *testing.B) {
			program := tb.Compile(b, "gcc", "waiters.c", "-O2")
			targets := map[string]*tb.Program{}
			for name, mode := range map[string]string{"sleep": "sleep", "pipe": "pipe", "flock": filepath.Join(tb.TempDir(b), "lock")} {
				// Each waiter for the lock has a descriptor of its own.
				targets[name] = tb.StartAsleep(b, "sh", "-c", `ulimit -n "$(ulimit -Hn)"; exec "$@"`, "sh", program, threads, mode)
			}
			times := map[string][]time.Duration{}
			for range 7 {
				for name, target := range targets {
					tb.AwaitAsleep(b, target.PID, 0)
					times[name] = append(times[name], gostackCPU(b, "--no-lines", target.ID()))
				}
			}
			sleepers := median(times["sleep"])
			b.ReportMetric(float64(sleepers.Milliseconds()), "sleep-cpu-ms")
			for _, name := range []string{"pipe", "flock"} {
				b.ReportMetric(float64(median(times[name]))/float64(sleepers), name+"-x-sleep")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkProfileOfWaits profiles two processes that keep waiting on pipes and
// a lock, before and after other processes open many descriptors.
func BenchmarkProfileOfWaits(b *testing.B) {
	const bystanders, descriptors = 20, 1000
	target := tb.StartContended(b, "converse")
	profile := func(options ...string) float64 {
		args := append([]string{"profile", "--no-lines", "--tree", "--duration", "5", "-o", os.DevNull, target.ID()}, options...)
		return gostackCPU(b, args...).Seconds()
	}
	quiet := profile("--sample", "thread")
	null, err := os.Open(os.DevNull)
	tb.Check(b, err)
	defer null.Close()
	for range bystanders {
		cmd := exec.Command(tb.Tool(b, "sleep"), "3600")
		for range descriptors {
			cmd.ExtraFiles = append(cmd.ExtraFiles, null)
		}
		tb.Launch(b, cmd)
	}
	crowded := profile("--sample", "thread")
	b.ReportMetric(1000*quiet, "cpu-ms")
	b.ReportMetric(crowded/quiet, "x-with-"+strconv.Itoa(bystanders*descriptors)+"-more-descriptors")
	b.ReportMetric(0, "ns/op")
}
