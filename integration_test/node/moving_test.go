package node_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

// profile returns the JSON of a short profile of a running program.
func profile(t *testing.T, p *tb.Program) string {
	t.Helper()
	return tb.Run(t, "profile", "--no-lines", "--mode", "cpu", "--rate", "1000", "--duration", "300ms", "--format", "json", p.ID()).OK(t)
}

func TestALoopWithoutCallsIsOnItsOwnLinesInEveryTier(t *testing.T) {
	const source = "node/spins.js"
	first, last, caller := tb.Line(t, source, "FIRST"), tb.Line(t, source, "LAST"), tb.Line(t, source, "DRIVE")
	tb.EachNode(t, func(t *testing.T, node string) {
		for _, flags := range []string{"--no-sparkplug --no-opt --no-maglev", "--no-opt --no-maglev", "--no-opt", "--no-maglev"} {
			t.Run(flags, func(t *testing.T) {
				p := tb.Start(t, node, append(strings.Fields(flags), tb.Fixture(source))...)
				inLoop := 0
				tb.Eventually(t, "some samples are in the loop", func() bool {
					for _, s := range tb.SampledStacks(t, profile(t, p)) {
						calls := tb.JavaScript(s.Frames)
						if len(calls) == 0 && tb.HasChain(s.Frames, "Builtins_JSEntry") {
							t.Fatalf("no JavaScript in %q", tb.Functions(s.Frames))
						}
						if len(calls) == 0 || calls[0].Function != "wind" {
							continue
						}
						underDrive := len(calls) > 1 && calls[1].Function == "drive" && calls[1].Line == caller
						// A stack may end early in a deoptimisation.
						endedEarly := len(calls) == 1 && s.End != stack.Complete
						if calls[0].Line < first-1 || calls[0].Line > last || !underDrive && !endedEarly {
							t.Fatalf("impossible: %v", sitesOf(calls))
						}
						if calls[0].Line > first && calls[0].Line < last && s.End == stack.Complete {
							inLoop += s.Count
						}
					}
					return inLoop >= 10
				})
			})
		}
	})
}

func TestWatchTakesASpinInCompiledCodeForTheSameStack(t *testing.T) {
	p := tb.Start(t, tb.NodeOf(t, tb.OldestNode), tb.Fixture("hangs/backtrack.js"), "warm")
	tb.Eventually(t, "it is in the last match", func() bool {
		return strings.Contains(tb.Run(t, "--no-lines", p.ID()).Stdout, "+$/ [regexp]")
	})
	watch := mainThread(tb.Dump(t, "--no-lines", "--watch", "500ms", p.ID())).Watch
	// A loaded machine may not have let it run.
	if watch == nil || watch.Progress != stack.SameStack && watch.Progress != stack.HasNotRun {
		t.Fatalf("the watch gave %+v", watch)
	}
}

// BenchmarkNodeImpossibleStacks takes far more samples.
func TestNoNameOutlivesItsAddress(t *testing.T) {
	tb.EachNode(t, func(t *testing.T, node string) {
		p := tb.Start(t, node, "--expose-gc", "--stress-compaction", tb.Fixture("node/churn.js"))
		total := 0
		tb.Eventually(t, "there are enough samples", func() bool {
			samples, impossible := tb.JudgeChurn(t, tb.Run(t, "profile", "--no-lines", "--rate", "1000", "--duration", "1", "--format", "json", p.ID()).OK(t))
			if len(impossible) > 0 {
				t.Fatalf("of %d samples, these are impossible: %q", samples, impossible)
			}
			total += samples
			return total >= 50
		})
	})
}

// BenchmarkNodeProfile compares the shares with V8's own profiler.
func TestAProfileOfTheTypeScriptCompilerIsComplete(t *testing.T) {
	tb.EachNode(t, func(t *testing.T, node string) {
		source := filepath.Join(tb.TempDir(t), "sum.ts")
		tb.Check(t, os.WriteFile(source, []byte("const sum: number = [1, 2].reduce((a, b) => a + b);\n"), 0o600))
		r := tb.Run(t, "profile", "--no-lines", "--mode", "cpu", "--rate", "499", "--format", "json", "--",
			node, filepath.Join(tb.TypeScript(t), "tsc.js"), "--noEmit", "--lib", "es2020", source)
		var all, whole int
		for _, s := range tb.SampledStacks(t, r.OK(t)) {
			names := tb.Functions(tb.JavaScript(s.Frames))
			if len(names) == 0 {
				continue
			}
			all += s.Count
			if s.End == stack.Complete && !slices.Contains(names, "<unknown>") {
				whole += s.Count
			}
		}
		// A loaded machine gives few samples, of which one or two may be in a deoptimisation.
		if all == 0 || all-whole > max(3*all/100, 3) || !strings.Contains(r.Stdout, `"executeCommandLine"`) {
			t.Fatalf("%d of %d samples are complete", whole, all)
		}
	})
}

func TestFormatsThatAddUpTellAnonymousFunctionsApart(t *testing.T) {
	p, _ := startCalls(t, tb.NodeOf(t, tb.OldestNode), nil, "turbofan")
	folded := tb.Run(t, "profile", "--no-lines", "--duration", "100ms", "--format", "folded", p.ID()).OK(t)
	tb.WantText(t, folded, ";<anonymous> calls.js:94;", ";each;forEach [builtin];visit;")
}

// The stack still has return addresses from the frame that is being replaced.
func TestAStackInTheDeoptimiserEndsThere(t *testing.T) {
	tb.EachNode(t, func(t *testing.T, node string) {
		unread, output, err := os.Pipe()
		tb.Check(t, err)
		defer unread.Close()
		defer output.Close()
		cmd := exec.Command("sh", "-c", `exec "$@" >&3`, "sh", node, "--trace-deopt-verbose", "--allow-natives-syntax", tb.Fixture("node/deopts.js"))
		cmd.ExtraFiles = []*os.File{output}
		p := tb.Launch(t, cmd)
		var main *stack.Thread
		tb.Eventually(t, "its output is full", func() bool {
			main = mainThread(tb.Dump(t, "--no-lines", p.ID()))
			return main.Wait != nil && main.Wait.Kind == stack.WaitPipeRoom
		})
		names := tb.Functions(main.Frames)
		// A little of the trace is printed outside, where the stack is whole.
		inside := slices.Contains(names, "v8::internal::Deoptimizer::DoComputeOutputFrames")
		if inside && (main.End != stack.NoUnwindInfo || !strings.HasPrefix(names[len(names)-1], "Builtins_DeoptimizationEntry")) {
			t.Fatalf("it ends %s with %q", main.End, names)
		}
		if !inside {
			tb.WantWhole(t, main, "round")
		}
	})
}
