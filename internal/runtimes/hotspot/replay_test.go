package hotspot_test

import (
	"slices"
	"testing"

	"gostack/internal/runtimes/runtimetest"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

func TestMain(m *testing.M) { tb.Main(m) }

func fuzzFrames(f *testing.F, version int) {
	flags := []string{"-Xbatch", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"}
	program := tb.Launch(f, tb.FindJDK(f, version).Command(f, "java/Frames.java", flags, "2500"))
	program.Expect("ready")
	tb.AwaitAsleep(f, program.PID, 0)
	recording, _ := runtimetest.Record(f, program.PID)
	tb.Check(f, program.Cmd.Process.Kill())
	_ = program.Cmd.Wait() // It reports the signal.

	threads := runtimetest.Replay(f, recording).Processes[0].Threads
	if !slices.ContainsFunc(threads, func(t *stack.Thread) bool { return tb.HasChain(t.Frames, "Frames.inner", "Frames.middle") }) {
		f.Fatal("the recording lacks Java's frames, so damage to it would test nothing")
	}
	runtimetest.Fuzz(f, recording, nil)
}

func FuzzOldestFrames(f *testing.F) { fuzzFrames(f, 8) }

func FuzzNewestFrames(f *testing.F) { fuzzFrames(f, 25) }
