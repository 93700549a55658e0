package ptrace

import (
	"errors"
	"strconv"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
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

// callTrap is the status of a stop at the start or end of a system call.
const callTrap = int32(unix.SIGTRAP) | 0x80

func (e *event) exited() bool { return e.code >= childExited && e.code <= childDumped }

func (e *event) callStop() bool { return e.status == callTrap }

// pendingSignal returns the signal of a signal-delivery stop, and else 0.
func (e *event) pendingSignal() unix.Signal {
	if e.status>>8 != 0 || e.callStop() {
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

// waitidSeesThreads is false before Linux 4.7, whose waitid refuses __WALL.
var waitidSeesThreads = sync.OnceValue(func() bool {
	_, err := waitid(unix.Getpid(), unix.WNOHANG|unix.WNOWAIT)
	return errors.Is(err, unix.ECHILD)
})

// peek returns what has happened to a thread, or the zero event, and consumes
// nothing. The kernel then still has the thread's pending signal if we are
// killed, and an exit is left for the thread's parent.
func peek(tid int, block bool) (event, error) {
	switch {
	case !waitidSeesThreads():
		return peekWithoutWaitid(tid), nil
	case block:
		return waitid(tid, unix.WNOWAIT)
	}
	return waitid(tid, unix.WNOWAIT|unix.WNOHANG)
}

// peekWithoutWaitid asks ptrace, which answers only for a stopped thread.
// wait4 would see the thread too, but cannot leave the event in place.
func peekWithoutWaitid(tid int) event {
	var info event
	_, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, unix.PTRACE_GETSIGINFO, uintptr(tid), 0, uintptr(unsafe.Pointer(&info)), 0, 0)
	switch {
	case errno == 0 && (info.code>>8 == unix.PTRACE_EVENT_STOP || info.code == callTrap):
		return event{code: childTrapped, status: info.code}
	case errno == 0:
		return event{code: childTrapped, status: info.signo}
	case hasExited(tid):
		return event{code: childExited}
	}
	return event{}
}

func hasExited(tid int) bool {
	stat, err := procfs.Root.Stat(procfs.Path(tid, "task/"+strconv.Itoa(tid)+"/stat"))
	return procfs.Gone(err) || stat.Dead()
}

// collectExit reaps a thread if it has exited.
func collectExit(tid int) {
	if e, err := peek(tid, false); err == nil && e.exited() {
		_, _ = unix.Wait4(tid, nil, unix.WNOHANG|unix.WALL, nil)
	}
}

// awaitStop waits for the thread's next stop.
func (h *Held) awaitStop(deadline time.Time) (event, error) {
	for {
		late := time.Now().After(deadline)
		e, err := peek(h.tid, !late && h.tracer.alarm != nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil || e.exited():
			return e, ErrExited
		case e.code == childTrapped:
			h.stopped = true
			h.signal = e.pendingSignal()
			return e, nil
		case late:
			return e, ErrNoStop
		default:
			_ = unix.Nanosleep(&unix.Timespec{Nsec: 20_000}, nil)
		}
	}
}
