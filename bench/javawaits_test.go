package bench_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

var movingCollectors = []struct {
	version int
	flags   string
}{
	{8, "-XX:+UseParallelGC"},
	{tb.SystemJDK, "-XX:+UseG1GC"},
	{tb.SystemJDK, "-XX:+UseZGC"},
	{tb.SystemJDK, "-XX:+UseShenandoahGC"},
	{25, "-XX:+UseG1GC -XX:+UseCompactObjectHeaders"},
	{25, "-XX:+UseZGC"},
}

func eachMovingCollector(b *testing.B, run func(b *testing.B, jdk tb.JDK, flags []string)) {
	b.Helper()
	for _, c := range movingCollectors {
		b.Run(strconv.Itoa(c.version)+strings.NewReplacer("-XX:+Use", "-", " ", "").Replace(c.flags), func(b *testing.B) {
			run(b, tb.FindJDK(b, c.version), strings.Fields("-Xmx64m "+c.flags))
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkJavaNoFalseVerdict fails at the first verdict on a healthy JVM that
// collects all the time, and at the first name that is none of its threads'.
func BenchmarkJavaNoFalseVerdict(b *testing.B) {
	const dumps = 200
	eachMovingCollector(b, func(b *testing.B, jdk tb.JDK, flags []string) {
		var args []string
		if jdk.Version >= 21 {
			args = []string{"virtual"}
		}
		target := tb.Launch(b, jdk.Command(b, "java/Contended.java", flags, args...))
		target.Expect("ready")
		holders, noted := 0, 0
		for round := range dumps {
			s := tb.Snapshot(b, "--no-lines", "--stop", []string{"each", "each", "all", "none"}[round%4], target.ID())
			tb.WantNoVerdict(b, s)
			holders += tb.CountHolders(s)
			p := s.Processes[0]
			noted += min(len(p.Notes), 1)
			for _, thread := range p.Threads {
				if strings.HasPrefix(thread.Name, "fighter") && thread.RuntimeName != "" && thread.RuntimeName != thread.Name && len(p.Notes) == 0 &&
					!strings.HasPrefix(thread.RuntimeName, "Thread-") {
					b.Fatalf("the thread %q is called %q", thread.Name, thread.RuntimeName)
				}
			}
		}
		b.ReportMetric(dumps, "dumps")
		// In each dump, the launcher joins the main thread.
		b.ReportMetric(float64(holders-dumps), "holders")
		b.ReportMetric(float64(noted), "with-notes")
	})
}

// BenchmarkJavaDeadlockWhileCollecting counts the dumps that prove a deadlock in a JVM that collects all the time.
func BenchmarkJavaDeadlockWhileCollecting(b *testing.B) {
	const dumps = 50
	eachMovingCollector(b, func(b *testing.B, jdk tb.JDK, flags []string) {
		target := tb.Launch(b, jdk.Command(b, "java/Waits.java", flags, "churn"))
		target.Expect("ready")
		found := 0
		for range dumps {
			s := tb.Snapshot(b, "--no-lines", target.ID())
			if len(s.Deadlocks) > 3 || len(s.LikelyDeadlocks) > 0 {
				b.Fatalf("the program has three deadlocks, and the verdicts are %+v and %+v", s.Deadlocks, s.LikelyDeadlocks)
			}
			if slices.ContainsFunc(s.Deadlocks, func(d stack.Deadlock) bool { return len(d.Parties) == 2 }) {
				found++
			}
		}
		b.ReportMetric(100*float64(found)/dumps, "%found")
	})
}
