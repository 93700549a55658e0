package javathread_test

import (
	"slices"
	"strings"
	"testing"

	"gostack/internal/runtimes/runtimetest"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

func TestMain(m *testing.M) { tb.Main(m) }

// fuzzWaits damages what was read of a program, in which some thread waits for a monitor that has a holder.
func fuzzWaits(f *testing.F, version int, fixture, flags string) {
	all := strings.Fields("-Xmx64m -XX:TieredStopAtLevel=1 -Djdk.virtualThreadScheduler.parallelism=4 " + flags)
	program := tb.Launch(f, tb.FindJDK(f, version).Command(f, fixture, all))
	program.Expect("ready")
	tb.AwaitAsleep(f, program.PID, 0)
	recording, _ := runtimetest.Record(f, program.PID)
	tb.Check(f, program.Cmd.Process.Kill())
	_ = program.Cmd.Wait() // It reports the signal.

	held := func(t *stack.Thread) bool {
		return t.Wait != nil && t.Wait.Kind == stack.WaitMonitor && len(t.Wait.Holders) == 1 && t.Wait.Variable != ""
	}
	if !slices.ContainsFunc(runtimetest.Replay(f, recording).Processes[0].Threads, held) {
		f.Fatal("the recording lacks Java's waits, so damage to it would test nothing")
	}
	runtimetest.Fuzz(f, recording, nil)
}

func FuzzOldestWaits(f *testing.F) { fuzzWaits(f, 8, "java/Waits.java", "") }

func FuzzVirtualThreads(f *testing.F) { fuzzWaits(f, 25, "java/Virtual.java", "-XX:+UseZGC") }
