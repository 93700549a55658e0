package v8_test

import (
	"os/exec"
	"slices"
	"testing"

	"gostack/internal/runtimes/runtimetest"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

func TestMain(m *testing.M) { tb.Main(m) }

// fuzz damages a recording of a program that has printed a line, and then stands in some function.
func fuzz(f *testing.F, version, function string, args ...string) {
	program := tb.Launch(f, exec.Command(tb.NodeOf(f, version), append([]string{"--allow-natives-syntax"}, args...)...))
	program.Next()
	tb.AwaitAsleep(f, program.PID, 0)
	recording, _ := runtimetest.Record(f, program.PID)
	tb.Check(f, program.Cmd.Process.Kill())
	_ = program.Cmd.Wait() // It reports the signal.

	threads := runtimetest.Replay(f, recording).Processes[0].Threads
	if !slices.ContainsFunc(threads, func(t *stack.Thread) bool { return tb.HasChain(t.Frames, function) }) {
		f.Fatal("the recording lacks JavaScript's frames, so damage to it would test nothing")
	}
	runtimetest.Fuzz(f, recording, nil)
}

func FuzzTurboFan(f *testing.F) {
	fuzz(f, tb.OldestNode, "descend", tb.Fixture("node/calls.js"), "turbofan")
}

func FuzzSparkplug(f *testing.F) {
	fuzz(f, tb.OldestNode, "descend", tb.Fixture("node/calls.js"), "sparkplug")
}

func FuzzMaglev(f *testing.F) {
	fuzz(f, tb.NewestNode, "descend", tb.Fixture("node/calls.js"), "maglev")
}

func FuzzTestRunner(f *testing.F) {
	fuzz(f, tb.NewestNode, "run", tb.Fixture("hangs/orders.test.js"))
}
