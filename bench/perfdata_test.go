package bench_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
)

// BenchmarkPerfData turns one recording into stacks, with gostack and with "perf
// script". Each is made twice, the second time four times as long, to show
// whether memory grows. perf is spared inlined calls, which gostack does look up,
// since it starts addr2line for them.
func BenchmarkPerfData(b *testing.B) {
	perf := tb.Perf(b)
	gostack := tb.Gostack(b) // before HOME changes, and the cache of modules with it
	program := tb.Compile(b, "gcc", "recorded.c", "-O1", "-g", "-fno-omit-frame-pointer")
	for _, form := range []struct{ name, flags string }{
		{"dwarf", "--call-graph dwarf"}, {"dwarf-zstd", "--call-graph dwarf -z"}, {"frame-pointers", "-g"},
	} {
		for _, milliseconds := range []string{"1000", "4000"} {
			b.Run(form.name+"/"+milliseconds+"ms", func(b *testing.B) {
				dir := tb.TempDir(b)
				b.Setenv("HOME", dir)
				data := filepath.Join(dir, "perf.data")
				args := strings.Fields("record -q -m 2048 -e cpu-clock -F 9999 " + form.flags)
				tb.Output(b, "perf", append(args, "-o", data, program, milliseconds)...)
				ours := command(gostack, "report", "-f", "folded", data)
				peer := command(perf, "script", "--no-inline", "-i", data)
				for range 3 {
					ours.run(b)
					peer.run(b)
				}
				info, err := os.Stat(data)
				tb.Check(b, err)
				compare(b, ours, peer, "perf-script")
				b.ReportMetric(peer.peakMB, "perf-script-MB")
				b.ReportMetric(float64(info.Size())/1e6, "file-MB")
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}
