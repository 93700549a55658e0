package cores_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

func TestCoreWhoseExecutableIsGoneKeepsEveryFrame(t *testing.T) {
	for writer, write := range tb.CoreWriters {
		for _, flag := range []string{"-pie", "-no-pie", "-m32"} {
			t.Run(writer+" "+flag, func(t *testing.T) {
				t.Parallel()
				program := filepath.Join(tb.TempDir(t), "chain")
				tb.Output(t, "install", tb.Compile(t, "gcc", "chain.c", "-O0", "-fno-omit-frame-pointer", flag), program)
				core := write(t, tb.StartDumpable(t, program))
				want := tb.Dump(t, "core", "--no-lines", core).Threads[0]
				tb.WantWhole(t, want, "inner", "middle", "outer", "main")
				tb.Check(t, os.Remove(program))
				got := tb.Dump(t, "core", "--no-lines", core).Threads[0]
				if !slices.EqualFunc(got.Frames, want.Frames, func(a, b stack.Frame) bool { return a.PC == b.PC }) || got.End != stack.Complete {
					t.Errorf("got %+v, ending %s; with the executable, %+v", got.Frames, got.End, want.Frames)
				}
			})
		}
	}
}
