package dump

import (
	"context"
	"sync"
	"testing"

	"gostack/internal/runtimes"
	"gostack/internal/source"
	"gostack/internal/source/live"
	"gostack/internal/target"
	"gostack/internal/target/trace"
	tb "gostack/internal/testbed"
)

func TestMain(m *testing.M) { tb.Main(m) }

// meddler is a runtime that does something whenever a thread has been captured.
type meddler struct {
	runtimes.Absent
	meddle func()
}

func (m meddler) Notice(int, *trace.Trace) bool {
	m.meddle()
	return false
}

func TestAThreadThatBeginsDuringADumpIsInIt(t *testing.T) {
	for _, stop := range []source.Stop{source.StopEach, source.StopNone} {
		program := tb.Start(t, tb.Compile(t, "gcc", "stages.c", "-O2", "-g", "-ldl"))
		startThread := sync.OnceFunc(func() {
			program.Send("thread")
			program.Expect("done")
			tb.AwaitAsleep(t, program.PID, 1)
		})
		plug := func(runtimes.Process) runtimes.Runtime { return meddler{meddle: startThread} }
		session := target.NewSession(target.Options{Open: live.OpenImage, Stop: stop, Runtimes: []runtimes.Plug{plug}}, func(string) {})
		snapshot, failures := Live(context.Background(), session, []int{program.PID}, Request{})
		if len(failures) > 0 {
			t.Fatal(failures)
		}
		tb.WantWhole(t, tb.Thread(t, snapshot.Processes[0], "latecomer"), "latecomer")
	}
}
