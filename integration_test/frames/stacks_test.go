package frames_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

func isGuessed(f stack.Frame) bool { return f.Guessed }

func TestWalkLeavesAHigherStack(t *testing.T) {
	for _, width := range []string{"-m64", "-m32"} {
		t.Run(width, func(t *testing.T) {
			t.Parallel()
			program := tb.Compile(t, "gcc", "hop.c", "-O2", width)
			hopper := func(mode string, flags ...string) *stack.Thread {
				thread := tb.Thread(t, tb.Dump(t, append(flags, "--no-lines", tb.StartAsleep(t, program, mode).ID())...), "hopper")
				if slices.ContainsFunc(thread.Frames, isGuessed) {
					t.Errorf("%s: the second stack has nothing to guess from, but got %q", mode, tb.Functions(thread.Frames))
				}
				return thread
			}
			tb.WantWhole(t, hopper("table"), "upstairs", "on_stack", "downstairs")
			tb.WantChain(t, hopper("table", "--stop", "none").Frames, "upstairs", "on_stack")
			tb.WantWhole(t, hopper("signal"), "raise", "downstairs")
			context := hopper("context")
			if names := tb.Functions(context.Frames); slices.Index(names, "upstairs") != len(names)-2 || context.End != stack.Complete {
				t.Errorf("want a context to start one frame below upstairs, got %q, ending %s", names, context.End)
			}
		})
	}
}

func TestCoreWithoutItsExecutableHasEveryFrame(t *testing.T) {
	for _, flags := range [][]string{{"-O0"}, {"-O0", "-m32"}} {
		t.Run(strings.Join(flags, " "), func(t *testing.T) {
			t.Parallel()
			dir := tb.TempDir(t)
			program, core := filepath.Join(dir, "chain"), filepath.Join(dir, "core")
			tb.Output(t, "cp", tb.Compile(t, "gcc", "chain.c", flags...), program)
			target := tb.StartAsleep(t, program)
			tb.Output(t, "gdb", "--nx", "--batch", "--readnever", "-iex", "set auto-solib-add off", "-p", target.ID(), "-ex", "gcore "+core)
			with := tb.Dump(t, "core", "--no-lines", core).Threads[0]
			tb.WantWhole(t, with, "inner", "middle", "outer", "main")
			tb.Check(t, os.Remove(program))
			without := tb.Dump(t, "core", "--no-lines", core).Threads[0]
			samePC := func(a, b stack.Frame) bool { return a.PC == b.PC }
			if !slices.EqualFunc(with.Frames, without.Frames, samePC) || slices.ContainsFunc(without.Frames, isGuessed) || without.End != stack.Complete {
				t.Fatalf("with the file %+v, and without it %+v, ending %s", with.Frames, without.Frames, without.End)
			}
		})
	}
}
