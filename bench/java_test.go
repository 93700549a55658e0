package bench_test

import (
	"archive/zip"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

func eachJDK(b *testing.B, run func(b *testing.B, jdk tb.JDK)) {
	b.Helper()
	for _, version := range tb.JDKVersions(b) {
		b.Run(strconv.Itoa(version), func(b *testing.B) { run(b, tb.FindJDK(b, version)) })
	}
}

// BenchmarkJavaDump times dumps of 200 blocked threads beside "jstack -l".
func BenchmarkJavaDump(b *testing.B) {
	eachJDK(b, func(b *testing.B, jdk tb.JDK) {
		crowd := tb.Launch(b, jdk.Command(b, "java/Frames.java", nil, "20000", "190"))
		crowd.Expect("ready")
		if text := tb.Run(b, "--no-lines", crowd.ID()).OK(b); strings.Count(text, " in Frames.park (java") < 190 {
			b.Fatal(text)
		}
		ours := command(tb.Gostack(b), crowd.ID())
		noLines := command(tb.Gostack(b), "--no-lines", crowd.ID())
		peer := command(jdk.Tool("jstack"), "-l", crowd.ID())
		inTurn(b, crowd, ours, noLines, peer)
		compare(b, ours, peer, "jstack")
		b.ReportMetric(noLines.milliseconds(), "no-lines-ms")
		b.ReportMetric(peer.milliseconds()/noLines.milliseconds(), "no-lines-x-jstack")
	})
}

// BenchmarkJavaImpossibleStacks fails on any sample that the program's call graph rules out.
func BenchmarkJavaImpossibleStacks(b *testing.B) {
	eachJDK(b, func(b *testing.B, jdk tb.JDK) {
		for _, engine := range []string{"ptrace", "perf"} {
			for _, how := range []string{"collect", "unload"} {
				b.Run(engine+"/"+how, func(b *testing.B) {
					target := tb.Launch(b, jdk.Command(b, "java/Busy.java", []string{"-Xmx16m"}, how))
					target.Expect("ready")
					var v tb.JavaVerdict
					for v.Samples < 10_000 {
						v.Add(b, tb.Run(b, "profile", "--engine", engine, "--mode", "cpu", "--no-lines", "--rate", "5000", "--duration", "2", "-f", "json", target.ID()).OK(b))
						if v.Samples == 0 || len(v.Impossible) > 0 {
							b.Fatalf("of %d samples, these are impossible: %q", v.Samples, v.Impossible[:min(len(v.Impossible), 5)])
						}
					}
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(float64(v.Samples), "samples")
					b.ReportMetric(100*float64(v.Complete)/float64(v.Samples), "%complete")
				})
			}
		}
	})
}

// BenchmarkJavac reports how many samples are complete while javac compiles its own source.
func BenchmarkJavac(b *testing.B) {
	jdk := tb.FindJDK(b, 25)
	dir := tb.TempDir(b)
	sources, err := zip.OpenReader(filepath.Join(tb.Tools(), "jdk25/lib/jvm/lib/src.zip"))
	tb.Check(b, err)
	defer sources.Close()
	compiler, err := fs.Sub(sources, "jdk.compiler")
	tb.Check(b, err)
	tb.Check(b, os.CopyFS(dir+"/src", compiler))
	tb.Output(b, "sh", "-c", `find "$0/src" -name '*.java' >"$0/files"`, dir)

	command(tb.Gostack(b), "profile", "--mode", "cpu", "--rate", "499", "--no-lines", "-f", "json", "-o", dir+"/profile", "--",
		jdk.Tool("javac"), "-nowarn", "-d", dir+"/classes", "--patch-module", "jdk.compiler="+dir+"/src", "@"+dir+"/files").run(b)
	profile, err := os.ReadFile(dir + "/profile")
	tb.Check(b, err)
	// The VM's compilers and its collector have only native frames, and would flatter the figure.
	var samples, complete float64
	for _, s := range tb.SampledStacks(b, string(profile)) {
		if s.Thread != "main" {
			continue
		}
		samples += float64(s.Count)
		if s.End == stack.Complete {
			complete += float64(s.Count)
		}
	}
	if samples == 0 {
		b.Fatal("the main thread has no samples")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(samples, "samples")
	b.ReportMetric(100*complete/samples, "%complete")
}
