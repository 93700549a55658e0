package frames_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

func TestCallerAppearsOnceAtEveryInstruction(t *testing.T) {
	for _, build := range fixtures.Combinations([]string{"-m64", "-m32"}, []string{"-fcf-protection=none", "-fcf-protection=full"}, []string{"-g", "-s"}) {
		t.Run(strings.Join(build, " "), func(t *testing.T) {
			t.Parallel()
			// Without a symbol or a table, only the instruction at pc tells where the caller is.
			flags := append(build, "-O0", "-fno-omit-frame-pointer", "-fno-pie", "-no-pie", "-fno-asynchronous-unwind-tables")
			stepper := tb.Launch(t, exec.Command(tb.Compile(t, "gcc", "step.c", flags...)))
			var callers []stack.Address
			methods, places := map[stack.Method]bool{}, map[stack.Address]bool{}
			for line := stepper.Next(); line != "done"; line = stepper.Next() {
				for _, unwind := range []string{"fp", "auto"} {
					frames := tb.Dump(t, "--unwind", unwind, "--no-lines", strings.TrimPrefix(line, "at ")).Threads[0].Frames
					if build[2] == "-g" && !slices.Equal(tb.Functions(frames[:3]), []string{"stepped", "caller", "main"}) {
						t.Fatalf("%s at %v: %q", unwind, frames[0].PC, tb.Functions(frames))
					}
					now := []stack.Address{frames[1].PC, frames[2].PC}
					if callers != nil && !slices.Equal(now, callers) || now[0] == now[1] {
						t.Fatalf("%s at %v: the callers are %v, and were %v", unwind, frames[0].PC, now, callers)
					}
					callers, methods[frames[1].FoundBy], places[frames[0].PC] = now, true, true
				}
				stepper.Send("")
			}
			if len(places) < 10 || !methods[stack.ByLeaf] || !methods[stack.ByFramePointer] {
				t.Fatalf("stepped through %d instructions, found by %v", len(places), methods)
			}
		})
	}
}
