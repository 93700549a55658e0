package host

import (
	"os"
	"os/signal"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A tracer frees a thread that never stops by ending its own OS thread. Go
// never ends the main thread, so no other goroutine may land on it.
func init() { runtime.LockOSThread() }

// suspension is read-locked while any thread of a target is held.
var suspension sync.RWMutex

// DeferSuspension keeps Ctrl-Z from suspending us, which would leave a target
// stopped, until a matching call of AllowSuspension.
func DeferSuspension() { suspension.RLock() }

// AllowSuspension ends one DeferSuspension. Any goroutine may call it.
func AllowSuspension() { suspension.RUnlock() }

// Flags of a signal handler.
const (
	flagNoChildStop = 0x1
	flagRestart     = 0x10000000
)

// alarmInterrupts says whether alarmSignal breaks a blocked system call.
var alarmInterrupts bool

// PrepareTracing changes our signal handlers as tracing needs, once. Package
// ptrace calls it at its first use: a program that imports ptrace cannot call
// it, and a job must start before it, so as to inherit what we were given.
func PrepareTracing() { prepareTracing() }

var prepareTracing = sync.OnceFunc(func() {
	alarmInterrupts = changeFlags(alarmSignal, 0, flagRestart)
	// Each stop would otherwise send us a SIGCHLD, and wake a thread for nothing.
	changeFlags(unix.SIGCHLD, flagNoChildStop, 0)

	requests := make(chan os.Signal, 1)
	for _, s := range []os.Signal{unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU} {
		if !signal.Ignored(s) {
			signal.Notify(requests, s)
		}
	}
	go suspendOnRequest(requests)
})

// suspendOnRequest does what job control's signals would, once no thread is held.
func suspendOnRequest(requests <-chan os.Signal) {
	for range requests {
		suspension.Lock()
		_ = unix.Kill(unix.Getpid(), unix.SIGSTOP) // A process may always signal itself.
		// The stop may reach this thread a moment after kill returns.
		time.Sleep(10 * time.Millisecond)
		select {
		case <-requests: // Drop a repeat from before the stop.
		default:
		}
		suspension.Unlock()
	}
}

// changeFlags edits the flags of the handler that the Go runtime installed,
// which os/signal has no way to do.
func changeFlags(s unix.Signal, set, unset uintptr) bool {
	var action struct {
		handler, flags, restorer uintptr
		mask                     [2]uint32
	}
	const maskSize, ignore = 8, 1
	_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(s), 0, uintptr(unsafe.Pointer(&action)), maskSize, 0, 0)
	if errno != 0 || action.handler <= ignore {
		return false
	}
	action.flags = action.flags&^unset | set
	_, _, errno = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(s), uintptr(unsafe.Pointer(&action)), 0, maskSize, 0, 0)
	return errno == 0
}
