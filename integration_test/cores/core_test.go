package cores_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

// eachKindOfCore runs a test for both writers and both word sizes.
func eachKindOfCore(t *testing.T, test func(t *testing.T, write func(*testing.T, *tb.Program) string, width string)) {
	t.Helper()
	for _, kind := range fixtures.Combinations([]string{"kernel", "gcore"}, []string{"-m64", "-m32"}) {
		t.Run(strings.Join(kind, " "), func(t *testing.T) {
			t.Parallel()
			test(t, tb.CoreWriters[kind[0]], kind[1])
		})
	}
}

func threadByID(t *testing.T, p *stack.Process, tid int) *stack.Thread {
	t.Helper()
	i := slices.IndexFunc(p.Threads, func(thread *stack.Thread) bool { return thread.TID == tid })
	if i < 0 {
		t.Fatalf("no thread %d", tid)
	}
	return p.Threads[i]
}

func TestCoreEqualsTheLiveDumpAndEuStack(t *testing.T) {
	eachKindOfCore(t, func(t *testing.T, write func(*testing.T, *tb.Program) string, width string) {
		program := tb.Compile(t, "g++", "bank.cc", "-O2", "-g", width)
		target := tb.StartDumpable(t, program)
		live := tb.Snapshot(t, target.ID())
		tb.AwaitAsleep(t, target.PID, 0)
		core := write(t, target)
		dead := tb.Snapshot(t, "core", core)
		was, is := live.Processes[0], dead.Processes[0]
		if is.PID != was.PID || is.Name != was.Name || is.Arch != was.Arch || len(is.Threads) != 3 || len(is.Notes) > 0 || !slices.Equal(is.Modules, was.Modules) {
			t.Fatalf("the core has %+v, and the process had %+v", is, was)
		}
		if len(dead.Deadlocks) != 1 || !reflect.DeepEqual(dead.Deadlocks, live.Deadlocks) {
			t.Errorf("the core has %+v, and the process had %+v", dead.Deadlocks, live.Deadlocks)
		}
		peer := fixtures.EuStack(t, "--core", core, "--executable", program)
		for _, want := range was.Threads {
			got := threadByID(t, is, want.TID)
			if !reflect.DeepEqual(got.Frames, want.Frames) || got.End != stack.Complete || got.State != want.State || !reflect.DeepEqual(got.Wait, want.Wait) {
				t.Errorf("the core has %+v, and the process had %+v", got, want)
			}
			if pcs := fixtures.Addresses(slices.DeleteFunc(got.Frames, func(f stack.Frame) bool { return f.Inlined })); !slices.Equal(pcs, fixtures.Addresses(peer[want.TID])) {
				t.Errorf("thread %d: %v; eu-stack has %v", want.TID, pcs, fixtures.Addresses(peer[want.TID]))
			}
		}
	})
}

func TestCoreShowsWhatEachThreadWaitedFor(t *testing.T) {
	eachKindOfCore(t, func(t *testing.T, write func(*testing.T, *tb.Program) string, width string) {
		target := tb.StartDumpable(t, tb.Compile(t, "gcc", "fatal.c", "-O2", "-g", width), "fault")
		// After this stop, the sleep goes on as restart_syscall.
		tb.Run(t, "--no-lines", target.ID()).OK(t)
		tb.AwaitAsleep(t, target.PID, 0)
		text := tb.Run(t, "core", "--no-lines", write(t, target)).OK(t)
		tb.WantText(t, text, "sleeping in futex: the exit of LWP", "sleeping in epoll_wait: events on epoll descriptor",
			"sleeping in clock_nanosleep: a sleep", "sleeping in read: descriptor 0")
		if strings.Contains(text, "Deadlock") || strings.Contains(text, "Signal:") != (target.Cmd.ProcessState != nil) {
			t.Errorf("only a process that died has a signal, and this one has no deadlock:\n%s", text)
		}
	})
}

func TestCoreShowsTheFatalSignalAndItsThreadFirst(t *testing.T) {
	cases := map[string]struct {
		signal, cause string
		chain         []string
	}{
		"fault":    {"SIGSEGV", "address not mapped, at 0x1230", []string{"fault", "culprit"}},
		"divide":   {"SIGFPE", "integer division by zero, at 0x", []string{"culprit"}},
		"abort":    {"SIGABRT", "sent by the process itself", []string{"abort", "culprit"}},
		"handler":  {"SIGABRT", "sent by the process itself", []string{"last_words", "<signal handler called>", "fault", "culprit"}},
		"overflow": {"SIGSEGV", "access not permitted, at 0x", []string{"overflow", "overflow", "culprit"}},
	}
	for _, run := range fixtures.Combinations([]string{"fault", "divide", "abort", "handler", "overflow"}, []string{"-m64", "-m32"}) {
		t.Run(strings.Join(run, " "), func(t *testing.T) {
			t.Parallel()
			want := cases[run[0]]
			target := tb.StartDumpable(t, tb.Compile(t, "gcc", "fatal.c", "-O2", "-g", run[1]), run[0])
			culprit := tb.Thread(t, tb.Dump(t, "--no-lines", "--stop", "none", target.ID()), "culprit").TID
			core := tb.CoreAfter(t, target, func() { target.Send("go") })
			p := tb.Dump(t, "core", "--no-lines", "--depth", "0", core)
			if len(p.Threads) != 4 || p.Threads[0].TID != culprit || p.Threads[0].State != "running" || p.Threads[1].TID != target.PID {
				t.Fatalf("want thread %d first, then the main thread; got %+v", culprit, p.Threads)
			}
			for i := range p.Threads[0].Frames {
				f := &p.Threads[0].Frames[i]
				f.Function = strings.TrimSuffix(f.Function, ".cold")
			}
			tb.WantWhole(t, p.Threads[0], want.chain...)
			line := fmt.Sprintf("\nSignal: %s (%d) in LWP %d: %s", want.signal, unix.SignalNum(want.signal), culprit, want.cause)
			tb.WantText(t, tb.Run(t, "core", "--no-lines", core).OK(t), line)
		})
	}
}

func TestCoreHonoursThreadAndDepth(t *testing.T) {
	t.Parallel()
	target := tb.StartDumpable(t, tb.Compile(t, "gcc", "fatal.c", "-O2", "-g", "-m64"), "fault")
	poller := tb.Thread(t, tb.Dump(t, "--no-lines", target.ID()), "poller").TID
	core := tb.KernelCore(t, target)
	p := tb.Dump(t, "core", core, "--no-lines", "--thread", strconv.Itoa(poller), "--depth", "2")
	if len(p.Threads) != 1 || p.Threads[0].End != stack.Depth || !slices.Equal(tb.Functions(p.Threads[0].Frames), []string{"epoll_wait", "poller"}) {
		t.Fatalf("got %+v", p.Threads)
	}
	fixtures.WantRefusal(t, tb.Run(t, "core", core, "--thread", "1"), 1, "no thread matches")
}

func wantWorkers(t *testing.T, p *stack.Process) {
	t.Helper()
	i := slices.IndexFunc(p.Goroutines, func(g *stack.Goroutine) bool { return tb.HasChain(g.Frames, "main.worker") })
	if i < 0 || len(p.Goroutines[i].IDs) != 50 || p.Goroutines[i].State != "chan receive" || p.Goroutines[i].End != stack.Complete {
		t.Fatalf("want 50 workers in a receive; got %+v, %q", p.Goroutines, p.Notes)
	}
	fixtures.WantLine(t, p.Goroutines[i].Frames, "main.worker", "gocore/main.go", "// in worker")
}

func TestCoreOfAGoPanicHasItsGoroutines(t *testing.T) {
	for _, goarch := range []string{"amd64", "386"} {
		t.Run(goarch, func(t *testing.T) {
			t.Parallel()
			build := tb.GoBuild{Env: []string{"GOARCH=" + goarch}, Args: []string{"-ldflags=-s -w"}}
			target := tb.StartDumpable(t, build.Build(t, "gocore"))
			p := tb.Dump(t, "core", tb.CoreAfter(t, target, func() { target.Send("go") }))
			wantWorkers(t, p)
			first := slices.IndexFunc(p.Goroutines, func(g *stack.Goroutine) bool { return g.IDs[0] == 1 })
			if p.Signal == nil || p.Signal.Name != "SIGABRT" || first < 0 {
				t.Fatalf("want SIGABRT and goroutine 1; got %+v and %+v", p.Signal, p.Goroutines)
			}
			tb.WantChain(t, p.Goroutines[first].Frames, "main.giveUp", "main.main")
			tb.WantChain(t, p.Threads[0].Frames, "main.giveUp", "main.main")
		})
	}
}

func TestGcoreOfAGoProgramHasItsGoroutines(t *testing.T) {
	t.Parallel()
	// gcore writes out all that the runtime has reserved, which is least on 32 bits.
	build := tb.GoBuild{Env: []string{"GOARCH=386"}, Args: []string{"-ldflags=-s -w"}}
	wantWorkers(t, tb.Dump(t, "core", tb.Gcore(t, tb.StartDumpable(t, build.Build(t, "gocore")))))
}

func TestGcoreFromOutsideAContainerHasItsDeadlock(t *testing.T) {
	t.Parallel()
	tb.NeedRoot(t)
	cmd := exec.Command(tb.Compile(t, "g++", "bank.cc", "-O2", "-g", "-m64"))
	probe := exec.Command("true")
	cmd.SysProcAttr, probe.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}
	if probe.Run() != nil {
		tb.Unsupported(t, "PID namespaces")
	}
	target := tb.Launch(t, cmd)
	target.Expect("ready")
	tb.AwaitAsleep(t, target.PID, 0)
	live := tb.Snapshot(t, "--no-lines", target.ID())
	tb.AwaitAsleep(t, target.PID, 0)
	if dead := tb.Snapshot(t, "core", "--no-lines", tb.Gcore(t, target)); len(dead.Deadlocks) != 1 || !reflect.DeepEqual(dead.Deadlocks, live.Deadlocks) {
		t.Fatalf("the core has %+v, and the process had %+v", dead.Deadlocks, live.Deadlocks)
	}
}

func TestCoreIsReadCompressedAndFromAPipe(t *testing.T) {
	t.Parallel()
	core := tb.KernelCore(t, tb.StartDumpable(t, tb.Compile(t, "gcc", "chain.c", "-O2", "-g")))
	want := tb.Dump(t, "core", "--no-lines", core)
	tb.WantWhole(t, want.Threads[0], fixtures.Chain...)
	for _, packer := range []string{"zstd", "lz4", "lz4 -l", "lz4 -BD -B4", "xz", "gzip", "cat"} {
		t.Run(packer, func(t *testing.T) {
			words := strings.Fields(packer)
			pack := exec.Command(tb.Tool(t, words[0]), words[1:]...)
			plain, err := os.Open(core)
			tb.Check(t, err)
			defer plain.Close()
			pack.Stdin = plain
			packed, path, scratch := tb.Finish(t, pack).OK(t), filepath.Join(tb.TempDir(t), "core"), tb.TempDir(t)
			tb.Check(t, os.WriteFile(path, []byte(packed), 0o600))
			for _, name := range []string{path, "-"} {
				cmd := exec.Command(tb.Gostack(t), "core", "--no-lines", "-f", "json", name)
				cmd.Stdin, cmd.Env = strings.NewReader(packed), append(os.Environ(), "TMPDIR="+scratch)
				if got := tb.Parse(t, tb.Finish(t, cmd).OK(t)).Processes[0]; !reflect.DeepEqual(got, want) {
					t.Errorf("%s gave %+v, and the plain core %+v", name, got, want)
				}
			}
			if left, _ := os.ReadDir(scratch); len(left) > 0 {
				t.Errorf("it left %v behind", left)
			}
		})
	}
}

func TestCoreIsWrittenInEveryFormat(t *testing.T) {
	t.Parallel()
	core := tb.KernelCore(t, tb.StartDumpable(t, tb.Compile(t, "gcc", "chain.c", "-O2", "-g")))
	tb.WantText(t, tb.Run(t, "core", "--no-lines", "-f", "folded", core).OK(t), "main;outer;middle;inner;")
	tb.WantText(t, tb.Run(t, "core", "--no-lines", "-f", "html", core).OK(t), "<html", "middle")
	saved := filepath.Join(tb.TempDir(t), "core.pprof")
	tb.Run(t, "core", "--no-lines", "-o", saved, core).OK(t)
	unzip := exec.Command(tb.Tool(t, "gzip"), "-dc", saved)
	tb.WantText(t, tb.Finish(t, unzip).OK(t), "middle")
}

// A 32-bit gostack can neither map such a file nor hold its offsets in an int.
func TestCoreOf64BitsPast4GiBIsReadBy32BitGostack(t *testing.T) {
	t.Parallel()
	target := tb.StartDumpable(t, tb.Compile(t, "gcc", "vast.c", "-O2", "-g"))
	core := tb.KernelCore(t, target)
	if info, err := os.Stat(core); err != nil || info.Size() < 5<<30 {
		t.Fatalf("the core is too small for this test: %v, %v", info, err)
	}
	for _, gostack := range []string{tb.Gostack(t), tb.GostackFor(t, "386")} {
		cmd := exec.Command(gostack, "core", "-f", "json", core)
		tb.WantWhole(t, tb.Parse(t, tb.Finish(t, cmd).OK(t)).Processes[0].Threads[0], "hoard", "main")
		if peakKiB := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss; peakKiB > 1<<20 {
			t.Errorf("it took %d KiB of memory", peakKiB)
		}
	}
}
