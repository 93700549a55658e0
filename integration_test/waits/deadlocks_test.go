package waits_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

func TestDeadlocksInOneProcess(t *testing.T) {
	for _, bits := range []string{"-m64", "-m32"} {
		t.Run(bits, func(t *testing.T) {
			t.Parallel()
			dump := func(mode string) (s *stack.Snapshot, main, one int) {
				s = tb.Snapshot(t, tb.StartAsleep(t, stuck(t, bits), mode).ID())
				return s, s.Processes[0].PID, tb.Thread(t, s.Processes[0], "one").TID
			}
			for _, mode := range []string{"mutexes", "recursive", "robust", "inherit"} {
				s, _, _ := dump(mode)
				tb.WantMutexCycle(t, s, "left", "right")
			}
			for _, protocol := range []string{"", "inherit-"} {
				s, _, one := dump(protocol + "twice")
				tb.WantVerdict(t, s, fmt.Sprintf("LWP %d waits for mutex left, held by LWP %[1]d", one))
				s, _, one = dump(protocol + "abandoned")
				tb.WantVerdict(t, s, fmt.Sprintf(`LWP %d waits for mutex left, held by LWP \d+, which has exited`, one))
			}
			s, main, one := dump("join")
			tb.WantVerdict(t, s, tb.Cycle(main, "the exit of", one, "mutex left, held by"))
		})
	}
}

func TestDeadlocksInOtherBuilds(t *testing.T) {
	t.Parallel()
	t.Run("static and stripped", func(t *testing.T) {
		tb.WantMutexCycle(t, tb.Snapshot(t, tb.StartAsleep(t, stuck(t, "-static", "-s"), "mutexes").ID()), "at 0x[0-9a-f]+", "at 0x[0-9a-f]+")
	})
	t.Run("musl", func(t *testing.T) {
		program := compile(t, "musl-gcc", "stuck.c", "-O2", "-static")
		tb.WantMutexCycle(t, tb.Snapshot(t, tb.StartAsleep(t, program, "recursive").ID()), "left", "right")
		// Its normal mutexes have no holder.
		s := tb.Snapshot(t, tb.StartAsleep(t, program, "mutexes").ID())
		if w := tb.Thread(t, s.Processes[0], "one").Wait; len(s.Deadlocks) > 0 || w.Object != "mutex right" {
			t.Fatalf("got %+v and %+v", s.Deadlocks, w)
		}
	})
	t.Run("a pipe that only its reader can write", func(t *testing.T) {
		target := tb.StartAsleep(t, stuck(t, "-m64"), "own-pipe")
		tb.WantVerdict(t, tb.Snapshot(t, target.ID()), fmt.Sprintf(`LWP %d waits for data in pipe \d+, written by LWP %[1]d`, target.PID))
	})
	t.Run("PID namespace", func(t *testing.T) {
		tb.WantMutexCycle(t, tb.Snapshot(t, inPIDNamespace(t, stuck(t, "-m64"), "mutexes").ID()), "left", "right")
	})
	t.Run("C++", func(t *testing.T) {
		lines := strings.Split(tb.Run(t, tb.StartAsleep(t, compile(t, "g++", "bank.cc", "-O2", "-gdwarf-5")).ID()).OK(t), "\n")
		if !regexp.MustCompile(`^Deadlock: LWP \d+ waits for mutex bank::\w+, held by LWP \d+, which waits for mutex bank::\w+, held by LWP \d+$`).MatchString(lines[1]) {
			t.Fatalf("the second line is %q", lines[1])
		}
	})
}

func TestDeadlocksAcrossProcesses(t *testing.T) {
	for _, c := range [][]string{{"flock", "-m64"}, {"flock", "-m32"}, {"ofd", "-m64"}, {"ofd", "-m32"}, {"pipe", "-m64"}, {"pipe", "-m32"}} {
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
			tb.WantVerdict(t, tb.Snapshot(t, "--tree", target.ID()), want)
			tb.WantVerdict(t, tb.Snapshot(t, target.ID()), want)
		})
	}
}

func TestOneDeadlockAmidContention(t *testing.T) {
	target := tb.Start(t, stuck(t, "-m64"), "both")
	tb.Eventually(t, "it is deadlocked", func() bool { return len(tb.Snapshot(t, target.ID()).Deadlocks) > 0 })
	for round := range 60 {
		tb.WantMutexCycle(t, tb.Snapshot(t, "--no-lines", "--stop", []string{"each", "each", "all"}[round%3], target.ID()), "left", "right")
	}
}

func TestDeadlocksBehindLibcsInnerFunctions(t *testing.T) {
	for _, c := range []struct{ mode, flags string }{
		{"inherit", "-m64"}, {"inherit", "-m32"}, {"inherit", "-static"},
		{"retake", "-m64"}, {"retake", "-m32"}, {"retake", "-static -s"},
		{"join", "-m64"}, {"join", "-m32"}, {"join", "-static -s"},
	} {
		t.Run(c.mode+" "+c.flags, func(t *testing.T) {
			t.Parallel()
			target := tb.StartAsleep(t, compile(t, "gcc", "locks.c", strings.Fields("-O1 "+c.flags)...), c.mode)
			for _, stop := range []string{"each", "none"} {
				s := tb.Snapshot(t, "--stop", stop, target.ID())
				main, other := target.PID, s.Processes[0].Threads[1].TID
				forward, back := "mutex right, held by", "mutex left, held by"
				if c.flags == "-static -s" {
					forward, back = `mutex at \w+, held by`, `mutex at \w+, held by`
				}
				if c.mode == "join" {
					back = "the exit of"
				}
				tb.WantVerdict(t, s, tb.Cycle(main, forward, other, back))
				tb.AwaitAsleep(t, target.PID, 0)
			}
		})
	}
}

func TestAnOrdinaryUserGetsAVerdictOnAPipe(t *testing.T) {
	t.Parallel()
	target := tb.Launch(t, fixtures.Unprivileged(t, stuck(t, "-m64"), "own-pipe"))
	target.Expect("ready")
	tb.AwaitAsleep(t, target.PID, 0)
	s := tb.Parse(t, tb.Finish(t, fixtures.Unprivileged(t, tb.Gostack(t), "-f", "json", target.ID())).OK(t))
	tb.WantVerdict(t, s, `LWP \d+ waits for data in pipe \d+, written by LWP `+target.ID())
}
