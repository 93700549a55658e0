package cpython_test

import (
	"os/exec"
	"slices"
	"testing"

	"gostack/internal/runtimes/runtimetest"
	"gostack/internal/source/replay"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

func TestMain(m *testing.M) { tb.Main(m) }

// record records a program once it has printed a line, and ends it.
func record(t testing.TB, version, fixture string) *replay.Recording {
	t.Helper()
	program := tb.Launch(t, exec.Command(tb.Python(t, version), tb.Fixture("python/"+fixture)))
	program.Next()
	tb.AwaitAsleep(t, program.PID, 0)
	recording, _ := runtimetest.Record(t, program.PID)
	tb.Check(t, program.Cmd.Process.Kill())
	_ = program.Cmd.Wait() // It reports the signal.
	return recording
}

func fuzzThreads(f *testing.F, version string) {
	recording := record(f, version, "waits.py")
	threads := runtimetest.Replay(f, recording).Processes[0].Threads
	if !slices.ContainsFunc(threads, func(t *stack.Thread) bool { return t.RuntimeName == "holder" && tb.HasChain(t.Frames, "hold") }) {
		f.Fatal("the recording lacks Python's frames, so damage to it would test nothing")
	}
	runtimetest.Fuzz(f, recording, nil)
}

func fuzzTasks(f *testing.F, version string) {
	recording := record(f, version, "tasks.py")
	if len(runtimetest.Replay(f, recording).Processes[0].Tasks) == 0 {
		f.Fatal("the recording lacks the tasks, so damage to it would test nothing")
	}
	runtimetest.Fuzz(f, recording, nil)
}

func FuzzOldestThreads(f *testing.F) { fuzzThreads(f, "3.8") }

func FuzzNewestThreads(f *testing.F) { fuzzThreads(f, "3.15") }

func FuzzSystemTasks(f *testing.F) { fuzzTasks(f, tb.SystemPython) }

func FuzzFreeThreadedTasks(f *testing.F) { fuzzTasks(f, "3.14t") }
