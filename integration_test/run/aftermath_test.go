package run_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
)

func TestRunNamesTheFatalSignalOnALineOfItsOwn(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--timeout=100", "--idle=100"} {
		r := tb.Run(t, "run", flag, "--", "sh", "-c", "printf half >&2; kill -KILL $$")
		if want := `^half\ngostack: sh \(process \d+\) died of SIGKILL \(killed\)\n$`; r.Code != 137 || !regexp.MustCompile(want).MatchString(r.Stderr) {
			t.Errorf("%s: got %+v", flag, r)
		}
	}
	for _, quiet := range []string{"exit 139", "kill -PIPE $$"} {
		if r := tb.Run(t, "run", "--", "sh", "-c", quiet); r.Stderr != "" {
			t.Errorf("%s: got %+v", quiet, r)
		}
	}
	hung := tb.Run(t, "run", "--timeout", "0.1", "--", "sleep", "1000")
	if !strings.HasPrefix(hung.Stderr, "\ngostack: ") || strings.Contains(hung.Stderr, "died of") {
		t.Errorf("a hung job gave %+v", hung)
	}
}

func TestRunSaysWhereTheCoreWent(t *testing.T) {
	t.Parallel()
	pattern, err := os.ReadFile("/proc/sys/kernel/core_pattern")
	if err != nil || strings.ContainsAny(string(pattern), "|@/") || tb.Output(t, "sh", "-c", "ulimit -Hc") != "unlimited\n" {
		tb.Unsupported(t, "cores of any size in the working directory")
	}
	crash := func(limit string) string {
		cmd := exec.Command("sh", "-c", `ulimit -c $1; exec "$0" run -- sh -c 'kill -SEGV $$'`, tb.Gostack(t), limit)
		cmd.Dir = tb.TempDir(t)
		return tb.Finish(t, cmd).Stderr
	}
	tb.WantText(t, crash("0"), "died of SIGSEGV (segmentation fault); it left no core", "ulimit -c unlimited")
	message := crash("unlimited")
	advice := regexp.MustCompile(`"gostack core (/.+)"`).FindStringSubmatch(message)
	if advice == nil {
		t.Fatalf("got %q", message)
	}
	tb.WantText(t, tb.Run(t, "core", "--no-lines", advice[1]).OK(t), "Signal: SIGSEGV")
}

func TestRunNamesAChildThatHoldsItsOutput(t *testing.T) {
	t.Parallel()
	job, log := startGostack(t, "run", "--", "sh", "-c", `sleep 1000 & echo ready`)
	defer func() { _ = syscall.Kill(-job.PID, syscall.SIGKILL) }()
	wantEnd(t, job, "exit status 0")
	if !regexp.MustCompile(`^\ngostack: the command has exited, but its output is still held open by process \d+ "`).MatchString(log()) {
		t.Errorf("got %q", log())
	}

	detached, log := startGostack(t, "run", "--", "sh", "-c", `echo ready; exec >/dev/null; sleep 1000 &`)
	defer func() { _ = syscall.Kill(-detached.PID, syscall.SIGKILL) }()
	wantEnd(t, detached, "exit status 0")
	if log() != "" {
		t.Errorf("a child with another output gave %q", log())
	}
}

func TestProcessUnderTheProcOfAnotherNamespaceIsRefused(t *testing.T) {
	t.Parallel()
	inside := append(unshare(t), "sh", "-c", `sleep 1000 & "$0" "$@" $!`, tb.Gostack(t))
	for _, verb := range [][]string{nil, {"profile", "-d", "1"}} {
		fixtures.WantRefusal(t, tb.Finish(t, command(inside, verb...)), 1, "/proc belongs to another PID namespace")
	}
}
