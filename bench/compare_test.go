package bench_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
)

// BenchmarkCompare profiles several runs of a program and of its slower build,
// for 3 s each, and counts the pairs of which "report --base" says the right thing.
func BenchmarkCompare(b *testing.B) {
	const runs = 6
	dir := tb.TempDir(b)
	renderFirst := regexp.MustCompile(`\n\nGrew, running:\n.*\n.*  render  `)
	profile := func(name string, flags ...string) string {
		path := filepath.Join(dir, name+".jsonl")
		tb.Run(b, "profile", "-d", "3", "-o", path, "--", tb.Compile(b, "gcc", "slower.c", append([]string{"-O2", "-g"}, flags...)...))
		return path
	}
	for b.Loop() {
		var usual, slower []string
		for i := range runs {
			usual = append(usual, profile(fmt.Sprint("usual", i)))
			slower = append(slower, profile(fmt.Sprint("slower", i), "-DRENDER=4"))
		}
		var found, unchanged float64
		for i, base := range usual {
			for _, now := range slower {
				if renderFirst.MatchString(tb.Run(b, "report", "--base", base, now).OK(b)) {
					found++
				}
			}
			for _, now := range usual[:i] {
				if strings.Contains(tb.Run(b, "report", "--base", base, now).OK(b), "\nNo change beyond chance.") {
					unchanged++
				}
			}
		}
		b.ReportMetric(100*found/(runs*runs), "%slower-first")
		b.ReportMetric(100*unchanged/(runs*(runs-1)/2), "%same-unchanged")
	}
	b.ReportMetric(0, "ns/op")
}
