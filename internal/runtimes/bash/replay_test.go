package bash_test

import (
	"slices"
	"strings"
	"testing"

	"gostack/internal/runtimes/runtimetest"
	"gostack/internal/source/replay"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

func TestMain(m *testing.M) { tb.Main(m) }

const nested = `inner() { { echo ready; sleep 1000; } | cat; }
outer() { inner; }
outer; :`

func record(t testing.TB) *replay.Recording {
	t.Helper()
	shell := tb.StartAsleep(t, tb.Tool(t, "bash"), "-c", nested)
	recording, _ := runtimetest.Record(t, shell.PID)
	return recording
}

func scriptFunctions(thread *stack.Thread) []string {
	return tb.Functions(slices.DeleteFunc(slices.Clone(thread.Frames), func(f stack.Frame) bool { return f.Language != "bash" }))
}

func TestARecordingShowsTheScript(t *testing.T) {
	thread := runtimetest.Replay(t, record(t)).Processes[0].Threads[0]
	if got := scriptFunctions(thread); !slices.Equal(got, []string{"inner", "outer", "main"}) {
		t.Errorf("got the functions %q", got)
	}
	if want := "{ echo ready; sleep 1000; } | cat"; thread.Command != want {
		t.Errorf("got the command %q, want %q", thread.Command, want)
	}
}

func FuzzDamagedShell(f *testing.F) {
	runtimetest.Fuzz(f, record(f), func(t *testing.T, result runtimetest.Result) {
		for _, thread := range result.Processes[0].Threads {
			if got := scriptFunctions(thread); len(got) > 3 {
				t.Errorf("damage made up calls: %q", got)
			}
			if len(thread.Command) > 204 || strings.Contains(thread.Command, "\n") {
				t.Errorf("the command is not one short line: %q", thread.Command)
			}
		}
	})
}
