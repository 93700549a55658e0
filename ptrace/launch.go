package ptrace

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ErrEnded means that a launched child exited before it got to a stop.
var ErrEnded = errors.New("it has exited")

// ErrReplaced means that a launched child called execve before it got to a stop.
// It is held before the first instruction of its new program.
var ErrReplaced = errors.New("it runs another program")

// A Launched is a child of ours that was started with SysProcAttr.Ptrace. Its
// methods must be called on the OS thread that started it.
type Launched int

// AwaitExec waits until the child is held before the first instruction of its program.
func (l Launched) AwaitExec() error { return l.await(unix.SIGTRAP) }

// RunUntil lets the child run until it is sent a signal, which it never gets.
func (l Launched) RunUntil(signal unix.Signal) error {
	// Without this, an execve would send the child a SIGTRAP, and so kill it.
	if err := unix.PtraceSetOptions(int(l), unix.PTRACE_O_TRACEEXEC); err != nil {
		return err
	}
	if err := unix.PtraceCont(int(l), 0); err != nil {
		return err
	}
	return l.await(signal)
}

// Release lets the child go for good.
func (l Launched) Release() {
	_ = unix.PtraceDetach(int(l)) // It fails only for a child that has ended.
}

// await passes other signals on, and leaves an exit for whoever collects the child.
func (l Launched) await(signal unix.Signal) error {
	for {
		var e event
		err := unix.Waitid(unix.P_PID, int(l), (*unix.Siginfo)(unsafe.Pointer(&e)), unix.WEXITED|unix.WSTOPPED|unix.WNOWAIT, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return err
		case e.exited():
			return ErrEnded
		case e.status>>8 == unix.PTRACE_EVENT_EXEC:
			return ErrReplaced
		case e.pendingSignal() == signal:
			return nil
		default:
			_ = unix.PtraceCont(int(l), int(e.pendingSignal())) // The next wait shows a child that was killed.
		}
	}
}
