package bench_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

func eachNode(b *testing.B, measure func(b *testing.B, node string)) {
	b.Helper()
	for _, version := range tb.NodeVersions() {
		b.Run(version, func(b *testing.B) {
			measure(b, tb.NodeOf(b, version))
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkNodeDump times dumps of a node that is blocked under 20 frames of JavaScript.
func BenchmarkNodeDump(b *testing.B) {
	eachNode(b, func(b *testing.B, node string) {
		target := tb.Launch(b, exec.Command(node, "--allow-natives-syntax", tb.Fixture("node/calls.js"), "turbofan"))
		target.Next()
		tb.AwaitAsleep(b, target.PID, 0)
		tb.WantText(b, tb.Run(b, target.ID()).OK(b), "in descend (javascript) at ")
		ours := command(tb.Gostack(b), target.ID())
		native := command(tb.Gostack(b), "--native", target.ID())
		peer := command(tb.Tool(b, "eu-stack"), "-s", "-i", "-p", target.ID())
		inTurn(b, target, ours, native, peer)
		compare(b, ours, peer, "eu-stack")
		b.ReportMetric(native.milliseconds(), "native-ms")
	})
}

// BenchmarkNodeOverhead reports how much a profile at 99 Hz slows the
// TypeScript compiler. V8's helper threads keep half of a second CPU busy, so on
// a machine with two only --single-threaded leaves one idle.
func BenchmarkNodeOverhead(b *testing.B) {
	eachNode(b, func(b *testing.B, node string) {
		gostack := tb.Gostack(b)
		out := filepath.Join(tb.TempDir(b), "profile")
		for _, helpers := range []string{"--no-single-threaded", "--single-threaded"} {
			b.Run(helpers[2:], func(b *testing.B) {
				target := tb.Start(b, node, helpers, tb.Fixture("node/transpile.js"), tb.TypeScript(b))
				profiler := tb.Launch(b, exec.Command(gostack, "profile", "-f", "json", "-o", out, target.ID()))
				// Its collections make its speed uneven.
				const pairs = 150
				b.ReportMetric(100*slowdown(b, target, profiler, pairs), "%slowdown")
				b.ReportMetric(0, "ns/op")
			})
		}
	})
}

// shares has the time for which each function was the innermost with a script.
type shares map[string]float64

const collector = "(garbage collector)"

func (s shares) total() (sum float64) {
	for _, n := range s {
		sum += n
	}
	return sum
}

func (s shares) hottest(n int) []string {
	names := slices.SortedFunc(maps.Keys(s), func(a, b string) int { return cmp.Compare(s[b], s[a]) })
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	return names[:min(n, len(names))]
}

// addV8s reads a .cpuprofile. What has no script counts for its caller.
func (s shares) addV8s(b *testing.B, path string) {
	b.Helper()
	var profile struct {
		Nodes []struct {
			ID        int
			Children  []int
			CallFrame struct {
				FunctionName, URL string
				LineNumber        int
			}
		}
		Samples    []int
		TimeDeltas []float64
	}
	text, err := os.ReadFile(path)
	tb.Check(b, err)
	tb.Check(b, json.Unmarshal(text, &profile))
	// A node comes after its caller, and has that one's name until then.
	names := map[int]string{}
	for _, node := range profile.Nodes {
		name := names[node.ID]
		switch f := node.CallFrame; {
		case f.FunctionName == collector:
			name = collector
		case f.URL != "":
			name = fmt.Sprint(cmp.Or(f.FunctionName, stack.Anonymous), ":", f.LineNumber+1)
		}
		names[node.ID] = name
		for _, child := range node.Children {
			names[child] = name
		}
	}
	for i, id := range profile.Samples {
		s[names[id]] += profile.TimeDeltas[i]
	}
}

// addOurs counts as V8 does, and returns how many samples are complete.
func (s shares) addOurs(b *testing.B, profile string) (complete float64) {
	b.Helper()
	for _, sampled := range tb.SampledStacks(b, profile) {
		calls := tb.JavaScript(sampled.Frames)
		natives := strings.Join(tb.Functions(sampled.Frames), "\n")
		otherThread := len(calls) == 0 && sampled.End == stack.Complete && !strings.Contains(natives, "node::Start\n")
		// V8's profile cannot have the time that it takes to start and to write that profile.
		if otherThread || strings.Contains(natives, "node::profiler::") {
			continue
		}
		if sampled.End == stack.Complete && !strings.Contains(natives, "<unknown>") {
			complete += float64(sampled.Periods)
		}
		var name string
		switch i := slices.IndexFunc(calls, func(f stack.Frame) bool { return f.File != "" }); {
		case strings.Contains(natives, "::CollectGarbage"), strings.Contains(natives, "::IncrementalMarking"):
			name = collector
		case i >= 0:
			name = fmt.Sprint(calls[i].Function, ":", calls[i].StartLine)
		}
		s[name] += float64(sampled.Periods)
	}
	return complete
}

// BenchmarkNodeProfile profiles five runs of the TypeScript compiler with both
// gostack and V8's own profiler, since one gives only some 600 samples. It reports
// the largest difference in the share of a function that either has among its ten hottest.
func BenchmarkNodeProfile(b *testing.B) {
	eachNode(b, func(b *testing.B, node string) {
		lib, dir := tb.TypeScript(b), tb.TempDir(b)
		ours, theirs := shares{}, shares{}
		var complete float64
		for range 5 {
			profile := tb.Run(b, "profile", "--no-lines", "--rate", "997", "-f", "json", "--engine", "ptrace", "--",
				node, "--cpu-prof", "--cpu-prof-dir", dir, "--cpu-prof-name", "v8",
				filepath.Join(lib, "tsc.js"), "--noEmit", "--target", "esnext", "--lib", "esnext,dom", filepath.Join(lib, "typescript.d.ts")).OK(b)
			theirs.addV8s(b, filepath.Join(dir, "v8"))
			complete += ours.addOurs(b, profile)
		}
		var worst float64
		for _, name := range slices.Compact(slices.Sorted(slices.Values(append(ours.hottest(10), theirs.hottest(10)...)))) {
			our, their := 100*ours[name]/ours.total(), 100*theirs[name]/theirs.total()
			b.Logf("%5.1f%% %5.1f%% %s", our, their, name)
			worst = max(worst, math.Abs(our-their))
		}
		b.ReportMetric(ours.total(), "periods")
		b.ReportMetric(100*complete/ours.total(), "%complete")
		b.ReportMetric(worst, "points-from-cpu-prof")
	})
}

// BenchmarkNodeImpossibleStacks fails on any of 5,000 samples that has a name
// from code or an object that was at the same address before.
func BenchmarkNodeImpossibleStacks(b *testing.B) {
	eachNode(b, func(b *testing.B, node string) {
		target := tb.Start(b, node, "--expose-gc", "--stress-compaction", tb.Fixture("node/churn.js"))
		total := 0
		for total < 5000 {
			profile := tb.Run(b, "profile", "--no-lines", "--rate", "5000", "--duration", "5", "-f", "json", target.ID()).OK(b)
			samples, impossible := tb.JudgeChurn(b, profile)
			if samples == 0 || len(impossible) > 0 {
				b.Fatalf("of %d samples, these are impossible: %q", samples, impossible)
			}
			total += samples
		}
		b.ReportMetric(float64(total), "samples")
	})
}
