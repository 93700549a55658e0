package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// StartDumpable starts a program that may leave a core, in a directory of its own.
func StartDumpable(t *testing.T, path string, args ...string) *Program {
	t.Helper()
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.Env = TempDir(t), append(os.Environ(), "GOTRACEBACK=crash")
	p := Launch(t, cmd)
	p.Expect("ready")
	AwaitAsleep(t, p.PID, 0)
	return p
}

// CoreAfter returns the core that the kernel writes when end kills a program.
func CoreAfter(t *testing.T, p *Program, end func()) string {
	t.Helper()
	pattern, err := os.ReadFile("/proc/sys/kernel/core_pattern")
	if err != nil || strings.ContainsAny(string(pattern), "|@/") || strings.TrimSpace(string(pattern)) == "" {
		Unsupported(t, "a core_pattern that writes to the working directory")
	}
	if unix.Prlimit(p.PID, unix.RLIMIT_CORE, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}, nil) != nil {
		Unsupported(t, "no hard limit on the size of cores")
	}
	end()
	Eventually(t, "the program has died", func() bool {
		states := States(p.PID)
		return len(states) == 1 && states[p.PID] == 'Z'
	})
	_ = p.Cmd.Wait()
	cores, _ := filepath.Glob(filepath.Join(p.Cmd.Dir, "*"))
	if len(cores) != 1 {
		t.Fatalf("it ended with %v and left %q", p.Cmd.ProcessState, cores)
	}
	return cores[0]
}

// KernelCore aborts a program, and returns its core.
func KernelCore(t *testing.T, p *Program) string {
	t.Helper()
	return CoreAfter(t, p, func() { Check(t, syscall.Kill(p.PID, syscall.SIGABRT)) })
}

// Gcore has gdb write the core of a program, which lives on.
func Gcore(t *testing.T, p *Program) string {
	t.Helper()
	path := filepath.Join(TempDir(t), "core")
	// This is what the gcore script runs, but for the debug files, which only cost time.
	Output(t, "gdb", "--nx", "--batch", "--readnever", "-iex", "set auto-solib-add off", "-p", p.ID(), "-ex", "gcore "+path)
	return path
}

// CoreWriters has both ways to get a core.
var CoreWriters = map[string]func(*testing.T, *Program) string{"kernel": KernelCore, "gcore": Gcore}
