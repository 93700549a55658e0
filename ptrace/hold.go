package ptrace

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/arch"
	"gostack/internal/host"
)

// Reasons for which a thread gives no registers.
var (
	// ErrExited means that the thread exited or called execve.
	ErrExited = errors.New("the thread exited")
	// ErrNoStop means that the thread did not stop in time.
	ErrNoStop = errors.New("the thread did not stop")
)

// A Held is a thread that has been told to stop.
type Held struct {
	tracer   *Tracer
	pid, tid int
	since    time.Time
	stopped  bool
	// signal is one that the stop kept from the thread, to be handed back.
	signal unix.Signal

	// regs and returning are as Registers found them.
	regs         *registerFile
	returning    Return
	remedy       remedy
	waitCutShort bool
}

// request makes raw system calls, so that the Go scheduler cannot give our
// processor away while a thread is held.
func request(what, tid int, addr, data uintptr) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(what), uintptr(tid), addr, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// Interrupt seizes a thread of process pid and tells it to stop. It sends no
// signal. The error is EPERM for a thread that is exiting or already traced,
// as well as for one that we may not trace.
func (t *Tracer) Interrupt(pid, tid int) (*Held, error) {
	first := t.holding() == 0
	if first {
		host.DeferSuspension()
	}
	// A seize can block on an execve, and so is no raw call.
	if err := unix.PtraceSeize(tid); err != nil {
		if first {
			host.AllowSuspension()
		}
		return nil, explain(err)
	}
	h := &Held{tracer: t, pid: pid, tid: tid, since: time.Now()}
	err := request(unix.PTRACE_INTERRUPT, tid, 0, 0)
	t.mu.Lock()
	t.held[tid] = h
	if !first && !t.reaping {
		t.reaping = true
		go t.reap()
	}
	t.mu.Unlock()
	if err != nil {
		t.spent = true
		return nil, explain(err)
	}
	return h, nil
}

func explain(err error) error {
	if errors.Is(err, unix.ESRCH) {
		return ErrExited
	}
	return fmt.Errorf("ptrace: %w", err)
}

// Registers waits for the thread to stop, until patience has passed since it
// was interrupted, and reads its registers.
func (h *Held) Registers(a *arch.Arch, patience time.Duration) (arch.Regs, error) {
	event, err := h.awaitStop(h.since.Add(patience))
	if err != nil {
		return arch.Regs{}, err
	}
	h.regs, err = h.readRegisters(a)
	if err != nil {
		return arch.Regs{}, err
	}
	regs := a.Decode(a.Status, h.regs.bytes)
	// What job control has done to a call is not ours to undo.
	if !event.groupStop() {
		h.returning = h.readReturn()
		h.remedy = h.undoInterruption()
	}
	return regs, nil
}

// SlowToRelease reports whether Release will stay with the thread until a call
// has ended. Release any other threads first.
func (h *Held) SlowToRelease() bool { return h.remedy != noRemedy }

// WaitCutShort reports, after Release, whether io_uring_enter has returned
// without its completions because of the stop.
func (h *Held) WaitCutShort() bool { return h.waitCutShort }

// Release lets the thread go, and returns how long it was held at most. If
// the thread never stopped, the tracer is spent.
func (h *Held) Release() time.Duration {
	t := h.tracer
	if !h.stopped {
		t.spent = true
		return 0
	}
	pause := time.Since(h.since)
	switch h.remedy {
	case avoidRestartCall:
		h.avoidRestartCallARM()
	case finishRingWait:
		h.waitCutShort = !h.finishRingWait()
	case noRemedy:
	}
	if request(unix.PTRACE_DETACH, h.tid, 0, uintptr(h.signal)) != nil {
		t.spent = true
		return pause
	}
	t.mu.Lock()
	delete(t.held, h.tid)
	last := len(t.held) == 0
	t.mu.Unlock()
	if last {
		host.AllowSuspension()
	}
	return pause
}
