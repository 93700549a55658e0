package ptrace

import (
	"errors"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/arch"
	"gostack/internal/procfs"
)

const testPatience = time.Minute

func native() *arch.Arch {
	return arch.All[slices.IndexFunc(arch.All, func(a *arch.Arch) bool { return a.Name == runtime.GOARCH })]
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testPatience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// startSleeper returns a child that sleeps, and where /proc says that it does.
func startSleeper(t *testing.T) (int, procfs.Syscall) {
	t.Helper()
	cmd := exec.Command("sleep", "1000")
	if err := cmd.Start(); err != nil {
		t.Skipf("needs sleep: %v", err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	pid := cmd.Process.Pid
	var call procfs.Syscall
	await(t, "the child sleeps", func() bool {
		call = procfs.ParseSyscall([]byte(procfs.Root.Text(procfs.Path(pid, "syscall"))))
		name := native().SyscallName(call.Number)
		return call.Blocked && (name == "clock_nanosleep" || name == "nanosleep")
	})
	return pid, call
}

func wantFree(t *testing.T, pid int, state byte) {
	t.Helper()
	if tracer := procfs.Fields(procfs.Root.Text(procfs.Path(pid, "status"))).Number("TracerPid"); tracer != 0 {
		t.Fatalf("it is still traced by %d", tracer)
	}
	await(t, "its state is "+strconv.QuoteRune(rune(state)), func() bool {
		stat, _ := procfs.Root.Stat(procfs.Path(pid, "stat"))
		return stat.State == state
	})
}

// whileHeld stops a child, and leaves it to work to release it.
func whileHeld(t *testing.T, pid int, work func(*Held, arch.Regs)) {
	t.Helper()
	Run(func(tracer *Tracer) {
		held, err := tracer.Interrupt(pid, pid)
		if err != nil {
			t.Error(err)
			return
		}
		regs, err := held.Registers(native(), testPatience)
		if err != nil {
			t.Error(err)
			return
		}
		work(held, regs)
	})
}

func TestRegistersAreThoseThatProcShows(t *testing.T) {
	pid, call := startSleeper(t)
	whileHeld(t, pid, func(held *Held, regs arch.Regs) {
		if sp := regs.Value(native().SP); sp != call.SP {
			t.Errorf("sp is %#x, and /proc has %#x", sp, call.SP)
		}
		held.Release()
	})
	wantFree(t, pid, 'S')
}

func TestRunFreesAThreadThatWasNeverReleased(t *testing.T) {
	pid, _ := startSleeper(t)
	whileHeld(t, pid, func(*Held, arch.Regs) {})
	wantFree(t, pid, 'S')
}

func TestSignalSentToAHeldThreadArrives(t *testing.T) {
	pid, _ := startSleeper(t)
	whileHeld(t, pid, func(held *Held, _ arch.Regs) {
		_ = unix.Kill(pid, unix.SIGSTOP)
		held.Release()
	})
	wantFree(t, pid, 'T')
}

func TestOldKernelsWayOfPeekingAgreesWithWaitid(t *testing.T) {
	pid, _ := startSleeper(t)
	if e := peekWithoutWaitid(pid); e.code != 0 {
		t.Errorf("a thread that is not stopped gives %+v", e)
	}
	whileHeld(t, pid, func(held *Held, _ arch.Regs) {
		want, _ := peek(pid, false)
		if got := peekWithoutWaitid(pid); got.code != childTrapped || got.status != want.status {
			t.Errorf("got code %d and status %#x, want status %#x", got.code, got.status, want.status)
		}
		held.Release()
	})
	_ = unix.Kill(pid, unix.SIGKILL)
	await(t, "the exit shows", func() bool { return peekWithoutWaitid(pid).code == childExited })
}

func TestMissingThreadHasExited(t *testing.T) {
	const beyondPIDMax = 1 << 30
	Run(func(tracer *Tracer) {
		if _, err := tracer.Interrupt(beyondPIDMax, beyondPIDMax); !errors.Is(err, ErrExited) {
			t.Errorf("got %v", err)
		}
	})
}
