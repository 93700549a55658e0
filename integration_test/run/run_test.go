package run_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"gostack/integration_test/internal/fixtures"
	"gostack/internal/procfs"
	tb "gostack/internal/testbed"
)

func wantNoneLeft(t *testing.T, log string, least int) {
	t.Helper()
	processes := regexp.MustCompile(`(?m)^Process (\d+) `).FindAllStringSubmatch(log, -1)
	if len(processes) < least {
		t.Fatalf("want %d processes in:\n%s", least, log)
	}
	for _, m := range processes {
		pid, _ := strconv.Atoi(m[1])
		if stat, err := procfs.Root.Stat(procfs.Path(pid, "stat")); err == nil && !stat.Dead() {
			t.Errorf("process %d (%s) is left", pid, stat.Name)
		}
	}
}

// runUntilHung runs a job under a timeout, and a longer one if it had not hung by then.
func runUntilHung(t *testing.T, mark string, job ...string) tb.Result {
	t.Helper()
	for seconds := 1; ; seconds *= 2 {
		r := tb.Run(t, append([]string{"run", "--timeout", strconv.Itoa(seconds), "--"}, job...)...)
		if r.Code != 124 || seconds > 32 {
			t.Fatalf("got %+v", r)
		}
		if strings.Contains(r.Stderr, mark) {
			return r
		}
	}
}

func TestHungJobsEndWithTheirStacks(t *testing.T) {
	for name, job := range map[string]func(*testing.T) (command string, marks []string){
		"go test": func(t *testing.T) (string, []string) {
			tb.GoBuild{Test: true, Args: []string{"-ldflags=-s -w"}}.Build(t, "hungtest") // fills the build cache
			return "cd " + tb.Fixture("hungtest") + " && CGO_ENABLED=0 go test -vet=off", []string{"hungtest.TestThatHangs () at ", fmt.Sprintf("hung_test.go:%d", tb.Line(t, "hungtest/hung_test.go", "// hangs here"))}
		},
		"python": func(t *testing.T) (string, []string) {
			return tb.Tool(t, "/usr/bin/python3") + " " + tb.Fixture("hung.py"), []string{"\nDeadlock: ", `the exit of process `, "waits for room in pipe", "wait4 (", "_PyEval_EvalFrameDefault"}
		},
		"c++": func(t *testing.T) (string, []string) {
			return tb.Compile(t, "g++", "bank.cc", "-O2", "-g"), []string{"\nDeadlock: ", "mutex bank::savings", " in bank::transfer "}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			command, marks := job(t)
			makefile := filepath.Join(tb.TempDir(t), "Makefile")
			tb.Check(t, os.WriteFile(makefile, []byte("test:\n\t"+command+"\n"), 0o644))
			r := runUntilHung(t, marks[0], "sh", "-c", tb.Tool(t, "make")+" -f "+makefile+"; echo unreachable")
			tb.WantText(t, r.Stderr, append(marks, "the command has not finished in ", `"make"`, "command: sh -c ")...)
			wantNoneLeft(t, r.Stderr, 3)
		})
	}
}

func TestHealthyCommandPassesThrough(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--timeout=100", "--idle=100"} {
		cmd := exec.Command(tb.Gostack(t), "run", flag, "sh", "-c", `cat; cat <&3; echo "$0" >&2; exit 7`, "--idle")
		extra, err := os.Open(tb.Fixture("empty.c"))
		tb.Check(t, err)
		defer extra.Close()
		cmd.Stdin, cmd.ExtraFiles = strings.NewReader("input\n"), []*os.File{extra}
		if r := tb.Finish(t, cmd); r != (tb.Result{Stdout: "input\nint main(void) { return 0; }\n", Stderr: "--idle\n", Code: 7}) {
			t.Errorf("%s: got %+v", flag, r)
		}
		if r := tb.Run(t, "run", flag, "--", "sh", "-c", "kill -USR1 $$"); r.Code != 128+int(syscall.SIGUSR1) {
			t.Errorf("%s: a signal gave %+v", flag, r)
		}
	}
	// Without --idle the command has our very descriptors.
	same := tb.Finish(t, exec.Command("sh", "-c", `readlink /proc/self/fd/1; "$0" run -- readlink /proc/self/fd/1`, tb.Gostack(t))).OK(t)
	if lines := strings.Fields(same); lines[0] != lines[1] {
		t.Errorf("got %q", same)
	}
}

func TestCommandThatCannotStart(t *testing.T) {
	t.Parallel()
	fixtures.WantRefusal(t, tb.Run(t, "run", "--", "no-such-command"), 127, "no-such-command", "not found")
	fixtures.WantRefusal(t, tb.Run(t, "run", "--", "/no/such/path"), 127, "/no/such/path")
	fixtures.WantRefusal(t, tb.Run(t, "run", "--", tb.Fixture("empty.c")), 126, "permission denied")
	fixtures.WantRefusal(t, tb.Run(t, "run", "--idle", "5", "--", "/"), 126, "directory")
	fixtures.WantRefusal(t, tb.Run(t, "run", "-o", "/no/such/dump.txt", "--", "echo", "ran"), 125, "cannot write")
}

func TestStubbornAndDaemonisedProcessesAreEnded(t *testing.T) {
	t.Parallel()
	artefact := filepath.Join(tb.TempDir(t), "hang.json")
	r := tb.Run(t, "run", "--idle", "1", "--kill-after", "200ms", "-o", artefact, "--", "sh", "-c",
		`trap "" TERM; (setsid "$0" &) | head -1; sleep 1000`, tb.Compile(t, "gcc", "chain.c", "-O2", "-g"))
	if r.Code != 124 {
		t.Fatalf("got %+v", r)
	}
	tb.WantText(t, r.Stderr, "printed nothing for 1s")
	wantNoneLeft(t, r.Stderr, 1)
	if r.Stdout == "ready\n" { // else the machine was too slow to start it in a second
		tb.WantText(t, r.Stderr, " in middle ")
		saved, err := os.ReadFile(artefact)
		tb.Check(t, err)
		tb.WantText(t, string(saved), `"function":"middle"`)
	}
}

func TestFloodIsRelayedWholeAndInOrder(t *testing.T) {
	t.Parallel()
	const script = `i=0; while [ $i -lt 2000 ]; do echo out $i; echo err $i >&2; i=$((i+1)); done; head -c 20000000 /dev/zero; (sleep 3 &)`
	got := tb.Finish(t, exec.Command("sh", "-c", `"$0" run --idle 100 -- sh -c "$1" 2>&1`, tb.Gostack(t), script)).OK(t)
	var want bytes.Buffer
	for i := range 2000 {
		fmt.Fprintf(&want, "out %d\nerr %[1]d\n", i)
	}
	want.Write(make([]byte, 20000000))
	if got != want.String() {
		t.Fatalf("got %d bytes, want %d in order", len(got), want.Len())
	}
	endless := exec.Command(tb.Gostack(t), "run", "--idle", "100", "--timeout", "0.5", "--", "yes")
	endless.Stdout = io.Discard
	if r := tb.Finish(t, endless); r.Code != 124 {
		t.Fatalf("got %+v", r)
	}
}

func TestUnreadLogDoesNotKeepTheJobAlive(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	tb.Check(t, err)
	defer func() { _, _ = reader.Close(), writer.Close() }()
	cmd := exec.Command(tb.Gostack(t), "run", "--timeout", "0.3", "--deadline", "1", "--", "sh", "-c", "yes >&2")
	cmd.Stderr = writer
	job := tb.Launch(t, cmd)
	wantEnd(t, job, "exit status 124")
}

func TestCancelledJobIsDumpedAndThenSignalled(t *testing.T) {
	for signal, end := range map[syscall.Signal]string{
		syscall.SIGTERM: "exit status 143", syscall.SIGHUP: "exit status 129", syscall.SIGINT: "signal: interrupt",
	} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			job, log := startGostack(t, "run", "--", tb.Tool(t, "bash"), "-c", `(trap "" TERM HUP INT; exec sleep 1000) & "$0"; true`, tb.Compile(t, "gcc", "chain.c", "-O2", "-g"))
			tb.Check(t, syscall.Kill(job.PID, signal))
			wantEnd(t, job, end)
			tb.WantText(t, log(), "cancelled with "+unix.SignalName(signal), " in middle ")
			wantNoneLeft(t, log(), 3)
		})
	}
}

func TestSIGQUITDumpsAndGoesOn(t *testing.T) {
	t.Parallel()
	job, log := startGostack(t, "run", "--", "sh", "-c", `trap "echo usr1" USR1; echo ready; until read line; do :; done; exit 3`)
	tb.Check(t, syscall.Kill(job.PID, syscall.SIGQUIT))
	tb.Eventually(t, "it has dumped", func() bool { return strings.Contains(log(), "Thread 1 ") })
	tb.Check(t, syscall.Kill(job.PID, syscall.SIGUSR1))
	job.Expect("usr1")
	job.Send("")
	wantEnd(t, job, "exit status 3")
}

// onTerminal runs a shell command with a terminal for its output.
func onTerminal(t *testing.T, command string, env ...string) string {
	t.Helper()
	cmd := exec.Command(tb.Tool(t, "script"), "--quiet", "--return", "--command", command, "/dev/null")
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "TERM=xterm", "GOSTACK=" + tb.Gostack(t)}, env...)
	input, err := cmd.StdinPipe() // kept open, since script passes an end of input on
	tb.Check(t, err)
	defer input.Close()
	return tb.Finish(t, cmd).OK(t)
}

func TestIdleKeepsATerminalATerminal(t *testing.T) {
	t.Parallel()
	got := onTerminal(t, `stty cols 93; "$GOSTACK" run --idle 100 -- sh -c 'test -t 1 && test -t 2 && stty size <&1'`)
	if !strings.HasSuffix(got, " 93\r\n") {
		t.Fatalf("got %q", got)
	}
}

func TestColourOnlyOnATerminal(t *testing.T) {
	t.Parallel()
	command := `"$GOSTACK" ` + tb.StartAsleep(t, tb.Compile(t, "gcc", "chain.c", "-O2", "-g")).ID()
	if !strings.Contains(onTerminal(t, command), "\x1b[") || strings.Contains(onTerminal(t, command, "NO_COLOR=1"), "\x1b") || strings.Contains(onTerminal(t, command+" | cat"), "\x1b") {
		t.Fatal("want colour on a terminal, and none under NO_COLOR or into a pipe")
	}
}
