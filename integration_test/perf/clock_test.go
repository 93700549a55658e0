package perf_test

import (
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gostack/integration_test/internal/fixtures"
	"gostack/internal/procfs"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

func TestLongReadsAreNotCutShort(t *testing.T) {
	tb.NeedPerf(t)
	r := tb.Run(t, "profile", "--no-lines", "--", "dd", "if=/dev/urandom", "of=/dev/null", "bs=16M", "count=16")
	tb.WantText(t, r.OK(t), "Engine: perf", "total pause 0s", "read")
	tb.WantText(t, r.Stderr, "16+0 records in")
}

// Each bound is five standard deviations from a quarter.
func TestSharesAreTrueAndNoThreadIsStopped(t *testing.T) {
	tb.NeedPerf(t)
	for _, flag := range []string{"-m64", "-m32"} {
		target := tb.Start(t, tb.Compile(t, "gcc", "loads.c", "-O2", "-g", flag), "busy", "4")
		p := begin(t, "--mode", "cpu", "--rate", "999", target.ID()).await(700, running).end()
		for tid := range tb.States(target.PID) {
			status := procfs.Fields(procfs.Root.Text(procfs.Path(tid, "status")))
			if switches := status.Number("voluntary_ctxt_switches"); tid != target.PID && switches > 10 {
				t.Errorf("thread %d gave up its CPU %d times", tid, switches)
			}
		}
		target.Cmd.Process.Kill() //nolint:errcheck // This only frees the CPUs early.
		p.wantEngine(stack.Perf, "allowed")
		f := p.folded()
		f.wantShare(t, f.count("busy", "minor"), f.count(), 0.16, 0.34)
		f.wantShare(t, f.count("busy"), f.count(), 0.99, 1)
	}
}

func TestWallModeShowsEveryThreadAtEveryTick(t *testing.T) {
	tb.NeedPerf(t)
	target := fixtures.Crowd(t, "10", "3", "busy")
	p := take(t, "--duration", "0.5", "--rate", "200", target.ID())
	p.wantEngine(stack.Perf, "")
	if end := p.summary(); end.Wanted != 100 || end.Taken != 100 || end.PauseUS != 0 {
		t.Fatalf("the summary is %+v", end)
	}
	// The sleepers are written once, and are then only the same.
	repeats := slices.ContainsFunc(p.records(), func(r stack.Record) bool { return r.Tick != nil && len(r.Tick.Same) > 0 })
	threads := float64(len(tb.States(target.PID)))
	if f := p.folded(); f.count() != 100*threads || f.count("descend") != 100*10 || !repeats {
		t.Fatalf("want 100 samples of each of %.0f threads:\n%s", threads, f)
	}
}

func TestWallModeTellsSleepsApart(t *testing.T) {
	tb.NeedPerf(t)
	f := begin(t, "--thread", "worker", loads(t, "naps").ID()).await(200, `{"tick"`).end().folded()
	f.wantShare(t, f.count("long_nap"), f.count("long_nap")+f.count("short_nap"), 0.5, 0.95)
}

// A thread that waits for a CPU counts as running, unless it has just woken.
func TestShortBurstsHaveTheirTrueShare(t *testing.T) {
	tb.NeedPerf(t)
	target := tb.Start(t, tb.Compile(t, "gcc", "bursts.c", "-O2", "-g"), "100", "200")
	p := take(t, "--rate", "999", "--duration", "1.5", "--sample", "sched", target.ID())
	var readings []*stack.Gauges
	var ran, all float64
	for _, r := range p.records() {
		if r.Gauges != nil && r.Gauges.Sched != nil {
			readings = append(readings, r.Gauges)
		}
		if r.Tick == nil || len(readings) == 0 {
			continue
		}
		all++
		if len(r.Tick.Samples) == 1 && r.Tick.Samples[0].State == "running" {
			ran++
		}
	}
	first, last := readings[0], readings[len(readings)-1]
	elapsed := 1000 * float64(last.AtUS-first.AtUS)
	onCPU := float64(last.Sched.RunNS-first.Sched.RunNS) / elapsed
	queued := float64(last.Sched.WaitNS-first.Sched.WaitNS) / elapsed
	const chance = 0.08
	p.folded().wantShare(t, ran, all, onCPU-chance, onCPU+queued+chance)
}

func TestThreadsThatLiveForLessThanAPeriodAreSeen(t *testing.T) {
	tb.NeedPerf(t)
	f := begin(t, "--mode", "cpu", loads(t, "brief").ID()).await(40, running).end().folded()
	f.wantShare(t, f.count("short_life"), f.count(), 0.6, 1)
}

// No thread here gets through a period of the usual clock within the profile.
func TestThreadsThatSeldomRunAreSeen(t *testing.T) {
	tb.NeedPerf(t)
	f := take(t, "--mode", "cpu", "--duration", "2", loads(t, "light", "100").ID()).folded()
	if f.count("light", "minor") < 3 {
		t.Fatalf("want some tens of samples:\n%s", f)
	}
}

// A sample has nothing below sp, where a table says that a popped frame pointer still is.
func TestSamplesInAnEpilogueHaveWholeStacks(t *testing.T) {
	tb.NeedPerf(t)
	f := begin(t, "--mode", "cpu", "--rate", "2000", "--unwind", "cfi", loads(t, "calls").ID()).await(500, running).end().folded()
	f.wantShare(t, f.count("calls", "start_thread"), f.count(), 0.999, 1)
}

func TestKernelFramesOfARunningThread(t *testing.T) {
	tb.NeedRoot(t)
	tb.NeedPerf(t)
	f := begin(t, "--mode", "cpu", "--rate", "500", "--kernel", loads(t, "kernel").ID()).await(20, running).end().folded()
	if !regexp.MustCompile(`;kernel;read;.*;vfs_read_\[k];.*random.*_\[k]`).MatchString(string(f)) {
		t.Fatalf("want the kernel's frames inside read:\n%s", f)
	}
}

func TestDeepStacksAreCountedOrLeftToPtrace(t *testing.T) {
	tb.NeedPerf(t)
	target := loads(t, "deep")
	forced := begin(t, "--engine", "perf", "--mode", "cpu", target.ID()).await(10, running).end()
	if cut, f := forced.summary().Cut, forced.folded(); float64(cut) < f.count("busy") || f.count("busy") < 10 || f.count("busy", "deep") > 0 {
		t.Fatalf("%d stacks are counted as cut in:\n%s", cut, f)
	}
	tb.WantText(t, forced.report(), "stacks deeper than the copy")

	chosen := begin(t, "--mode", "cpu", target.ID()).await(1, `"function":"deep"`).await(10, running).end()
	tb.WantText(t, chosen.report(), "Note: sampling by ptrace from", "beyond what a perf sample copies")
}

func TestAutoLeavesRuntimesToPtrace(t *testing.T) {
	tb.NeedPerf(t)
	program := tb.GoBuild{}.Build(t, "leaky")
	take(t, "--duration", "0.05", tb.Start(t, program).ID()).wantEngine(stack.Ptrace, "runs Go")

	later := map[string]struct{ script, want string }{
		"Go after an exec":  {"exec " + program + " spin", `"job":"crunch"`},
		"Python in a child": {tb.Tool(t, "/usr/bin/python3") + " -c 'def crunch():\n while 1: pass\ncrunch()'", `"function":"crunch"`},
		"bash in a child":   {tb.Tool(t, "bash") + " -c 'crunch() { while :; do :; done; }; crunch'", `"function":"crunch"`},
	}
	for name, test := range later {
		t.Run(name, func(t *testing.T) {
			shell := tb.Start(t, tb.Tool(t, "dash"), "-c", "echo ready; read line; "+test.script+"; :")
			p := begin(t, "--tree", shell.ID())
			shell.Send("go")
			p.await(1, test.want).await(20, running).end().wantEngine(stack.Perf, "")
			// This also checks that the ticks of the two engines fit together.
			tb.WantText(t, p.report(), "Note: sampling by ptrace from")
		})
	}
}

func TestARuntimeThatEndsBeforePtraceTakesOverGetsANote(t *testing.T) {
	tb.NeedPerf(t)
	shell := tb.Start(t, tb.Tool(t, "dash"), "-c", `echo ready; read line; exec "$0" -c 'for ((i = 0; i < 50000; i++)); do :; done'`, tb.Tool(t, "bash"))
	p := begin(t, "--mode", "cpu", shell.ID())
	suspend(t, p)
	shell.Send("")
	tb.Check(t, shell.Cmd.Wait())
	tb.Check(t, p.profiler.Cmd.Process.Signal(syscall.SIGCONT))
	tb.Check(t, p.profiler.Cmd.Wait())
	tb.WantText(t, p.report(), "Note: the profile ended before ptrace could take over", "runs bash")
}

func TestAnOrdinaryUserIsToldOfKernelTime(t *testing.T) {
	needUsualParanoia(t)
	program := tb.Compile(t, "gcc", "loads.c", "-O2", "-g")
	profile := func(args ...string) string {
		args = append([]string{"profile", "--no-lines", "--duration", "1", "--rate", "500"}, args...)
		return tb.Finish(t, fixtures.Unprivileged(t, tb.Gostack(t), args...)).OK(t)
	}
	tb.WantText(t, profile("--duration", "0.1", "--", program, "naps"), "Engine: ptrace, since", "CAP_PERFMON")
	for _, mode := range []string{"wall", "cpu"} {
		text := profile("--engine", "perf", "--mode", mode, "--", program, "kernel")
		tb.WantText(t, text, "Note: perf events have no stacks for the time in the kernel", "; no stack for ")
		// A rare sample from user mode must not stand for the time around it.
		if mode == "wall" && !regexp.MustCompile(`\b[2-5]\d\.\d% +\d+  \[not captured]`).MatchString(text) {
			t.Fatalf("want much of the time of one thread in two without a stack:\n%s", text)
		}
	}
}

func TestForbiddenPerfEvents(t *testing.T) {
	target := loads(t, "busy")
	filtered := func(args ...string) tb.Result {
		return tb.Finish(t, exec.Command(tb.Compile(t, "gcc", "noperf.c"), append([]string{tb.Gostack(t)}, args...)...))
	}
	tb.WantText(t, filtered("profile", "--duration", "0.2", target.ID()).OK(t), "Engine: ptrace, since a seccomp filter", "busy")
	for _, flag := range []string{"--engine=perf", "--event=page-faults"} {
		fixtures.WantRefusal(t, filtered("profile", flag, "--", "echo", "started"), 1, "seccomp", "PERFMON")
	}
	dump := filtered("--stop", "none", target.ID())
	tb.WantText(t, dump.OK(t), "not captured: --stop none")
	tb.WantText(t, dump.Stderr, "seccomp")
}

func TestTooFewDescriptorsFallBackWithANote(t *testing.T) {
	tb.NeedPerf(t)
	target := fixtures.Crowd(t, "40", "3")
	text := tb.Output(t, "sh", "-c", `ulimit -n 200 && exec "$@"`, "sh", tb.Gostack(t), "profile", "--engine", "perf", "--no-lines", "--duration", "0.1", target.ID())
	tb.WantText(t, text, "Engine: ptrace", "Note: sampling by ptrace, since", "ulimit -n", "descend")
}

func TestStopNoneSamplesARunningThread(t *testing.T) {
	tb.NeedPerf(t)
	for _, flag := range []string{"-m64", "-m32"} {
		target := tb.Start(t, tb.Compile(t, "gcc", "loads.c", "-O2", "-g", flag), "calls")
		tb.Eventually(t, "the thread has run", func() bool {
			for tid := range tb.States(target.PID) {
				if times := strings.Fields(procfs.Root.Text(procfs.Path(tid, "schedstat"))); tid != target.PID && len(times) > 0 {
					ran, _ := strconv.Atoi(times[0]) // The kernel wrote it.
					return ran > 5e6
				}
			}
			return false
		})
		process := tb.Dump(t, "--no-lines", "--stop", "none", target.ID())
		worker := tb.Thread(t, process, "worker")
		if worker.Capture != stack.PerfSample || process.LongestPauseUS != 0 {
			t.Fatalf("got %+v after a pause of %dµs", worker, process.LongestPauseUS)
		}
		tb.WantWhole(t, worker, "calls")
	}
}
