package waits_test

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gostack/integration_test/internal/fixtures"
	"gostack/internal/procfs"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

func TestWatchTellsStuckFromSlow(t *testing.T) {
	target := tb.Start(t, stuck(t, "-m64"), "watch")
	tb.Eventually(t, "every thread is in its own function", func() bool {
		p := tb.Dump(t, target.ID())
		starting := func(thread *stack.Thread) bool { return !tb.HasChain(thread.Frames, thread.Name) }
		return len(p.Threads) == 4 && p.Threads[0].State == "sleeping" && !slices.ContainsFunc(p.Threads[1:], starting)
	})
	want := map[string]stack.Progress{"stuck": stack.HasNotRun, "spinning": stack.SameStack, "ticking": stack.SameStack, "wandering": stack.Moving}
	p := tb.Dump(t, "--watch", "1", target.ID())
	for name, progress := range want {
		if got := tb.Thread(t, p, name).Watch.Progress; got != progress {
			t.Errorf("%s: got %q, want %q", name, got, progress)
		}
	}
	if idle, busy := tb.Thread(t, p, "stuck").Watch.CPU, tb.Thread(t, p, "spinning").Watch.CPU; idle != 0 || busy == 0 {
		t.Errorf("the stuck thread used %v of a CPU, and the spinning one %v", idle, busy)
	}
	tb.WantText(t, tb.Run(t, "--watch", "100ms", target.ID()).OK(t), "\nWatched for 100ms: ", "\n    has not run (0.0% CPU)\n")
}

func TestTreeShowsParentsAndCommandLines(t *testing.T) {
	t.Parallel()
	target, children, dir := startTree(t, stuck(t, "-m64"), "pipe")
	s := tb.Snapshot(t, "--tree", target.ID())
	if len(s.Processes) != 2 || s.Processes[1].PID != children[0] || s.Processes[1].Parent != target.PID || !slices.Equal(s.Processes[1].Args, target.Cmd.Args) {
		t.Fatalf("got %+v", s.Processes)
	}
	if text := tb.Run(t, "--tree", "--no-args", target.ID()).OK(t); strings.Contains(text, dir) || !strings.Contains(text, "parent "+target.ID()) {
		t.Fatalf("got:\n%s", text)
	}
}

func TestKernelFramesComeFirst(t *testing.T) {
	t.Parallel()
	tb.NeedRoot(t)
	target := tb.Launch(t, fixtures.AsNobody(t, exec.Command(tb.Compile(t, "gcc", "crowd.c", "-O2", "-g"), "2", "1")))
	target.Expect("ready")
	tb.AwaitAsleep(t, target.PID, 0)
	r := tb.Finish(t, fixtures.AsNobody(t, exec.Command(tb.Gostack(t), "--kernel", target.ID())))
	if strings.Contains(r.OK(t), "(kernel)") || strings.Count(r.Stderr, "no kernel stacks: ") != 1 {
		t.Fatalf("got %+v", r)
	}
	if _, err := procfs.Root.Read(procfs.Path(target.PID, "stack")); err != nil {
		tb.Unsupported(t, "readable kernel stacks")
	}
	tb.AwaitAsleep(t, target.PID, 0)
	text := tb.Run(t, "--kernel-depth", "1", "--thread", "sleeper", target.ID()).OK(t)
	if !regexp.MustCompile(`\n#0  0x0{16} in \w*pause \(kernel\)\n#1  0x0000[0-9a-f]+ in \w*pause `).MatchString(text) {
		t.Fatalf("got:\n%s", text)
	}
}

func TestCgroupLimitsAreNamed(t *testing.T) {
	t.Run("throttled", func(t *testing.T) {
		t.Parallel()
		target := fixtures.Crowd(t, "1", "1", "busy")
		fixtures.JoinCgroup(t, target.PID, "/sys/fs/cgroup/cpu", "cpu.cfs_quota_us")("cpu.cfs_quota_us", "2000")
		tb.Eventually(t, "it is throttled", func() bool { return strings.Contains(tb.Run(t, target.ID()).OK(t), "throttled by its CPU limit") })
	})
	t.Run("short of memory", func(t *testing.T) {
		t.Parallel()
		target := tb.StartAsleep(t, stuck(t, "-m64"), "memory")
		fixtures.JoinCgroup(t, target.PID, "/sys/fs/cgroup/memory", "memory.limit_in_bytes")("memory.limit_in_bytes", "32M")
		if text := tb.Run(t, target.ID()).OK(t); strings.Contains(text, "of its 32 MiB") {
			t.Fatalf("got:\n%s", text)
		}
		target.Send("")
		target.Expect("ready")
		tb.WantText(t, tb.Run(t, target.ID()).OK(t), "is short of memory", "of its 32 MiB")
	})
}
