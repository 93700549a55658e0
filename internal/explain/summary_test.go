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
