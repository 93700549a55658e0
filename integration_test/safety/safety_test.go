package safety_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gostack/integration_test/internal/fixtures"
	"gostack/internal/procfs"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

func awkward(t *testing.T) string {
	t.Helper()
	return tb.Compile(t, "gcc", "awkward.c", "-O1", "-g", "-fno-omit-frame-pointer")
}

func TestDumpsHaveNoVisibleEffect(t *testing.T) {
	for _, bits := range []string{"-m64", "-m32"} {
		t.Run(bits, func(t *testing.T) {
			fixtures.WantUndisturbed(t, tb.Compile(t, "gcc", "undisturbed.c", "-O2", "-fno-omit-frame-pointer", bits), 300)
		})
	}
}

func TestVariableLengthArrayGivesAMarkedGuess(t *testing.T) {
	t.Parallel()
	target := tb.StartAsleep(t, awkward(t), "array")
	thread := tb.Dump(t, target.ID()).Threads[0]
	tb.WantWhole(t, thread, "with_array", "above_array", "main")
	if thread.Capture != stack.InPlace || !fixtures.Guessed(fixtures.Frame(t, thread.Frames, "above_array")) {
		t.Fatalf("got %s, %+v", thread.Capture, thread.Frames)
	}
	tb.WantText(t, tb.Run(t, target.ID()).OK(t), "above_array (guessed)")
	if end := tb.Dump(t, target.ID(), "--unwind", "cfi").Threads[0].End; end != stack.MissingRegister {
		t.Fatalf("with tables alone it ends %s", end)
	}
}

func TestNoSignalIsLostOrDoubled(t *testing.T) {
	target := tb.Start(t, awkward(t), "signals")
	for round := range 200 {
		tb.Dump(t, "--no-lines", fixtures.StopMode(round), target.ID())
	}
	target.Send("stop")
	var sent, sentSum, received, receivedSum int
	if _, err := fmt.Sscan(target.Expect("signals"), &sent, &sentSum, &received, &receivedSum); err != nil || sent < 100 || sent != received || sentSum != receivedSum {
		t.Fatalf("sent %d signals with sum %d, received %d with sum %d (%v)", sent, sentSum, received, receivedSum, err)
	}
}

// awaitStopped waits until all threads are stopped by job control, or none.
func awaitStopped(t *testing.T, pid int, stopped bool) {
	t.Helper()
	tb.Eventually(t, fmt.Sprintf("stopped is %t for every thread", stopped), func() bool {
		for tid, state := range tb.States(pid) {
			status := procfs.Fields(procfs.Root.Text(procfs.Path(tid, "status")))
			if state == 't' || (state == 'T') != stopped || status.Number("TracerPid") != 0 {
				return false
			}
		}
		return true
	})
}

func TestJobControlWinsEveryRace(t *testing.T) {
	target := fixtures.Crowd(t, "200", "3", "busy")
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 60 {
		dump := tb.Launch(t, exec.Command(tb.Gostack(t), "--no-lines", "-o", "/dev/null", fixtures.StopMode(round), target.ID()))
		awaitTracing(target.PID, dump.PID, random)
		stop := round%2 == 0
		tb.Check(t, syscall.Kill(target.PID, map[bool]syscall.Signal{true: syscall.SIGSTOP, false: syscall.SIGCONT}[stop]))
		tb.Check(t, dump.Cmd.Wait())
		awaitStopped(t, target.PID, stop)
		if round%10 == 0 {
			thread := tb.Thread(t, tb.Dump(t, "--no-lines", target.ID()), "sleeper")
			tb.WantWhole(t, thread, "descend", "sleeper")
			if thread.State != "stopped" {
				t.Fatalf("a stopped thread shows as %s", thread.State)
			}
			awaitStopped(t, target.PID, true)
		}
	}
}

// awaitTracing returns at a random moment of a dump's capture, or after its end.
func awaitTracing(target, dump int, random *rand.Rand) {
	tasks, _ := procfs.Root.Sub(procfs.Path(target, "task"))
	defer tasks.Close()
	tids, _ := tasks.Numbers(".")
	tid := tids[1+random.IntN(len(tids)/2)]
	before, _ := tasks.Schedstat(tid)
	for {
		now, _ := tasks.Schedstat(tid)
		if stat, err := procfs.Root.Stat(procfs.Path(dump, "stat")); now.Runs != before.Runs || err != nil || stat.Dead() {
			return
		}
	}
}

func TestOurOwnDeathLeavesNothingStopped(t *testing.T) {
	target := fixtures.Crowd(t, "300", "3", "busy")
	random := rand.New(rand.NewPCG(3, 4))
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT, syscall.SIGTSTP} {
		interrupted := 0
		for round := 0; round < 16 || interrupted == 0; round++ {
			dump := tb.Launch(t, exec.Command(tb.Gostack(t), "-o", "/dev/null", "--stop="+[]string{"each", "all"}[round%2], target.ID()))
			awaitTracing(target.PID, dump.PID, random)
			tb.Check(t, syscall.Kill(dump.PID, signal))
			tb.Eventually(t, "gostack is dead or suspended", func() bool { return strings.ContainsRune("TZ", rune(tb.States(dump.PID)[dump.PID])) })
			suspended := tb.States(dump.PID)[dump.PID] == 'T'
			awaitStopped(t, target.PID, false)
			tb.Check(t, syscall.Kill(dump.PID, syscall.SIGCONT))
			if err := dump.Cmd.Wait(); suspended && err != nil {
				t.Fatalf("a suspended dump did not resume: %v", err)
			} else if suspended || err != nil {
				interrupted++
			}
		}
	}
}

func TestBlockedOutputHoldsNoThread(t *testing.T) {
	t.Parallel()
	target := fixtures.Crowd(t, "300", "30")
	reader, writer, err := os.Pipe()
	tb.Check(t, err)
	defer reader.Close()
	dump := exec.Command(tb.Gostack(t), "--stop", "all", target.ID())
	dump.Stdout = writer
	tb.Check(t, dump.Start())
	defer func() { _, _, _ = dump.Process.Kill(), dump.Wait(), writer.Close() }()
	tb.Eventually(t, "the pipe is full", func() bool {
		n, _ := unix.IoctlGetInt(int(reader.Fd()), unix.TIOCINQ)
		return n >= 60000
	})
	awaitStopped(t, target.PID, false)
}

func TestVforkParentIsReadInPlace(t *testing.T) {
	t.Parallel()
	target := tb.Start(t, awkward(t), "vfork")
	tb.Eventually(t, "the parent waits", func() bool { return tb.States(target.PID)[target.PID] == 'D' })
	tb.AwaitAsleep(t, target.PID, 1)
	for _, mode := range []string{"each", "all"} {
		p := tb.Dump(t, "--stop", mode, target.ID())
		tb.WantWhole(t, p.Threads[0], "forker", "main")
		tb.WantWhole(t, p.Threads[1], "rest", "bystander")
		if p.Threads[0].Capture != stack.InPlace || p.Threads[0].State != "uninterruptible" || p.Threads[1].Capture != stack.Stopped {
			t.Fatalf("got %+v and %+v", p.Threads[0], p.Threads[1])
		}
	}
}

func TestProcessUnderAnotherTracer(t *testing.T) {
	for name, args := range map[string][]string{"strace": {"-f", "-e", "none", "-o", "/dev/null"}, "gdb": {"-q", "-nx", "-readnever"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target := fixtures.Crowd(t, "2", "1", "busy")
			tracer := tb.Launch(t, exec.Command(tb.Tool(t, name), append(args, "-p", target.ID())...))
			var p *stack.Process
			tb.Eventually(t, "every thread is traced", func() bool {
				for tid, state := range tb.States(target.PID) {
					if procfs.Fields(procfs.Root.Text(procfs.Path(tid, "status"))).Number("TracerPid") == 0 || name == "gdb" && state != 't' {
						return false
					}
				}
				p = tb.Dump(t, target.ID())
				return tb.Thread(t, p, "sleeper").State != "running"
			})
			tb.WantWhole(t, tb.Thread(t, p, "sleeper"), "descend", "sleeper")
			for _, thread := range p.Threads {
				tb.WantText(t, thread.Note, fmt.Sprintf("traced by %d %q", tracer.PID, name))
			}
		})
	}
}

func TestThreadsThatComeAndGo(t *testing.T) {
	target := tb.Start(t, awkward(t), "churn")
	for round := range 100 {
		tb.WantWhole(t, tb.Dump(t, "--no-lines", fixtures.StopMode(round), target.ID()).Threads[0], "main")
	}
	awaitStopped(t, target.PID, false)
	// A profile catches new threads at their first instruction, where their
	// function's address lies on the stack like a caller's.
	folded := tb.Run(t, "profile", "--engine", "ptrace", "--rate", "2000", "--duration", "2", "--no-lines", "-f", "folded", target.ID()).OK(t)
	tb.WantText(t, folded, ";main", ";churn;")
	if regexp.MustCompile(`;(brief|start_thread);(__)?clone3? `).MatchString(folded) {
		t.Fatalf("clone has a false caller:\n%s", folded)
	}
}

func TestFramesAreNeverNamedByAnotherImage(t *testing.T) {
	build := func(image string) string {
		return tb.Compile(t, "gcc", "reexec.c", "-O1", "-static", "-DIMAGE="+image)
	}
	target := tb.Start(t, build("image_a"), build("image_b"), build("image_a"))
	seen := map[string]bool{}
	for round := 0; round < 150 || len(seen) < 2; round++ {
		r := tb.Run(t, "-f", "json", "--no-lines", fixtures.StopMode(round), target.ID())
		if r.Code != 0 {
			tb.WantText(t, r.Stderr, "execve")
			continue
		}
		for _, thread := range tb.Parse(t, r.Stdout).Processes[0].Threads {
			for _, f := range thread.Frames {
				if strings.HasPrefix(f.Function, "image_") && strings.HasPrefix(thread.Name, "image_") {
					seen[f.Function] = true
					if f.Function != thread.Name {
						t.Fatalf("a thread of %s has a frame in %s", thread.Name, f.Function)
					}
				}
			}
		}
	}
}

func TestExitInTheMiddleOfADump(t *testing.T) {
	for round := range 40 {
		target := tb.Start(t, awkward(t), "exit", strconv.Itoa(2000+round*400))
		if r := tb.Run(t, fixtures.StopMode(round), target.ID()); r.Code != 0 {
			fixtures.WantRefusal(t, r, 1, "exited")
		}
		if err := target.Cmd.Wait(); err != nil {
			t.Fatalf("its parent saw %v", err)
		}
	}
}

func TestExitedMainThread(t *testing.T) {
	t.Parallel()
	target := tb.Start(t, awkward(t), "orphans")
	tb.Eventually(t, "the main thread has exited", func() bool { return tb.States(target.PID)[target.PID] == 'Z' })
	tb.AwaitAsleep(t, target.PID, 0)
	p := tb.Dump(t, target.ID())
	tb.WantWhole(t, p.Threads[1], "rest", "bystander")
	if p.Threads[0].State != "exited" || p.Threads[0].End != stack.NotCaptured {
		t.Fatalf("got %+v", p.Threads[0])
	}
}

func TestReusedPIDIsNotTakenForTheTarget(t *testing.T) {
	t.Parallel()
	tb.NeedRoot(t)
	// In a namespace of its own, the next id can be chosen. The target dies
	// while it is watched, and another process takes its id.
	script := `"$1" 1 1 <&3 >/dev/null & target=$!
until [ -e /proc/$target/task/$((target+1)) ]; do :; done
"$0" -f json --watch 2 $target & dump=$!
until grep -q /crowd /proc/$dump/maps || [ ! -e /proc/$dump ]; do :; done
sleep 0.3; kill $target; wait $target
until [ "$!" = $target ]; do echo $((target-1)) >/proc/sys/kernel/ns_last_pid; sleep 100 & done
wait $dump`
	cmd := exec.Command(tb.Tool(t, "unshare"), "--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-c", script, tb.Gostack(t), tb.Compile(t, "gcc", "crowd.c", "-O2", "-g"))
	reader, writer, err := os.Pipe()
	tb.Check(t, err)
	defer func() { _, _ = reader.Close(), writer.Close() }()
	cmd.ExtraFiles = []*os.File{reader}
	r := tb.Finish(t, cmd)
	if strings.Contains(r.Stderr, "unshare") {
		tb.Unsupported(t, "PID namespaces")
	}
	// On a loaded machine it may have died before its first capture.
	if r.Stdout == "" {
		tb.WantText(t, r.Stderr, "exited")
		return
	}
	if p := tb.Parse(t, r.Stdout).Processes[0]; p.Name != "crowd" || p.Threads[0].Watch != nil && p.Threads[0].Watch.Progress != stack.Exited {
		t.Fatalf("got %s with %+v", p.Name, p.Threads[0].Watch)
	}
}

func TestDeepRecursion(t *testing.T) {
	t.Parallel()
	target := tb.StartAsleep(t, awkward(t), "deep")
	if thread := tb.Dump(t, "--no-lines", target.ID()).Threads[0]; len(thread.Frames) != 1024 || thread.End != stack.Depth {
		t.Fatalf("got %d frames, ending %s", len(thread.Frames), thread.End)
	}
	tb.WantText(t, tb.Run(t, "--depth", "3", target.ID()).OK(t), "stack ends early: it is deeper than --depth")
	for _, mode := range []string{"each", "all", "none"} {
		thread := tb.Dump(t, "--no-lines", "--depth", "0", "--stop", mode, target.ID()).Threads[0]
		calls := len(slices.DeleteFunc(tb.Functions(thread.Frames), func(name string) bool { return name != "recurse" }))
		if calls != 100001 || thread.End != stack.Complete {
			t.Fatalf("--stop %s: %d calls, ending %s", mode, calls, thread.End)
		}
	}
}

func TestStackOnTheHeap(t *testing.T) {
	t.Parallel()
	tb.WantWhole(t, tb.Dump(t, tb.StartAsleep(t, awkward(t), "heap").ID()).Threads[0], "rest", "on_heap")
}

func TestLoopingChainGivesItsFramesAndTheReason(t *testing.T) {
	t.Parallel()
	target := tb.StartAsleep(t, awkward(t), "smash")
	for _, unwind := range []string{"fp", "auto"} {
		thread := tb.Dump(t, "--unwind", unwind, target.ID()).Threads[0]
		if names := tb.Functions(thread.Frames); names[len(names)-1] != "above_smash" || names[len(names)-2] != "smash" || thread.End != stack.NoProgress {
			t.Fatalf("--unwind %s: %q, ending %s", unwind, names, thread.End)
		}
	}
}

func TestUserfaultfdDoesNotBlockUs(t *testing.T) {
	t.Parallel()
	target := tb.Launch(t, exec.Command(awkward(t), "userfault"))
	if target.Next() != "ready" {
		tb.Unsupported(t, "userfaultfd")
	}
	tb.AwaitAsleep(t, target.PID, 0)
	tb.WantWhole(t, tb.Dump(t, "--deadline", "0", target.ID()).Threads[1], "rest", "bystander")
}

func TestSandboxesThatForbidACall(t *testing.T) {
	t.Parallel()
	for number, want := range map[int]stack.Capture{unix.SYS_PROCESS_VM_READV: stack.Stopped, unix.SYS_TIMER_CREATE: stack.Stopped, unix.SYS_PTRACE: stack.InPlace} {
		r := tb.Finish(t, exec.Command(awkward(t), "without", strconv.Itoa(number), tb.Gostack(t), "-f", "json", fixtures.Sleeper(t).ID()))
		thread := tb.Parse(t, r.OK(t)).Processes[0].Threads[0]
		tb.WantWhole(t, thread, fixtures.Chain...)
		if thread.Capture != want {
			t.Errorf("without call %d the thread was %s", number, thread.Capture)
		}
	}
}

func TestStopNoneLeavesARunningThreadAlone(t *testing.T) {
	t.Parallel()
	p := tb.Dump(t, "--stop", "none", fixtures.Crowd(t, "1", "1", "busy").ID())
	if busy := tb.Thread(t, p, "busy"); busy.Capture == stack.Stopped || p.LongestPauseUS != 0 {
		t.Fatalf("got %+v", busy)
	}
}

func TestDeadlinePrintsWhatIsKnown(t *testing.T) {
	target := fixtures.Crowd(t, "3000", "3")
	for deadline := 2 * time.Millisecond; ; deadline += deadline / 4 {
		r := tb.Run(t, "-f", "json", "--deadline", deadline.String(), target.ID())
		if r.Code != 0 {
			fixtures.WantRefusal(t, r, 1, "deadline")
			continue
		}
		p := tb.Parse(t, r.Stdout).Processes[0]
		missed := len(slices.DeleteFunc(slices.Clone(p.Threads), func(thread *stack.Thread) bool { return thread.End != stack.NotCaptured }))
		if missed == 0 || len(p.Threads) != 3001 {
			t.Fatalf("at %v, %d of %d threads are marked as missed", deadline, missed, len(p.Threads))
		}
		tb.WantText(t, strings.Join(p.Notes, "\n"), fmt.Sprintf("deadline passed with %d of its threads not captured", missed))
		awaitStopped(t, target.PID, false)
		return
	}
}
