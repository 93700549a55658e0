package bench_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gostack/internal/procfs"
	tb "gostack/internal/testbed"
)

// BenchmarkTenTimesTheProcesses compares the processor time of --tree on two
// shells, whose children are pipelines.
func BenchmarkTenTimesTheProcesses(b *testing.B) {
	few, many := tb.Pipelines(b, 15, "true"), tb.Pipelines(b, 150, "true")
	var fewTimes, manyTimes []time.Duration
	for range 7 {
		fewTimes = append(fewTimes, gostackCPU(b, "--tree", few.ID()))
		manyTimes = append(manyTimes, gostackCPU(b, "--tree", many.ID()))
	}
	b.ReportMetric(float64(median(manyTimes).Milliseconds()), "300-cpu-ms")
	b.ReportMetric(float64(median(manyTimes))/float64(median(fewTimes)), "x-30")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkStreamedProfileMemory reports the profiler's peak memory early and
// late in a long profile that it writes as it goes.
func BenchmarkStreamedProfileMemory(b *testing.B) {
	b.Run("go-program", func(b *testing.B) {
		sources := filepath.Join(strings.TrimSpace(tb.Output(b, "go", "env", "GOROOT")), "src", "runtime")
		reportPeaks(b, tb.Start(b, tb.GoBuild{}.Build(b, "formatter"), sources).ID())
	})
	b.Run("build", func(b *testing.B) {
		// Each turn compiles, assembles and links a program with a path of its own, and runs it.
		const build = `cd "$0"; for i in $(seq 100000); do g++ -O1 -g -pthread -DTURN=$i "$1" -o bank$i && timeout 0.2 ./bank$i >/dev/null; rm bank$i; done`
		tb.Tool(b, "g++")
		reportPeaks(b, "--tree", tb.Launch(b, exec.Command("sh", "-c", build, tb.TempDir(b), tb.Fixture("bank.cc"))).ID())
	})
}

func reportPeaks(b *testing.B, args ...string) {
	b.Helper()
	profiler := tb.Launch(b, exec.Command(tb.Gostack(b), append([]string{"profile", "-f", "json", "-o", os.DevNull}, args...)...))
	start := time.Now()
	for _, at := range []time.Duration{30 * time.Second, 210 * time.Second} {
		time.Sleep(time.Until(start.Add(at)))
		peakKB := procfs.Fields(procfs.Root.Text(procfs.Path(profiler.PID, "status"))).Number("VmHWM")
		b.ReportMetric(float64(peakKB)/1024, fmt.Sprintf("MB-at-%.0fs", at.Seconds()))
	}
	tb.Check(b, profiler.Cmd.Process.Signal(os.Interrupt))
	tb.Check(b, profiler.Cmd.Wait())
	b.ReportMetric(0, "ns/op")
}
