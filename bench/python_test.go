package bench_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	tb "gostack/internal/testbed"
)

// pythonCrowd starts 49 idle threads, the main one among them, and a busy one.
func pythonCrowd(b *testing.B, version string) *tb.Program {
	b.Helper()
	crowd := tb.Start(b, tb.Python(b, version), tb.Fixture("python/busy.py"), "48")
	tb.AwaitAsleep(b, crowd.PID, 1)
	return crowd
}

// besidePySpy has a stripped interpreter and one with DWARF, both of which py-spy can read.
var besidePySpy = []string{tb.SystemPython, "3.13"}

// BenchmarkPythonDump times dumps beside py-spy's with native frames. Only
// gostack reads libc's debug file, so each is timed without that too.
func BenchmarkPythonDump(b *testing.B) {
	for _, version := range besidePySpy {
		b.Run(version, func(b *testing.B) { timePythonDumps(b, version) })
		b.Run(version+"-bare-libc", func(b *testing.B) {
			b.Setenv("LD_LIBRARY_PATH", tb.DisguisedLibc(b))
			timePythonDumps(b, version)
		})
	}
}

func timePythonDumps(b *testing.B, version string) {
	crowd := pythonCrowd(b, version)
	tb.WantText(b, tb.Run(b, "--no-lines", crowd.ID()).OK(b), "in work (python) at ")
	ours := command(tb.Gostack(b), crowd.ID())
	noLines := command(tb.Gostack(b), "--no-lines", crowd.ID())
	peer := command(fromConda(b, "py-spy", "py-spy"), "dump", "--native", "--pid", crowd.ID())
	for range 21 {
		for _, r := range []*runner{ours, noLines, peer} {
			tb.AwaitAsleep(b, crowd.PID, 1)
			r.run(b)
		}
	}
	b.ReportMetric(0, "ns/op")
	compare(b, ours, peer, "py-spy")
	b.ReportMetric(noLines.milliseconds(), "no-lines-ms")
	b.ReportMetric(peer.milliseconds()/noLines.milliseconds(), "no-lines-x-py-spy")
}

// BenchmarkPythonOverhead reports how much a profile at 99 Hz slows the busy
// thread. It needs an idle CPU beside that thread's.
func BenchmarkPythonOverhead(b *testing.B) {
	gostack, peer := tb.Gostack(b), fromConda(b, "py-spy", "py-spy")
	crowd := pythonCrowd(b, tb.SystemPython)
	out := filepath.Join(tb.TempDir(b), "profile")
	b.ReportMetric(100*slowdown(b, crowd, tb.Launch(b, exec.Command(gostack, "profile", "-f", "json", "-o", out, crowd.ID())), 50), "%slowdown")

	// py-spy cannot be suspended without leaving its target stopped, so it gets one spell of each kind.
	const spell = 3 * time.Second
	for unit, flags := range map[string][]string{"%py-spy": nil, "%py-spy-native": {"--native"}} {
		alone := spinRate(b, crowd, spell)
		profiler := tb.Launch(b, exec.Command(peer, append([]string{"record", "--rate", "99", "--format", "raw", "--output", out, "--pid", crowd.ID()}, flags...)...))
		profiler.Expect("Sampling process")
		b.ReportMetric(100*(1-spinRate(b, crowd, spell)/alone), unit)
		tb.Check(b, profiler.Cmd.Process.Signal(os.Interrupt))
		tb.Check(b, profiler.Cmd.Wait())
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkPythonImpossibleStacks fails on any of 100,000 samples that the program's call graph rules out.
func BenchmarkPythonImpossibleStacks(b *testing.B) {
	for _, version := range tb.PythonVersions() {
		b.Run(version, func(b *testing.B) {
			target := tb.Start(b, tb.Python(b, version), tb.Fixture("python/busy.py"), "0")
			graph := tb.BusyGraph(b)
			total := 0
			for total < 100_000 {
				profile := tb.Run(b, "profile", "--no-lines", "--rate", "10000", "--duration", "3", "-f", "json", target.ID()).OK(b)
				samples, impossible := graph.Judge(b, profile)
				if samples == 0 || len(impossible) > 0 {
					b.Fatalf("%d of %d samples are impossible: %q", len(impossible), samples, impossible[:min(len(impossible), 5)])
				}
				total += samples
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(total), "samples")
		})
	}
}

// BenchmarkPythonFalseVerdicts fails on any verdict in 1,000 dumps of a program that cannot deadlock.
func BenchmarkPythonFalseVerdicts(b *testing.B) {
	for _, version := range tb.PythonVersions() {
		b.Run(version, func(b *testing.B) {
			target := tb.Start(b, tb.Python(b, version), tb.Fixture("python/contended.py"))
			holders := 0
			for i := range 1000 {
				text := tb.Run(b, "--no-lines", "--format", "json", target.ID()).Stdout
				if s := tb.Parse(b, text); len(s.Deadlocks)+len(s.LikelyDeadlocks) > 0 {
					b.Fatalf("dump %d: %v %v", i, s.Deadlocks, s.LikelyDeadlocks)
				}
				holders += strings.Count(text, `"holders"`)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(holders), "waits-with-holders")
		})
	}
}
