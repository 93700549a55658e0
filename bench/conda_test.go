package bench_test

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	tb "gostack/internal/testbed"
)

// fromConda returns a program of a conda-forge package, which it installs on
// first use beside the tools of .ci/run.
func fromConda(b *testing.B, spec, program string) string {
	b.Helper()
	cache, err := os.UserCacheDir()
	tb.Check(b, err)
	prefix := filepath.Join(cmp.Or(os.Getenv("GOSTACK_TOOLS"), filepath.Join(cache, "gostack-tools")), "bench-"+program)
	path := filepath.Join(prefix, "bin", program)
	if _, err := os.Stat(path); err != nil {
		tb.Output(b, "micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", spec)
	}
	return path
}

// BenchmarkSmallestDump is where starting a process costs more than the dump.
// It also times gostack doing nothing, which no dump can be faster than.
func BenchmarkSmallestDump(b *testing.B) {
	target := tb.StartAsleep(b, tb.Compile(b, "gcc", "chain.c", "-O2", "-g"))
	ours := command(tb.Gostack(b), "--no-lines", target.ID())
	peer := command(fromConda(b, "elfutils=0.194", "eu-stack"), "-p", target.ID())
	start := command(tb.Gostack(b), "--version")
	inTurn(b, target, ours, peer, start)
	compare(b, ours, peer, "eu-stack")
	b.ReportMetric(start.milliseconds(), "start-ms")
}

// BenchmarkLargeUnit dumps a Python whose link-time optimisation has put all
// its code in one unit of DWARF.
func BenchmarkLargeUnit(b *testing.B) {
	python := fromConda(b, "python=3.13", "python3.13")
	target := tb.StartAsleep(b, python, "-c", "import time; print('ready', flush=True); time.sleep(3600)")
	// Without DWARF there would be no inlined call, and nothing to measure.
	tb.WantChain(b, tb.Dump(b, target.ID()).Threads[0].Frames, "pysleep", "time_sleep")
	ours := command(tb.Gostack(b), target.ID())
	peer := command(fromConda(b, "elfutils=0.194", "eu-stack"), "-s", "-i", "-p", target.ID())
	noLines := command(tb.Gostack(b), "--no-lines", target.ID())
	inTurn(b, target, ours, peer, noLines)
	compare(b, ours, peer, "eu-stack")
	b.ReportMetric(noLines.milliseconds(), "no-lines-ms")
	b.ReportMetric(ours.milliseconds()/noLines.milliseconds(), "x-no-lines")
}
