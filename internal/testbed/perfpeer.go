package testbed

import (
	"os/exec"
	"sync"
	"testing"
)

var perfWorks = sync.OnceValue(func() bool {
	return exec.Command("perf", "stat", "-e", "cpu-clock:k", "true").Run() == nil
})

// Perf returns the path of perf, or skips the test unless perf may sample the kernel too.
func Perf(t testing.TB) string {
	t.Helper()
	path := Tool(t, "perf")
	NeedRoot(t)
	if !perfWorks() {
		Unsupported(t, "a kernel that allows perf events")
	}
	return path
}
