// These tests check waits and verdicts on real programs. They run as on a
// production host, without libc's debug file.
package waits_test

import (
	"os/exec"
	"syscall"
	"testing"

	// The tests run a binary, so only this tells the test cache that they
	// depend on its source.
	_ "gostack/internal/cli"
	"gostack/internal/procfs"
	tb "gostack/internal/testbed"
)

func TestMain(m *testing.M) { tb.Main(m) }

func compile(t *testing.T, compiler, fixture string, flags ...string) string {
	t.Helper()
	tb.HideLibcDebugFile(t)
	return tb.Compile(t, compiler, fixture, flags...)
}

func stuck(t *testing.T, flags ...string) string {
	t.Helper()
	return compile(t, "gcc", "stuck.c", append(flags, "-O2")...)
}

// startTree starts a mode of a fixture, and waits until its children sleep too.
func startTree(t *testing.T, program, mode string) (target *tb.Program, children []int, dir string) {
	t.Helper()
	dir = tb.TempDir(t)
	target = tb.StartAsleep(t, program, mode, dir)
	return target, sleepingChildren(t, target), dir
}

func sleepingChildren(t *testing.T, target *tb.Program) []int {
	t.Helper()
	children := procfs.ChildrenOf(target.PID)
	for _, child := range children {
		tb.AwaitAsleep(t, child, 0)
	}
	return children
}

func needNamespaces(t *testing.T) {
	t.Helper()
	tb.NeedRoot(t)
	if exec.Command(tb.Tool(t, "unshare"), "--pid", "--mount-proc", "--fork", "true").Run() != nil {
		tb.Unsupported(t, "mount and PID namespaces")
	}
}

// inPIDNamespace starts a program as process 1, and waits until it sleeps.
func inPIDNamespace(t *testing.T, program string, args ...string) *tb.Program {
	t.Helper()
	needNamespaces(t)
	cmd := exec.Command(program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}
	target := tb.Launch(t, cmd)
	target.Expect("ready")
	tb.AwaitAsleep(t, target.PID, 0)
	return target
}
