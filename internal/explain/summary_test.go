package explain

import (
	"testing"

	"gostack/stack"
)

func TestAPoolsThreadIsIdleOnlyWithoutTheProgramsWork(t *testing.T) {
	const installed = "/usr/bin/shop"
	for function, idle := range map[string]int{"tokio::runtime::park::Inner::park": 1, "shop::stock::reserve": 0} {
		s := dumpOf(frame("syscall", "", libc), frame(function, "", installed), frame("tokio::runtime::blocking::pool::Inner::run", "", installed))
		s.Processes[0].Threads[0].Wait = &stack.Wait{Syscall: "futex"}
		if got := Summarize(s).Idle.Threads; got != idle {
			t.Errorf("in %s, %d threads are idle, want %d", function, got, idle)
		}
	}
}

func TestAStoppedThreadOfARuntimeIsNotIdle(t *testing.T) {
	for state, idle := range map[string]int{"sleeping": 1, "stopped": 0, "traced": 0} {
		s := dumpOf(frame("runtime.futex", "/go/src/runtime/sys_linux_amd64.s", app), frame("runtime.schedule", "/go/src/runtime/proc.go", app))
		s.Processes[0].Threads[0].State = state
		if got := Summarize(s).Idle.Threads; got != idle {
			t.Errorf("of one %s thread, %d are idle, want %d", state, got, idle)
		}
	}
}
