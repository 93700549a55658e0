package golang_test

import (
	"reflect"
	"slices"
	"testing"

	"gostack/internal/runtimes/runtimetest"
	"gostack/internal/source/replay"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

func TestMain(m *testing.M) { tb.Main(m) }

// recordParked records a program with goroutines in many states, and ends it.
func recordParked(t testing.TB) (*replay.Recording, runtimetest.Result) {
	t.Helper()
	program := tb.StartAsleep(t, tb.GoBuild{}.Build(t, "parked"))
	recording, live := runtimetest.Record(t, program.PID)
	tb.Check(t, program.Cmd.Process.Kill())
	_ = program.Cmd.Wait() // It reports the signal.
	return recording, live
}

// ownStacks returns the functions of the program's goroutines, by id.
func ownStacks(p *stack.Process) map[uint64][]string {
	stacks := map[uint64][]string{}
	for _, g := range p.Goroutines {
		if !g.Runtime {
			for _, id := range g.IDs {
				stacks[id] = tb.Functions(g.Frames)
			}
		}
	}
	return stacks
}

func TestARecordingShowsTheGoroutinesOfAProcessThatIsGone(t *testing.T) {
	recording, live := recordParked(t)
	replayed := runtimetest.Replay(t, recording).Processes[0]
	if !slices.ContainsFunc(replayed.Goroutines, func(g *stack.Goroutine) bool { return tb.HasChain(g.Frames, "runtime.selectgo", "main.choose") }) {
		t.Fatalf("the goroutine in select is missing from %v", ownStacks(replayed))
	}
	if got, want := ownStacks(replayed), ownStacks(live.Processes[0]); !reflect.DeepEqual(got, want) {
		t.Fatalf("the recording has %v, and the process had %v", got, want)
	}
}

func FuzzDamagedRuntime(f *testing.F) {
	recording, _ := recordParked(f)
	runtimetest.Fuzz(f, recording, nil)
}
