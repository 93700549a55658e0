package bench_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"gostack/internal/procfs"
	tb "gostack/internal/testbed"
)

// These compare the perf engine with "perf record --call-graph dwarf". With
// -short they only show that they work.

func startBusy(b *testing.B, threads int) *tb.Program {
	tb.Gostack(b)
	return tb.Start(b, tb.Compile(b, "gcc", "loads.c", "-O2", "-g"), "busy", strconv.Itoa(threads))
}

// peerRecord leaves out perf's cache of files and its listing of BPF programs, which only cost it time.
func peerRecord(b *testing.B, target *tb.Program, rate, output string) []string {
	return []string{tb.Tool(b, "perf"), "record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock", "-F", rate, "--call-graph", "dwarf", "-p", target.ID(), "-o", output}
}

func shortened(length time.Duration) time.Duration {
	if testing.Short() {
		return length / 10
	}
	return length
}

func inSeconds(length time.Duration) string {
	return strconv.FormatFloat(length.Seconds(), 'f', -1, 64)
}

func cpuSeconds(b *testing.B, pid int) float64 {
	stat, err := procfs.Root.Stat(procfs.Path(pid, "stat"))
	tb.Check(b, err)
	return float64(stat.UserTime+stat.SystemTime) * procfs.TickMS / 1000
}

// BenchmarkEngineBusyMachine samples 32 busy threads at 99 Hz. The samples that
// are due follow from the CPU time that the kernel accounts to them.
func BenchmarkEngineBusyMachine(b *testing.B) {
	target := startBusy(b, 32)
	length := shortened(30 * time.Second)
	data := filepath.Join(tb.TempDir(b), "perf.data")
	ours := func(mode string) (all, minor float64) {
		folded := tb.Run(b, "profile", "--engine", "perf", "--mode", mode, "--thread", "worker", "--duration", inSeconds(length), "-f", "folded", target.ID()).OK(b)
		return sumFolded(b, folded, ";minor;")
	}
	for b.Loop() {
		before := cpuSeconds(b, target.PID)
		start := time.Now()
		all, minor := ours("cpu")
		due := 99 * length.Seconds() * (cpuSeconds(b, target.PID) - before) / time.Since(start).Seconds()
		b.ReportMetric(100*all/due, "%taken")
		b.ReportMetric(100*minor/all, "%share")

		all, minor = ours("wall")
		b.ReportMetric(100*all/(32*99*length.Seconds()), "%taken-wall")
		b.ReportMetric(100*minor/all, "%share-wall")

		record := append(peerRecord(b, target, "99", data), "--", "sleep", inSeconds(length))
		tb.Output(b, record[0], record[1:]...)
		leaves := tb.Output(b, record[0], "script", "-G", "-F", "ip,sym", "-i", data)
		all = float64(strings.Count(leaves, "\n"))
		b.ReportMetric(100*all/due, "%taken-perf")
		b.ReportMetric(100*float64(strings.Count(leaves, " minor\n"))/all, "%share-perf")
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkEngineOverhead keeps every CPU busy, so that all of a profiler's own
// work slows the target. A machine's speed drifts, so each spell with a profiler
// is set against one without, and the median counts.
func BenchmarkEngineOverhead(b *testing.B) {
	for _, rate := range []string{"99", "999"} {
		b.Run(rate+"Hz", func(b *testing.B) {
			target := startBusy(b, runtime.NumCPU())
			dir := tb.TempDir(b)
			ours := []string{tb.Gostack(b), "profile", "--engine", "perf", "--rate", rate, "-o", filepath.Join(dir, "p.jsonl"), target.ID()}
			profilers := map[string][]string{
				"%slowdown-wall": ours, "%slowdown-cpu": append(ours[:len(ours):len(ours)], "--mode", "cpu"),
				"%slowdown-perf": peerRecord(b, target, rate, filepath.Join(dir, "perf.data")),
			}
			for b.Loop() {
				shares := map[string][]float64{}
				for end := time.Now().Add(shortened(90 * time.Second)); time.Now().Before(end); {
					for unit, args := range profilers {
						shares[unit] = append(shares[unit], slowdownUnder(b, target, args))
					}
				}
				for unit, all := range shares {
					b.ReportMetric(100*median(all), unit)
				}
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func slowdownUnder(b *testing.B, target *tb.Program, args []string) float64 {
	const spell = 500 * time.Millisecond
	before := spinRate(b, target, spell/2)
	profiler := tb.Launch(b, exec.Command(args[0], args[1:]...))
	time.Sleep(spell) // until it has started
	during := spinRate(b, target, spell)
	tb.Check(b, profiler.Cmd.Process.Signal(os.Interrupt))
	// perf ends by that signal.
	if err := profiler.Cmd.Wait(); err != nil && profiler.Cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGINT { //nolint:errcheck // Linux has no other status.
		b.Fatalf("%s: %v", profiler.Cmd, err)
	}
	return 1 - 2*during/(before+spinRate(b, target, spell/2))
}

// BenchmarkEngineToFlameGraph times 2 seconds at 999 Hz, from the start to our
// HTML page and to the output of "perf script", which is not yet a flame graph.
// x-perf counts those seconds too, and x-perf-beyond only what comes on top.
func BenchmarkEngineToFlameGraph(b *testing.B) {
	b.Run("small", func(b *testing.B) { timeToFlameGraph(b, startBusy(b, 1)) })
	// This is a large program with DWARF, of which both show only the native frames.
	b.Run("python", func(b *testing.B) {
		timeToFlameGraph(b, tb.Start(b, tb.Python(b, "3.13"), tb.Fixture("python/busy.py"), "0"))
	})
}

func timeToFlameGraph(b *testing.B, target *tb.Program) {
	length := shortened(2 * time.Second)
	dir := tb.TempDir(b)
	data := filepath.Join(dir, "perf.data")
	saved := filepath.Join(dir, "p.jsonl")
	profile := func(output string) *runner {
		return command(tb.Gostack(b), "profile", "--engine", "perf", "--mode", "cpu", "--rate", "999", "--duration", inSeconds(length), "-o", output, target.ID())
	}
	ours := profile(filepath.Join(dir, "p.html"))
	record := command(append(peerRecord(b, target, "999", data), "--", "sleep", inSeconds(length))...)
	script := command(tb.Tool(b, "perf"), "script", "-i", data)
	size := func(path string) float64 {
		info, err := os.Stat(path)
		tb.Check(b, err)
		return float64(info.Size())
	}
	for b.Loop() {
		for range 3 {
			ours.run(b)
			record.run(b)
			script.run(b)
		}
		profile(saved).run(b)
	}
	theirs := record.milliseconds() + script.milliseconds()
	sampling := float64(length.Milliseconds())
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours.milliseconds(), "gostack-ms")
	b.ReportMetric(theirs, "perf-ms")
	b.ReportMetric(theirs/ours.milliseconds(), "x-perf")
	b.ReportMetric((theirs-sampling)/(ours.milliseconds()-sampling), "x-perf-beyond")
	b.ReportMetric(size(data)/size(saved), "x-smaller-jsonl")
	b.ReportMetric(size(data)/size(filepath.Join(dir, "p.html")), "x-smaller-html")
}
