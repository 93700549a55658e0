package run_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	tb "gostack/internal/testbed"
)

func TestJobInheritsWhatItWouldWithoutUs(t *testing.T) {
	forBoth(t, func(t *testing.T, gostack []string) {
		heritage := tb.Compile(t, "gcc", "heritage.c")
		gostack = slices.Insert(gostack, 2, "--debug-dir", "/") // It must not inherit our descriptors.
		report := func(start ...string) string {
			cmd := command(append(start, heritage))
			cmd.Env = []string{"GOGC=50", "EMPTY="}
			return tb.Finish(t, cmd).OK(t)
		}
		if got, want := report(gostack...), report(); got != want {
			t.Errorf("got:\n%s\nwant:\n%s", got, want)
		}
		want := report(heritage)
		tb.WantText(t, want, "ignored 13\n", "blocked 15\n", "timer slack 123456\n", "limit 7: 200 ", "descriptor 15: ")
		builds := []string{gostack[0]}
		if runtime.GOARCH == "amd64" && gostack[1] == "run" {
			builds = append(builds, tb.GostackFor(t, "386"))
		}
		for _, build := range builds {
			if got := report(slices.Concat([]string{heritage, build}, gostack[1:])...); got != want {
				t.Errorf("%s gave:\n%s\nwant:\n%s", build, got, want)
			}
		}
	})
}

func TestScriptWithoutAnInterpreterLineRuns(t *testing.T) {
	forBoth(t, func(t *testing.T, gostack []string) {
		dir := tb.TempDir(t)
		// A child of ours writes it, so that no fork of a parallel test has it open.
		tb.Output(t, "sh", "-c", `echo 'exit $1' >"$0"; chmod +x "$0"`, filepath.Join(dir, "script"))
		cmd := command(gostack, "script", "9")
		cmd.Dir = dir
		cmd.Env = []string{"PATH=."}
		if r := tb.Finish(t, cmd); r.Code != 9 {
			t.Fatalf("got %+v", r)
		}
	})
}

func TestCtrlCEndsACallingLoop(t *testing.T) {
	forBoth(t, func(t *testing.T, gostack []string) {
		loop := `for i in 1 2; do "$@" sh -c 'echo ready; exec head -1'; exit 3; done`
		shell, _ := startLogged(t, command([]string{tb.Tool(t, "bash"), "-c", loop, "bash"}, gostack...))
		tb.Check(t, syscall.Kill(-shell.PID, syscall.SIGINT))
		wantEnd(t, shell, "signal: interrupt")
	})
}

func TestOtherSignalsReachTheJob(t *testing.T) {
	forBoth(t, func(t *testing.T, gostack []string) {
		job, _ := startLogged(t, command(gostack, "sh", "-c", `trap "echo caught" USR2 WINCH 37; echo ready; while :; do sleep 0.05; done`))
		for _, s := range []syscall.Signal{syscall.SIGUSR2, syscall.SIGWINCH, 37} {
			tb.Check(t, syscall.Kill(job.PID, s))
			job.Expect("caught")
		}
	})
}

func TestIgnoredSignalsCancelNothing(t *testing.T) {
	t.Parallel()
	job, log := startLogged(t, exec.Command("sh", "-c",
		`trap "" HUP INT TERM; exec "$0" run -- sh -c 'trap "exit 3" USR1; echo ready; while :; do sleep 0.05; done'`, tb.Gostack(t)))
	for _, s := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1} {
		tb.Check(t, syscall.Kill(job.PID, s))
	}
	wantEnd(t, job, "exit status 3")
	if log() != "" {
		t.Fatalf("got %s", log())
	}
}

func TestCancelledJobThatIgnoresSignalsIsKilled(t *testing.T) {
	t.Parallel()
	for _, s := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		t.Run(s.String(), func(t *testing.T) {
			t.Parallel()
			job, log := startGostack(t, "run", "--kill-after", "0.1", "--", "sh", "-c", `trap "" INT TERM; sleep 1000 & echo ready; wait`)
			tb.Check(t, syscall.Kill(job.PID, s))
			wantEnd(t, job, "exit status 137")
			wantNoneLeft(t, log(), 2)
		})
	}
}

func TestProfiledJobThatIgnoresSignalsIsKilled(t *testing.T) {
	t.Parallel()
	for name, insist := range map[string]bool{"one signal": false, "many": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gostack, _ := startGostack(t, "profile", "-o", "/dev/null", "--", "sh", "-c", `trap "" INT TERM; echo ready; echo $$; exec sleep 1000`)
			job, err := strconv.Atoi(gostack.Next())
			tb.Check(t, err)
			tb.Check(t, syscall.Kill(gostack.PID, syscall.SIGINT))
			tb.Eventually(t, "the job has ended", func() bool {
				if insist {
					tb.Check(t, syscall.Kill(gostack.PID, syscall.SIGTERM))
				}
				state, exists := tb.States(job)[job]
				return !exists || state == 'Z'
			})
		})
	}
}

// unshare returns the start of a command line for new namespaces.
func unshare(t *testing.T, flags ...string) []string {
	t.Helper()
	tb.NeedRoot(t)
	start := slices.Concat([]string{tb.Tool(t, "unshare"), "--pid", "--fork", "--kill-child"}, flags)
	if tb.Finish(t, command(start, "true")).Code != 0 {
		tb.Unsupported(t, "the right to make namespaces")
	}
	return start
}

func TestJobUnderTheProcOfAnotherNamespace(t *testing.T) {
	t.Parallel()
	inside := append(unshare(t), tb.Gostack(t))
	if r := tb.Finish(t, command(inside, "run", "--timeout", "60", "--", "sh", "-c", "exit 7")); r.Code != 7 {
		t.Errorf("run gave %+v", r)
	}
	// The subshell's message shows that the whole tree got TERM.
	hung := tb.Finish(t, command(inside, "run", "--idle", "2", "--kill-after", "60", "--", "sh", "-c",
		`(trap "echo ended; exit" TERM; echo ready; while :; do sleep 0.05; done) & wait`))
	tb.WantText(t, hung.Stderr, "/proc belongs to another PID namespace")
	if hung.Code != 124 || strings.Contains(hung.Stderr, "Process ") || hung.Stdout == "ready\n" {
		t.Errorf("a hung job gave %+v", hung)
	}
	profile := tb.Finish(t, command(inside, "profile", "--", "sh", "-c", "sleep 0.1; echo finished; exit 7"))
	tb.WantText(t, profile.Stderr, "/proc belongs to another PID namespace")
	if profile.Code != 1 || profile.Stdout != "finished\n" {
		t.Errorf("profile gave %+v", profile)
	}
}

func TestJobThatProcHides(t *testing.T) {
	t.Parallel()
	dir := tb.TempDir(t)
	const setUp = `mount -t proc -o hidepid=2 proc /proc && mount -t tmpfs tmpfs "$0" && cp /bin/sleep "$0" && chmod u+s "$0/sleep" &&
		exec setpriv --reuid 65534 --regid 65534 --clear-groups "$@"`
	inside := append(unshare(t, "--mount"), "sh", "-c", setUp, dir, tb.Gostack(t))
	sleep := filepath.Join(dir, "sleep")
	tb.Finish(t, command(inside, "run", "--timeout", "60", "--", sleep, "0.1")).OK(t)
	profile := tb.Finish(t, command(inside, "profile", "--", sleep, "0.3"))
	tb.WantText(t, profile.Stderr, "cannot ")
	hung := tb.Finish(t, command(inside, "run", "--timeout", "0.5", "--", sleep, "1000"))
	if hung.Code != 124 || strings.Contains(hung.Stderr, "still there") {
		t.Errorf("a hung job gave %+v", hung)
	}
}

func TestFullDiskEndsTheProfileButNotTheJob(t *testing.T) {
	t.Parallel()
	file := filepath.Join(tb.TempDir(t), "profile.jsonl")
	job, log := startGostack(t, "profile", "-o", file, "--", "sh", "-c", "echo ready; read line; echo finished; exit 7")
	var saved []byte
	tb.Eventually(t, "a tick is saved", func() bool {
		saved, _ = os.ReadFile(file)
		return strings.Count(string(saved), `"tick"`) > 3
	})
	size := uint64(len(saved) + 2000)
	tb.Check(t, unix.Prlimit(job.PID, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: size}, nil))
	tb.Eventually(t, "it has said so", func() bool { return strings.Contains(log(), "cannot write") })
	job.Send("")
	job.Expect("finished")
	wantEnd(t, job, "exit status 7")
	tb.WantText(t, tb.Run(t, "report", file).OK(t), "Hottest functions", `"sh"`)
}

func TestProfileThatCannotBeSavedIsPrinted(t *testing.T) {
	t.Parallel()
	r := tb.Finish(t, exec.Command("sh", "-c", `ulimit -f 1; exec "$0" profile -o "$1" -- sleep 0.2`, tb.Gostack(t), filepath.Join(tb.TempDir(t), "profile.html")))
	tb.WantText(t, r.Stderr, "ticks wanted", "cannot write")
	if r.Code != 1 {
		t.Fatalf("got %+v", r)
	}
}

// fullPipe returns a pipe that is full, and that nobody reads.
func fullPipe(t *testing.T) *os.File {
	t.Helper()
	reader, writer, err := os.Pipe()
	tb.Check(t, err)
	t.Cleanup(func() {
		_ = reader.Close()
		_ = writer.Close()
	})
	size, err := unix.FcntlInt(writer.Fd(), unix.F_GETPIPE_SZ, 0)
	tb.Check(t, err)
	_, err = writer.Write(make([]byte, size))
	tb.Check(t, err)
	return writer
}

func TestOneTERMIsEnoughWhenOutputIsBlocked(t *testing.T) {
	t.Parallel()
	const waits = "echo $$; exec sleep 1000"
	for name, c := range map[string]struct {
		args []string
		end  string
	}{
		"streamed":     {[]string{"profile", "-f", "json", "-o", "/dev/stderr", "--", "sh", "-c", waits}, "exit status 1"},
		"added up":     {[]string{"profile", "-o", "/dev/stderr", "--", "sh", "-c", waits}, "exit status 1"},
		"only the log": {[]string{"profile", "-o", "/dev/null", "--", "sh", "-c", waits}, "exit status 0"},
		"relayed":      {[]string{"run", "--idle", "1000", "--", "sh", "-c", "echo $$; echo last >&2"}, "exit status 0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command(tb.Gostack(t), c.args...)
			cmd.Stderr = fullPipe(t)
			gostack := tb.Launch(t, cmd)
			job, err := strconv.Atoi(gostack.Next())
			tb.Check(t, err)
			gone := func() bool { return len(tb.States(job)) == 0 }
			if c.args[0] == "run" {
				tb.Eventually(t, "the job has ended", gone)
			}
			tb.Check(t, syscall.Kill(gostack.PID, syscall.SIGTERM))
			wantEnd(t, gostack, c.end)
			if !gone() {
				t.Fatal("the job is left")
			}
		})
	}
}

func TestChildrenThatTheShellLeftUsAreNoPartOfTheJob(t *testing.T) {
	t.Parallel()
	dir := tb.TempDir(t)
	run := func(args ...string) tb.Result {
		// The reader of gostack's output is its child, and says "end" unless it is killed.
		script := `rm -f fifo; mkfifo fifo; (cat fifo; echo end) & exec "$0" run "$@" >fifo`
		cmd := command([]string{"sh", "-c", script, tb.Gostack(t)}, args...)
		cmd.Dir = dir
		return tb.Finish(t, cmd)
	}
	hung := run("--timeout", "0.1", "--", "sleep", "1000")
	if hung.Code != 124 || hung.Stdout != "end\n" || strings.Count(hung.Stderr, "\nProcess ") != 1 {
		t.Errorf("a hung job gave %+v", hung)
	}
	if healthy := run("--", "echo", "done"); healthy.Stdout != "done\nend\n" || healthy.Stderr != "" {
		t.Errorf("a healthy job gave %+v", healthy)
	}
}

func TestFullDiskUnderTheRelayIsReportedAndSparesTheJob(t *testing.T) {
	t.Parallel()
	for exit, want := range map[string]int{"0": 125, "3": 3} {
		// This is more than a pipe holds, so the job is still writing after the first failure.
		job := `head -c 1000000 /dev/zero && echo finished >&2; exit ` + exit
		r := tb.Finish(t, exec.Command("sh", "-c", `exec "$0" run --idle 1000 -- sh -c "$1" >/dev/full`, tb.Gostack(t), job))
		tb.WantText(t, r.Stderr, "finished\n", "output was lost: no space left on device")
		if r.Code != want {
			t.Errorf("exit %s gave %+v", exit, r)
		}
	}
}
