package ptrace

import (
	"errors"
	"fmt"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"gostack/internal/arch"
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
		suspension.RLock()
	}
	// A seize can block on an execve, and so is no raw call.
	if err := unix.PtraceSeize(tid); err != nil {
		if first {
			suspension.RUnlock()
		}
		if errors.Is(err, unix.ESRCH) {
			return nil, ErrExited
		}
		return nil, fmt.Errorf("ptrace: %w", err)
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
		return nil, ErrExited
	}
	return h, nil
}

// Registers waits for the thread to stop, until patience has passed since it
// was interrupted, and reads its registers.
func (h *Held) Registers(a *arch.Arch, patience time.Duration) (arch.Regs, error) {
	event, err := h.wait(patience)
	if err != nil {
		return arch.Regs{}, err
	}
	h.stopped, h.signal = true, event.pendingSignal()
	var buffer [512]byte
	status, err := h.registerSet(unix.PTRACE_GETREGSET, unix.NT_PRSTATUS, buffer[:])
	// Another size means another architecture, which only execve can bring.
	if err != nil || len(status) != a.StatusSize {
		return arch.Regs{}, ErrExited
	}
	regs := a.Decode(a.Status, status)
	if !event.groupStop() {
		h.undoInterruption(a, status, regs.Value(a.PC))
	}
	return regs, nil
}

func (h *Held) registerSet(what int, set uintptr, buffer []byte) ([]byte, error) {
	vector := unix.Iovec{Base: &buffer[0]}
	vector.SetLen(len(buffer))
	_, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(what), uintptr(h.tid), set, uintptr(unsafe.Pointer(&vector)), 0, 0)
	if errno != 0 {
		return nil, errno
	}
	return buffer[:vector.Len], nil
}

// Release lets the thread go, and returns how long it was held at most. If
// the thread never stopped, the tracer is spent.
func (h *Held) Release() time.Duration {
	t := h.tracer
	if !h.stopped {
		t.spent = true
		return 0
	}
	pause := time.Since(h.since)
	if request(unix.PTRACE_DETACH, h.tid, 0, uintptr(h.signal)) != nil {
		t.spent = true
		return pause
	}
	t.mu.Lock()
	delete(t.held, h.tid)
	last := len(t.held) == 0
	t.mu.Unlock()
	if last {
		suspension.RUnlock()
	}
	return pause
}
