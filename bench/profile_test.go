package bench_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"gostack/internal/procfs"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

// spinRate returns how many rounds a second crowd's busy thread makes over some time.
func spinRate(b *testing.B, crowd *tb.Program, length time.Duration) float64 {
	rounds := func() (n float64) {
		crowd.Send("")
		_, err := fmt.Sscan(crowd.Expect("rounds"), &n)
		tb.Check(b, err)
		return n
	}
	before, start := rounds(), time.Now()
	time.Sleep(length)
	return (rounds() - before) / time.Since(start).Seconds()
}

// slowdown returns how much a profiler slows crowd's busy thread. A machine's
// speed drifts by more than that within seconds, so the profiler is suspended
// and resumed at short intervals, and this is the median of the pairs.
func slowdown(b *testing.B, crowd, profiler *tb.Program, pairs int) float64 {
	const spell = 200 * time.Millisecond
	rateAfter := func(signal syscall.Signal) float64 {
		tb.Check(b, profiler.Cmd.Process.Signal(signal))
		time.Sleep(spell / 10)
		return spinRate(b, crowd, spell)
	}
	time.Sleep(time.Second) // until it has started
	var shares []float64
	for range pairs {
		alone := rateAfter(syscall.SIGTSTP)
		shares = append(shares, 1-rateAfter(syscall.SIGCONT)/alone)
	}
	tb.Check(b, profiler.Cmd.Process.Signal(os.Interrupt))
	tb.Check(b, profiler.Cmd.Wait())
	slices.Sort(shares)
	return shares[pairs/2]
}

// BenchmarkProfileOverhead samples one busy thread among 200 at 99 Hz. It
// needs an idle CPU beside that thread's.
func BenchmarkProfileOverhead(b *testing.B) {
	for _, mode := range []string{"wall", "cpu"} {
		b.Run(mode, func(b *testing.B) {
			gostack := tb.Gostack(b)
			crowd := tb.Start(b, tb.Compile(b, "gcc", "crowd.c", "-O2", "-g"), "198", "30", "busy")
			tb.AwaitAsleep(b, crowd.PID, 1)
			args := []string{"profile", "--engine", "ptrace", "--mode", mode, "-f", "json", crowd.ID()}
			for b.Loop() {
				b.ReportMetric(100*slowdown(b, crowd, tb.Launch(b, exec.Command(gostack, args...)), 50), "%slowdown")
				cmd := exec.Command(gostack, append(args, "--duration", "8")...)
				text := tb.Finish(b, cmd).OK(b)
				var last stack.Record
				tb.Check(b, json.Unmarshal([]byte(text[strings.LastIndex(text, `{"end"`):]), &last))
				end, cpu := last.End, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
				b.ReportMetric(100*float64(end.PauseUS)/float64(end.DurationUS), "%paused")
				b.ReportMetric(100*float64(end.Taken)/float64(end.Wanted), "%ticks")
				b.ReportMetric(100*float64(cpu.Microseconds())/float64(end.DurationUS), "%core")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkProfileMemory reads the peak memory after 9 and 30 seconds, at 20
// times the usual rate.
func BenchmarkProfileMemory(b *testing.B) {
	crowd := tb.Start(b, tb.Compile(b, "gcc", "crowd.c", "-O2", "-g"), "198", "30", "busy")
	for b.Loop() {
		profiler := tb.Launch(b, exec.Command(tb.Gostack(b), "profile", "--engine", "ptrace", "--rate", "1980", "-o", filepath.Join(tb.TempDir(b), "p.html"), crowd.ID()))
		for _, at := range []struct {
			wait time.Duration
			unit string
		}{{9 * time.Second, "MiB-early"}, {21 * time.Second, "MiB-late"}} {
			time.Sleep(at.wait)
			b.ReportMetric(float64(procfs.Fields(procfs.Root.Text(procfs.Path(profiler.PID, "status"))).Number("VmHWM"))/1024, at.unit)
		}
		tb.Check(b, profiler.Cmd.Process.Signal(os.Interrupt))
		tb.Check(b, profiler.Cmd.Wait())
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkProfileShares reports the share of a function that truly has 25%,
// when it alternates with another every few microseconds.
func BenchmarkProfileShares(b *testing.B) {
	for _, c := range [][2]string{{"compute", "20"}, {"syscalls", "1000"}, {"syscalls", "20"}, {"syscalls", "4"}} {
		b.Run(c[0]+"-"+c[1]+"us", func(b *testing.B) {
			split := tb.Start(b, tb.Compile(b, "gcc", "split.c", "-O2", "-g"), c[0], c[1])
			reportShare(b, split, "cpu", "400", ";minor")
		})
	}
	// At this rate ptrace misses ticks, most of them after a deep stack.
	b.Run("deep-1000us", func(b *testing.B) {
		split := tb.Start(b, tb.Compile(b, "gcc", "split.c", "-O2", "-g"), "deep", "1000")
		reportShare(b, split, "cpu", "10000", ";descend")
	})
}

// BenchmarkProfileBursts reports how often a thread that runs in short bursts
// is seen in one, beside the kernel's account of its CPU time.
func BenchmarkProfileBursts(b *testing.B) {
	for _, c := range [][2]string{{"100", "200"}, {"1000", "3000"}} {
		b.Run(c[0]+"us", func(b *testing.B) {
			path, _ := tb.Compile(b, "gcc", "bursts.c", "-O2", "-g"), tb.Gostack(b)
			bursts, start := tb.Start(b, path, c[0], c[1]), time.Now()
			reportShare(b, bursts, "wall", "400", ";burst;")
			times := procfs.ParseSchedstat([]byte(procfs.Root.Text(procfs.Path(bursts.PID, "schedstat"))))
			b.ReportMetric(100*float64(times.RunNS)/float64(time.Since(start)), "%cpu")
		})
	}
}

// reportShare has a figure for each engine.
func reportShare(b *testing.B, p *tb.Program, mode, rate, frame string) {
	for b.Loop() {
		for _, engine := range []string{"ptrace", "perf"} {
			folded := tb.Run(b, "profile", "--engine", engine, "--mode", mode, "--rate", rate, "--duration", "5", "-f", "folded", p.ID()).OK(b)
			all, part := sumFolded(b, folded, frame)
			b.ReportMetric(100*part/all, "%share-"+engine)
		}
	}
	b.ReportMetric(0, "ns/op")
}

// sumFolded adds up all the stacks, and those that have a frame.
func sumFolded(b *testing.B, folded, frame string) (all, part float64) {
	for line := range strings.Lines(folded) {
		at := strings.LastIndexByte(line, ' ')
		n, err := strconv.ParseFloat(strings.TrimSpace(line[at:]), 64)
		tb.Check(b, err)
		all += n
		if strings.Contains(line[:at]+";", frame) {
			part += n
		}
	}
	return all, part
}
