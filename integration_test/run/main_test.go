// These tests start commands under "gostack run" and "gostack profile".
package run_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	// The tests run a binary, so only this tells the test cache that they
	// depend on its source.
	_ "gostack/internal/cli"
	tb "gostack/internal/testbed"
)

func TestMain(m *testing.M) { tb.Main(m) }

// startGostack starts gostack without a terminal, and waits until its job is ready.
func startGostack(t *testing.T, args ...string) (p *tb.Program, log func() string) {
	t.Helper()
	return startLogged(t, exec.Command(tb.Gostack(t), args...))
}

func startLogged(t *testing.T, cmd *exec.Cmd) (p *tb.Program, log func() string) {
	t.Helper()
	file, err := os.Create(filepath.Join(tb.TempDir(t), "log"))
	tb.Check(t, err)
	defer file.Close()
	cmd.Stderr = file
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	p = tb.Launch(t, cmd)
	p.Expect("ready")
	return p, func() string {
		data, _ := os.ReadFile(file.Name())
		return string(data)
	}
}

// wantEnd waits, though not for ever, until a program has ended in some way.
func wantEnd(t *testing.T, p *tb.Program, want string) {
	t.Helper()
	tb.Eventually(t, "gostack has ended", func() bool { return tb.States(p.PID)[p.PID] == 'Z' })
	_ = p.Cmd.Wait() // Its state says what happened.
	if got := p.Cmd.ProcessState.String(); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

// forBoth runs a test with each of the command lines that start a job.
func forBoth(t *testing.T, test func(t *testing.T, gostack []string)) {
	t.Parallel()
	for _, args := range [][]string{{"run", "--"}, {"profile", "-o", "/dev/null", "--"}} {
		t.Run(args[0], func(t *testing.T) {
			t.Parallel()
			test(t, append([]string{tb.Gostack(t)}, args...))
		})
	}
}

// command joins a command line and some more words.
func command(start []string, more ...string) *exec.Cmd {
	return exec.Command(start[0], append(start[1:len(start):len(start)], more...)...)
}
