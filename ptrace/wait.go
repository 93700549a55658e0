package ptrace

import (
	"errors"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An event is the siginfo_t that waitid fills in.
type event struct {
	signo, errno, code int32
	_                  [0]uintptr // the union is aligned to a word
	pid, uid, status   int32
	_                  [104]byte
}

// Values of event.code.
const (
	childExited  = 1
	childDumped  = 3
	childTrapped = 4
)

func (e *event) exited() bool { return e.code >= childExited && e.code <= childDumped }

// pendingSignal returns the signal of a signal-delivery stop, and else 0.
func (e *event) pendingSignal() unix.Signal {
	if e.status>>8 != 0 {
		return 0
	}
	return unix.Signal(e.status)
}

// groupStop reports whether the whole process is stopped by job control.
func (e *event) groupStop() bool {
	return e.status>>8 == unix.PTRACE_EVENT_STOP && unix.Signal(e.status&0xff) != unix.SIGTRAP
}

func waitid(tid, options int) (event, error) {
	var e event
	_, _, errno := unix.RawSyscall6(unix.SYS_WAITID, unix.P_PID, uintptr(tid), uintptr(unsafe.Pointer(&e)),
		uintptr(options|unix.WEXITED|unix.WSTOPPED|unix.WALL), 0, 0)
	if errno != 0 {
		return e, errno
	}
	return e, nil
}

// wait waits with WNOWAIT. The kernel then still has the thread's pending
// signal if we are killed, and an exit is left for the thread's parent.
func (h *Held) wait(patience time.Duration) (event, error) {
	for {
		options := unix.WNOWAIT
		late := time.Since(h.since) > patience
		if late || h.tracer.alarm == nil {
			options |= unix.WNOHANG
		}
		e, err := waitid(h.tid, options)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil || e.exited():
			return e, ErrExited
		case e.code == childTrapped:
			return e, nil
		case late:
			return e, ErrNoStop
		default:
			_ = unix.Nanosleep(&unix.Timespec{Nsec: 20_000}, nil)
		}
	}
}
