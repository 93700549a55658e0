package cli_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gostack/integration_test/internal/fixtures"
	"gostack/internal/procfs"
	tb "gostack/internal/testbed"
)

func TestDemoShowsItsDeadlockAndLeavesNoChild(t *testing.T) {
	t.Parallel()
	text := tb.Run(t, "demo", "--brief=false").OK(t)
	tb.WantText(t, text, "Thread 1 (LWP ", "[sync.Mutex.Lock]:", " in gostack/internal/cli/demo.transfer () at ")
	var pid int
	if _, err := fmt.Sscanf(text, "Process %d", &pid); err != nil || syscall.Kill(pid, 0) == nil {
		t.Fatalf("process %d is still there (%v)", pid, err)
	}
}

func TestTextHasPstacksShape(t *testing.T) {
	for flag, digits := range map[string]string{"-m64": "16", "-m32": "8"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			target := tb.StartAsleep(t, tb.Compile(t, "gcc", "chain.c", "-O2", "-g", flag))
			shape := `^Process ` + target.ID() + ` "chain" on \S+ at \d{4}-\d\d-\d\dT[\d:]{8}Z \((x86-64|i386), 1 thread, longest pause [\d.]+(µs|ms)\)\n` +
				`    command: \S+/chain\n(    its cgroup.*\n)*\n` +
				`Thread 1 \(LWP ` + target.ID() + ` "chain"\):\n    sleeping in pause: a signal\n` +
				`(#\d  0x[0-9a-f]{` + digits + `} in \S+ \((inlined|\+0x[0-9a-f]+)?\) (at \S+:\d+|from \S+)\n){5,}` +
				`\nSummary of .*:\n(    .*\n)+$`
			if text := tb.Run(t, target.ID()).OK(t); !regexp.MustCompile(shape).MatchString(text) {
				t.Fatalf("got:\n%s", text)
			}
		})
	}
}

func TestBadUsageIsNamed(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"":                         "which process?",
		"nginx":                    "--name nginx",
		"0":                        "not a process id",
		"99999999999":              "not a process id",
		"--frobnicate 1":           "unknown flag --frobnicate",
		"1 --depth":                "--depth needs a value",
		"1 --depth -3":             "0 or more",
		"1 --unwind magic":         "auto, fp, cfi",
		"1 -f yaml":                "text, json",
		"1 --deadline soon":        "want a duration",
		"1 --thread (":             "missing closing",
		"1 --tag colour":           "KEY=VALUE",
		"1 --sample moon":          `"moon" is no sampler`,
		"1 --debug-dir /no/such":   "no such file",
		"1 -o flame.svg":           "writes no .svg",
		"1 --timeout 5":            "--timeout does not apply",
		"1 --debuginfod":           "DEBUGINFOD_URLS",
		"1 --watch 5 --deadline 2": "shorter than --deadline",
		"demo now":                 "no arguments",
		"run --timeout 1":          "which command?",
		"run --timeout 1x -- true": "want a duration",
	} {
		t.Run(args, func(t *testing.T) { fixtures.WantRefusal(t, tb.Run(t, strings.Fields(args)...), 2, want, "--help") })
	}
}

func TestTargetsThatCannotBeDumpedAreExplained(t *testing.T) {
	t.Parallel()
	t.Run("no such process", func(t *testing.T) { fixtures.WantRefusal(t, tb.Run(t, "4194305"), 1, "4194305", "no such process") })
	t.Run("no such name", func(t *testing.T) {
		fixtures.WantRefusal(t, tb.Run(t, "--name", "no-such-name"), 1, "no process is called")
	})
	t.Run("zombie", func(t *testing.T) {
		zombie := tb.Launch(t, exec.Command("true"))
		tb.Eventually(t, "it has exited", func() bool { return tb.States(zombie.PID)[zombie.PID] == 'Z' })
		fixtures.WantRefusal(t, tb.Run(t, zombie.ID()), 1, "zombie", strconv.Itoa(os.Getpid()))
	})
	t.Run("kernel thread", func(t *testing.T) {
		if stat, _ := procfs.Root.Stat("/proc/2/stat"); stat.Name != "kthreadd" {
			tb.Unsupported(t, "the host's PID namespace")
		}
		fixtures.WantRefusal(t, tb.Run(t, "2"), 1, "kernel thread")
	})
	t.Run("itself", func(t *testing.T) {
		fixtures.WantRefusal(t, tb.Finish(t, exec.Command("sh", "-c", `exec "$0" $$`, tb.Gostack(t))), 1, "gostack itself")
	})
	t.Run("another user", func(t *testing.T) {
		fixtures.WantRefusal(t, tb.Finish(t, fixtures.AsNobody(t, exec.Command(tb.Gostack(t), fixtures.Sleeper(t).ID()))), 1, "another user (uid 0)", "sudo")
	})
	t.Run("container", func(t *testing.T) {
		tb.NeedRoot(t)
		confined := exec.Command(tb.Tool(t, "setpriv"), "--bounding-set=-sys_ptrace", tb.Gostack(t), fixtures.Sleeper(t).ID())
		fixtures.WantRefusal(t, tb.Finish(t, confined), 1, "--cap-add SYS_PTRACE")
	})
	t.Run("no such thread", func(t *testing.T) {
		fixtures.WantRefusal(t, tb.Run(t, fixtures.Sleeper(t).ID(), "--thread", "^x"), 1, "no thread matches")
	})
	t.Run("unwritable output", func(t *testing.T) {
		fixtures.WantRefusal(t, tb.Run(t, fixtures.Sleeper(t).ID(), "-o", "/no/such/dir/dump.txt"), 1, "cannot write /no/such/dir/dump.txt")
		fixtures.WantRefusal(t, tb.Run(t, fixtures.Sleeper(t).ID(), "-o", "/dev/full"), 1, "no space left")
	})
	t.Run("64 bits from 32", func(t *testing.T) {
		narrow := tb.GostackFor(t, "386")
		fixtures.WantRefusal(t, tb.Finish(t, exec.Command(narrow, fixtures.Sleeper(t).ID())), 1, "64-bit process", "32-bit gostack")
		target := tb.StartAsleep(t, tb.Compile(t, "gcc", "chain.c", "-O2", "-g", "-m32"))
		fixtures.WantChainWithLines(t, tb.Parse(t, tb.Finish(t, exec.Command(narrow, "-f", "json", target.ID())).OK(t)).Processes[0])
	})
}

func TestOneBadPIDDoesNotCostTheOthers(t *testing.T) {
	t.Parallel()
	first, second := fixtures.Sleeper(t), fixtures.Sleeper(t)
	r := tb.Run(t, first.ID(), "4194305", "-f", "json", second.ID(), first.ID())
	if s := tb.Parse(t, r.Stdout); r.Code != 1 || len(s.Processes) != 2 || s.Processes[0].PID != first.PID || s.Processes[1].PID != second.PID {
		t.Fatalf("got %+v", r)
	}
	tb.WantText(t, r.Stderr, "4194305")
}

func TestThreadsAndProcessesCanBeChosen(t *testing.T) {
	t.Parallel()
	target := fixtures.Crowd(t, "3", "1")
	all := tb.Dump(t, target.ID()).Threads
	tid := strconv.Itoa(all[2].TID)
	if p := tb.Dump(t, tid); p.PID != target.PID || len(p.Threads) != 4 {
		t.Errorf("a thread id gave process %d with %d threads", p.PID, len(p.Threads))
	}
	if got := tb.Dump(t, target.ID(), "--thread", tid).Threads; len(got) != 1 || got[0].TID != all[2].TID || got[0].Number != 3 {
		t.Errorf("--thread TID gave %+v", got)
	}
	if got := tb.Dump(t, target.ID(), "--thread=^sl.*r$").Threads; len(got) != 3 {
		t.Errorf("--thread REGEXP gave %d threads", len(got))
	}
	// The kernel cuts a name at 15 bytes.
	name := "a-long-name-for-" + target.ID()
	link := filepath.Join(tb.TempDir(t), name)
	tb.Check(t, os.Link(target.Cmd.Path, link))
	named := tb.StartAsleep(t, link, "1", "1")
	if s := tb.Snapshot(t, "--name", name); len(s.Processes) != 1 || s.Processes[0].PID != named.PID {
		t.Errorf("--name gave %+v", s.Processes)
	}
}

func TestOutputFileTakesItsFormatFromItsName(t *testing.T) {
	t.Parallel()
	dir := tb.TempDir(t)
	cmd := exec.Command(tb.Gostack(t), "-o", filepath.Join(dir, "dump-%p.json"), "--tag", "job=7", fixtures.Sleeper(t).ID())
	if out := tb.Finish(t, cmd).OK(t); out != "" {
		t.Errorf("printed %q", out)
	}
	data, err := os.ReadFile(filepath.Join(dir, fmt.Sprintf("dump-%d.json", cmd.Process.Pid)))
	tb.Check(t, err)
	if entries, _ := os.ReadDir(dir); len(entries) != 1 || tb.Parse(t, string(data)).Tags["job"] != "7" {
		t.Errorf("wrote %v: %s", entries, data)
	}
}

func TestFailedDumpKeepsTheOldOutput(t *testing.T) {
	t.Parallel()
	path := filepath.Join(tb.TempDir(t), "dump.txt")
	tb.Check(t, os.WriteFile(path, []byte("old"), 0o600))
	tb.Run(t, "-o", path, "4194305")
	if data, _ := os.ReadFile(path); string(data) != "old" {
		t.Fatalf("the file now holds %q", data)
	}
}

func TestClosedPipeEndsQuietly(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	tb.Check(t, err)
	defer writer.Close()
	tb.Check(t, reader.Close())
	cmd := exec.Command(tb.Gostack(t), "--no-lines", "--depth", "2", fixtures.Sleeper(t).ID())
	cmd.Stdout = writer
	if r := tb.Finish(t, cmd); r.Code != 0 || r.Stderr != "" {
		t.Fatalf("got %+v", r)
	}
}

func TestGroupPrintsIdenticalStacksOnce(t *testing.T) {
	t.Parallel()
	text := tb.Run(t, "--group", fixtures.Crowd(t, "40", "1").ID()).OK(t)
	many, one := strings.Index(text, "\nThreads: 40 (LWP "), strings.Index(text, "\nThread 1 (LWP ")
	if many < 0 || one < many || strings.Count(text, " in sleeper ") != 1 {
		t.Fatalf("got:\n%s", text)
	}
}

func TestSamplersAddTheirFigures(t *testing.T) {
	t.Parallel()
	r := tb.Run(t, "-f", "json", "--sample", "sched,memory,task,system,counters", fixtures.Crowd(t, "2", "1", "busy").ID())
	s := tb.Parse(t, r.OK(t))
	p := s.Processes[0]
	busy := tb.Thread(t, p, "busy")
	if s.System.TotalBytes < s.System.AvailableBytes || s.System.AvailableBytes == 0 || p.Memory.RSSBytes == 0 || p.Task.Threads != 4 || p.Threads[0].Sched.RunNS == 0 {
		t.Errorf("got %+v %+v %+v %+v", s.System, p.Memory, p.Task, p.Threads[0].Sched)
	}
	if (busy.Counters == nil) != strings.Contains(r.Stderr, "no counters: ") {
		t.Errorf("want counts or a note, got %+v and %q", busy.Counters, r.Stderr)
	}
}
