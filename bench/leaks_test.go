package bench_test

import (
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	tb "gostack/internal/testbed"
)

// BenchmarkNoFalseLeak fails at the first verdict on a healthy Go program.
func BenchmarkNoFalseLeak(b *testing.B) {
	const dumps = 1000
	for name, start := range map[string]func(*testing.B) *tb.Program{
		"etcd":     func(b *testing.B) *tb.Program { return tb.BusyEtcd(b) },
		"restless": func(b *testing.B) *tb.Program { return tb.Start(b, tb.Restless(b, tb.CurrentGo)) },
	} {
		b.Run(name, func(b *testing.B) {
			unsettled := tb.WantNoLeaks(b, start(b), dumps)
			b.ReportMetric(dumps, "dumps")
			b.ReportMetric(float64(unsettled), "more-with-no-instant")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkLeakSearch reports the pause for each GB that may hold pointers, and
// the memory that gostack takes beyond a copy of that.
func BenchmarkLeakSearch(b *testing.B) {
	const gigabyte, megabyte = 1e9, 1e6
	program := tb.GoBuild{Args: []string{"-ldflags=-s -w"}}.Build(b, "hoard")
	for mode, number := range map[string]int{"trees": 1024, "list": 1024, "crowd": 100000} {
		b.Run(mode+"-"+strconv.Itoa(number), func(b *testing.B) {
			target := tb.StartAsleep(b, program, mode, strconv.Itoa(number))
			var pauses, times []time.Duration
			var copied, peak float64
			for range 3 {
				cmd := exec.Command(tb.Gostack(b), "--leaks", "--deadline", "0", "--format", "json", target.ID())
				start := time.Now()
				p := tb.Parse(b, tb.Finish(b, cmd).OK(b)).Processes[0]
				times = append(times, time.Since(start))
				if p.LeakSearch == nil || len(p.Leaks) == 0 {
					b.Fatalf("the leak was not found: %s", strings.Join(p.Notes, "; "))
				}
				pauses = append(pauses, time.Duration(p.LeakSearch.PauseUS)*time.Microsecond)
				copied = float64(p.LeakSearch.CopiedBytes)
				usage, _ := cmd.ProcessState.SysUsage().(*syscall.Rusage)
				peak = max(peak, float64(usage.Maxrss)*1024)
			}
			b.ReportMetric(copied/megabyte, "copied-MB")
			b.ReportMetric(median(pauses).Seconds(), "pause-s")
			b.ReportMetric(median(pauses).Seconds()/(copied/gigabyte), "pause-s/GB")
			b.ReportMetric((peak-copied)/megabyte, "MB-beyond-copy")
			b.ReportMetric(median(times).Seconds(), "total-s")
			b.ReportMetric(0, "ns/op")
		})
	}
}
