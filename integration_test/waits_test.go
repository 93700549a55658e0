package integration_test

import (
	"fmt"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gostack/internal/procfs"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

func stuck(t *testing.T, flags ...string) string {
	t.Helper()
	return tb.Compile(t, "gcc", "stuck.c", append(flags, "-O2")...)
}

// startTree starts a mode of stuck.c, and waits until its children sleep too.
func startTree(t *testing.T, program, mode string) (target *tb.Program, children []int, dir string) {
	t.Helper()
	dir = tb.TempDir(t)
	target = tb.StartAsleep(t, program, mode, dir)
	children = procfs.ChildrenOf(target.PID)
	for _, child := range children {
		tb.AwaitAsleep(t, child, 0)
	}
	return target, children, dir
}

func wantEveryWait(t *testing.T, program string) {
	t.Helper()
	dir := tb.TempDir(t)
	target := tb.Launch(t, exec.Command(program, "waits", dir))
	address := `127\.0\.0\.1:` + target.Expect("port")
	tb.AwaitAsleep(t, target.PID, 0)
	first := tb.Dump(t, target.ID())
	peer := fmt.Sprintf(`process %d "peer"`, procfs.ChildrenOf(target.PID)[0])
	for name, want := range map[string]string{
		"sleep":     `clock_nanosleep: a sleep( of 1h0m0s)?`,
		"join":      fmt.Sprintf(`futex: the exit of LWP %d`, tb.Thread(t, first, "sleep").TID),
		"mutex":     `futex: mutex left, held by LWP ` + target.ID(),
		"timed":     `futex: mutex left, held by LWP ` + target.ID(),
		"condition": `futex: condition variable condition`,
		"semaphore": `futex: (semaphore|word) tokens`,
		"pipe":      `read: data in pipe \d+, written by ` + peer,
		"unix":      `read: Unix socket \d+(, connected to ` + peer + `)?`,
		"tcp":       `p?poll: TCP socket from 127\.0\.0\.1:\d+ to ` + address,
		"accept":    `accept4?: TCP socket listening on ` + address,
		"child":     `wait4: the exit of ` + peer,
		"file":      `flock: the lock on ` + dir + `/a, held by ` + peer,
		"fifo":      `openat: file fifo`,
	} {
		w := tb.Thread(t, first, name).Wait
		if w == nil || !regexp.MustCompile("^"+want+"$").MatchString(w.Syscall+": "+w.Object) || w.Timed != slices.Contains([]string{"sleep", "timed", "tcp"}, name) {
			t.Errorf("%s waits on %+v, want %s", name, w, want)
		}
	}
	// The first dump has turned each timed wait into restart_syscall.
	tb.AwaitAsleep(t, target.PID, 0)
	second := tb.Snapshot(t, target.ID())
	for i, thread := range second.Processes[0].Threads {
		if !reflect.DeepEqual(thread.Wait, first.Threads[i].Wait) {
			t.Errorf("%s waits on %+v, and before on %+v", thread.Name, thread.Wait, first.Threads[i].Wait)
		}
	}
	if len(second.Deadlocks) > 0 {
		t.Errorf("got %+v", second.Deadlocks)
	}
}

func TestEachWaitIsPutInWords(t *testing.T) {
	for _, bits := range []string{"-m64", "-m32"} {
		t.Run(bits, func(t *testing.T) {
			t.Parallel()
			wantEveryWait(t, stuck(t, bits))
		})
	}
}

func wantVerdict(t *testing.T, s *stack.Snapshot, want string) {
	t.Helper()
	if len(s.Deadlocks) != 1 || !regexp.MustCompile("^"+want+"$").MatchString(s.Deadlocks[0].Summary) {
		t.Fatalf("got %+v\nwant %s", s.Deadlocks, want)
	}
}

func wantMutexCycle(t *testing.T, s *stack.Snapshot, left, right string) {
	t.Helper()
	one, two := tb.Thread(t, s.Processes[0], "one").TID, tb.Thread(t, s.Processes[0], "two").TID
	if two < one { // ids have wrapped
		one, two, left, right = two, one, right, left
	}
	wantVerdict(t, s, fmt.Sprintf("LWP %d waits for mutex %s, held by LWP %d, which waits for mutex %s, held by LWP %[1]d", one, right, two, left))
	if parties := s.Deadlocks[0].Parties; len(parties) != 2 || parties[0].TID != one || parties[0].Holder.TID != two {
		t.Fatalf("got %+v", parties)
	}
}

func TestDeadlocksInOneProcess(t *testing.T) {
	for _, bits := range []string{"-m64", "-m32"} {
		t.Run(bits, func(t *testing.T) {
			t.Parallel()
			dump := func(mode string) (s *stack.Snapshot, main, one int) {
				s = tb.Snapshot(t, tb.StartAsleep(t, stuck(t, bits), mode).ID())
				return s, s.Processes[0].PID, tb.Thread(t, s.Processes[0], "one").TID
			}
			for _, mode := range []string{"mutexes", "recursive", "robust"} {
				s, _, _ := dump(mode)
				wantMutexCycle(t, s, "left", "right")
			}
			s, _, one := dump("twice")
			wantVerdict(t, s, fmt.Sprintf("LWP %d waits for mutex left, held by LWP %[1]d", one))
			s, main, one := dump("join")
			wantVerdict(t, s, fmt.Sprintf("LWP %d waits for the exit of LWP %d, which waits for mutex left, held by LWP %[1]d", main, one))
			s, _, one = dump("abandoned")
			wantVerdict(t, s, fmt.Sprintf(`LWP %d waits for mutex left, held by LWP \d+, which has exited`, one))
		})
	}
}

func TestDeadlocksInOtherBuilds(t *testing.T) {
	t.Parallel()
	t.Run("static and stripped", func(t *testing.T) {
		wantMutexCycle(t, tb.Snapshot(t, tb.StartAsleep(t, stuck(t, "-static", "-s"), "mutexes").ID()), "at 0x[0-9a-f]+", "at 0x[0-9a-f]+")
	})
	t.Run("musl", func(t *testing.T) {
		program := tb.Compile(t, "musl-gcc", "stuck.c", "-O2", "-static")
		wantMutexCycle(t, tb.Snapshot(t, tb.StartAsleep(t, program, "recursive").ID()), "left", "right")
		// Its normal mutexes have no holder.
		s := tb.Snapshot(t, tb.StartAsleep(t, program, "mutexes").ID())
		if w := tb.Thread(t, s.Processes[0], "one").Wait; len(s.Deadlocks) > 0 || w.Object != "mutex right" {
			t.Fatalf("got %+v and %+v", s.Deadlocks, w)
		}
	})
	t.Run("a pipe that only its reader can write", func(t *testing.T) {
		target := tb.StartAsleep(t, stuck(t, "-m64"), "own-pipe")
		wantVerdict(t, tb.Snapshot(t, target.ID()), fmt.Sprintf(`LWP %d waits for data in pipe \d+, written by LWP %[1]d`, target.PID))
	})
	t.Run("PID namespace", func(t *testing.T) {
		wantMutexCycle(t, tb.Snapshot(t, inNamespaces(t, `exec "$0" mutexes`, stuck(t, "-m64")).ID()), "left", "right")
	})
	t.Run("C++", func(t *testing.T) {
		lines := strings.Split(tb.Run(t, tb.StartAsleep(t, bank(t)).ID()).OK(t), "\n")
		if !regexp.MustCompile(`^Deadlock: LWP \d+ waits for mutex bank::\w+, held by LWP \d+, which waits for mutex bank::\w+, held by LWP \d+$`).MatchString(lines[1]) {
			t.Fatalf("the second line is %q", lines[1])
		}
	})
}

func TestDeadlocksAcrossProcesses(t *testing.T) {
	for _, c := range combinations([]string{"flock", "ofd", "pipe"}, []string{"-m64", "-m32"}) {
		t.Run(strings.Join(c, " "), func(t *testing.T) {
			t.Parallel()
			target, children, dir := startTree(t, stuck(t, c[1]), c[0])
			parent, child := fmt.Sprintf(`process %d "stuck"`, target.PID), fmt.Sprintf(`process %d "stuck"`, children[0])
			forward, back := "the lock on "+dir+"/b, held by ", "the lock on "+dir+"/a, held by "
			if c[0] == "pipe" {
				forward, back = "the exit of ", `room in pipe \d+, read by `
			}
			if children[0] < target.PID {
				parent, child, forward, back = child, parent, back, forward
			}
			want := parent + " waits for " + forward + child + ", which waits for " + back + parent
			wantVerdict(t, tb.Snapshot(t, "--tree", target.ID()), want)
			wantVerdict(t, tb.Snapshot(t, target.ID()), want)
		})
	}
}

func TestWaitsThatCanEndAreNoDeadlock(t *testing.T) {
	for _, mode := range []string{"timed", "forked", "flock-helper", "flock-alarm", "pipe-reader", "own-pipe-handler"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			target, _, _ := startTree(t, stuck(t, "-m64"), mode)
			if s := tb.Snapshot(t, "--tree", target.ID()); len(s.Deadlocks) > 0 {
				t.Fatalf("got %+v", s.Deadlocks)
			}
		})
	}
	for _, name := range []string{"redis-server", "mariadbd", "node"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tb.NeedRoot(t)
			target := realPrograms[name](t)
			for range 10 {
				if s := tb.Snapshot(t, "--no-lines", target.ID()); len(s.Deadlocks) > 0 {
					t.Fatalf("got %+v", s.Deadlocks)
				}
			}
		})
	}
}

func TestContentionIsNoDeadlock(t *testing.T) {
	target := tb.Start(t, stuck(t, "-m64"), "contention")
	waits := 0
	for range 300 {
		s := tb.Snapshot(t, "--no-lines", target.ID())
		if len(s.Deadlocks) > 0 {
			t.Fatalf("got %+v", s.Deadlocks)
		}
		for _, thread := range s.Processes[0].Threads {
			if thread.Wait != nil {
				waits += len(thread.Wait.Holders)
			}
		}
	}
	if waits < 100 {
		t.Fatalf("only %d waits had a holder", waits)
	}
}

func TestOneDeadlockAmidContention(t *testing.T) {
	target := tb.Start(t, stuck(t, "-m64"), "both")
	tb.Eventually(t, "it is deadlocked", func() bool { return len(tb.Snapshot(t, target.ID()).Deadlocks) > 0 })
	for round := range 150 {
		wantMutexCycle(t, tb.Snapshot(t, "--no-lines", stopMode(round), target.ID()), "left", "right")
	}
}

func TestWatchTellsStuckFromSlow(t *testing.T) {
	target := tb.Start(t, stuck(t, "-m64"), "watch")
	tb.AwaitAsleep(t, target.PID, 1)
	want := map[string]stack.Progress{"stuck": stack.HasNotRun, "spinning": stack.SameStack, "ticking": stack.SameStack, "wandering": stack.Moving}
	// The ticking thread is seldom caught awake, and then it is rightly moving.
	tb.Eventually(t, "the threads are told apart", func() bool {
		p := tb.Dump(t, "--watch", "0.4", target.ID())
		if main := p.Threads[0].Watch; main.Progress != stack.HasNotRun || main.CPU != 0 || tb.Thread(t, p, "spinning").Watch.CPU == 0 {
			t.Fatalf("got %+v and %+v", main, tb.Thread(t, p, "spinning").Watch)
		}
		return !slices.ContainsFunc(p.Threads, func(thread *stack.Thread) bool { return thread.Watch.Progress != want[thread.Name] })
	})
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
	target := tb.Launch(t, asNobody(t, exec.Command(tb.Compile(t, "gcc", "crowd.c", "-O2", "-g"), "2", "1")))
	target.Expect("ready")
	tb.AwaitAsleep(t, target.PID, 0)
	r := tb.Finish(t, asNobody(t, exec.Command(tb.Gostack(t), "--kernel", target.ID())))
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
		target := crowd(t, "1", "1", "busy")
		joinCgroup(t, target.PID, "/sys/fs/cgroup/cpu", "cpu.cfs_quota_us")("cpu.cfs_quota_us", "2000")
		tb.Eventually(t, "it is throttled", func() bool { return strings.Contains(tb.Run(t, target.ID()).OK(t), "throttled by its CPU limit") })
	})
	t.Run("short of memory", func(t *testing.T) {
		t.Parallel()
		target := tb.StartAsleep(t, stuck(t, "-m64"), "memory")
		joinCgroup(t, target.PID, "/sys/fs/cgroup/memory", "memory.limit_in_bytes")("memory.limit_in_bytes", "32M")
		if text := tb.Run(t, target.ID()).OK(t); strings.Contains(text, "of its 32 MiB") {
			t.Fatalf("got:\n%s", text)
		}
		target.Send("")
		target.Expect("ready")
		tb.WantText(t, tb.Run(t, target.ID()).OK(t), "is short of memory", "of its 32 MiB")
	})
}
