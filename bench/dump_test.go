package bench_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	tb "gostack/internal/testbed"
)

func crowd(b *testing.B, args ...string) *tb.Program {
	b.Helper()
	target := tb.Start(b, tb.Compile(b, "gcc", "crowd.c", "-O2", "-g"), args...)
	tb.AwaitAsleep(b, target.PID, len(args)-2)
	return target
}

func BenchmarkDump(b *testing.B) {
	for _, row := range []struct {
		name  string
		start func(*testing.B) *tb.Program
	}{
		{"threads", func(b *testing.B) *tb.Program { return crowd(b, "1000", "30") }},
		{"mariadbd", func(b *testing.B) *tb.Program { return tb.MariaDB(b, 200) }},
		{"node", func(b *testing.B) *tb.Program { return tb.Node(b) }},
		{"redis", func(b *testing.B) *tb.Program { server, _ := tb.Redis(b); return server }},
		{"tiny", func(b *testing.B) *tb.Program { return tb.StartAsleep(b, tb.Compile(b, "gcc", "chain.c", "-O2", "-g")) }},
	} {
		b.Run(row.name+"/no-lines", func(b *testing.B) {
			target := row.start(b)
			ours, peer := command(tb.Gostack(b), "--no-lines", target.ID()), command(tb.Tool(b, "eu-stack"), "-p", target.ID())
			if row.name == "threads" {
				floor := command(tb.Compile(b, "gcc", "floor.c", "-O2"), target.ID())
				inTurn(b, target, ours, peer, floor)
				b.ReportMetric(floor.milliseconds(), "floor-ms")
				b.ReportMetric(ours.milliseconds()/floor.milliseconds(), "floors")
			} else {
				inTurn(b, target, ours, peer)
			}
			compare(b, ours, peer, "eu-stack")
		})
		b.Run(row.name+"/default", func(b *testing.B) {
			target := row.start(b)
			ours, peer := command(tb.Gostack(b), target.ID()), command(tb.Tool(b, "eu-stack"), "-s", "-i", "-p", target.ID())
			if row.name == "mariadbd" {
				gdb := command(tb.Tool(b, "gdb"), "-batch", "-nx", "-p", target.ID(), "-ex", "thread apply all bt")
				inTurn(b, target, ours, peer, gdb)
				compare(b, ours, gdb, "gdb")
			} else {
				inTurn(b, target, ours, peer)
			}
			compare(b, ours, peer, "eu-stack")
		})
	}
}

func BenchmarkTenTimesTheThreads(b *testing.B) {
	few, many := crowd(b, "1000", "30"), crowd(b, "10000", "30")
	small, large := command(tb.Gostack(b), few.ID()), command(tb.Gostack(b), many.ID())
	inTurn(b, few, small, large)
	b.ReportMetric(large.milliseconds(), "gostack-ms")
	b.ReportMetric(large.peakMB, "gostack-MB")
	b.ReportMetric(large.milliseconds()/small.milliseconds(), "x-1000-threads")
}

// BenchmarkStall measures from inside how long a busy thread, with a core to
// itself, stands still during a dump.
func BenchmarkStall(b *testing.B) {
	if runtime.NumCPU() < 2 {
		tb.Unsupported(b, "two cores")
	}
	target := crowd(b, "200", "30", "busy")
	var own, others unix.CPUSet
	own.Set(1)
	others.Set(0)
	for _, thread := range tb.Dump(b, target.ID()).Threads {
		tb.Check(b, unix.SchedSetaffinity(thread.TID, map[bool]*unix.CPUSet{true: &own, false: &others}[thread.Name == "busy"]))
	}
	longest := func() (microseconds float64) {
		var rounds int
		target.Send("")
		_, err := fmt.Sscan(target.Expect("rounds"), &rounds, &microseconds)
		tb.Check(b, err)
		return microseconds / 1000
	}
	// The machine stalls the thread by itself too, so each run is watched for the same time.
	const window = 250 * time.Millisecond
	stalls := map[string][]float64{}
	for range 31 {
		for name, args := range map[string][]string{"gostack": {tb.Gostack(b), target.ID()}, "eu-stack": {tb.Tool(b, "eu-stack"), "-p", target.ID()}, "nothing": {"true"}} {
			longest()
			start := time.Now()
			command(append([]string{tb.Tool(b, "taskset"), "-c", "0"}, args...)...).run(b)
			time.Sleep(window - time.Since(start))
			stalls[name] = append(stalls[name], longest())
		}
	}
	for name, values := range stalls {
		b.ReportMetric(median(values), name+"-µs")
	}
	b.ReportMetric(median(stalls["eu-stack"])/median(stalls["gostack"]), "x-eu-stack")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkStretch measures how late a timeout is when its call has raced with
// a stop. The profiler makes the stops, since it can make thousands.
func BenchmarkStretch(b *testing.B) {
	target := tb.Start(b, tb.Compile(b, "gcc", "stretch.c", "-O2"))
	tb.Run(b, "profile", "--engine", "ptrace", "--rate", "1000", "--duration", "20", "-o", "/dev/null", target.ID()).OK(b)
	tb.Check(b, unix.Kill(target.PID, unix.SIGTERM))
	late := map[string][]float64{}
	for line := target.Next(); line != "done"; line = target.Next() {
		var kind string
		var microseconds float64
		_, _ = fmt.Sscan(line, &kind, &microseconds)
		late[kind] = append(late[kind], microseconds)
	}
	if len(late["raced"]) == 0 || len(late["failed"]) > 0 {
		b.Fatalf("%d calls raced with a stop, and %d failed", len(late["raced"]), len(late["failed"]))
	}
	for kind, values := range late {
		b.ReportMetric(float64(len(values)), kind+"-calls")
		b.ReportMetric(median(values), kind+"-median-µs")
		b.ReportMetric(slices.Max(values), kind+"-worst-µs")
	}
	b.ReportMetric(0, "ns/op")
}

func BenchmarkGoroutines(b *testing.B) {
	dlv := filepath.Join(tb.TempDir(b), "dlv")
	version := tb.Output(b, "go", "list", "-m", "-f", "{{.Version}}", "github.com/go-delve/delve")
	install := exec.Command("go", "install", "github.com/go-delve/delve/cmd/dlv@"+version[:len(version)-1])
	install.Env = append(install.Environ(), "GOBIN="+filepath.Dir(dlv))
	tb.Finish(b, install).OK(b)
	// In parked they wait on one channel, and in throng on channels, timers and a lock.
	for _, fixture := range []string{"parked", "throng"} {
		b.Run(fixture, func(b *testing.B) {
			target := tb.StartAsleep(b, tb.GoBuild{}.Build(b, fixture), strconv.Itoa(100000))
			ours, peer := command(tb.Gostack(b), target.ID()), command(dlv, "attach", "--allow-non-terminal-interactive", target.ID())
			peer.input = "goroutines -t\nexit\nn\n"
			inTurn(b, target, ours)
			peer.run(b) // once, since it takes most of a minute
			compare(b, ours, peer, "dlv")
			b.ReportMetric(peer.peakMB, "dlv-MB")
		})
	}
}
