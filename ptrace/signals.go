package ptrace

import (
	"os"
	"os/signal"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// suspension is read-locked while any thread is held, so that Ctrl-Z cannot
// suspend us with the target stopped.
var suspension sync.RWMutex

const (
	alarmSignal = unix.Signal(63)
	alarmPeriod = 10 * time.Millisecond

	flagNoChildStop = 0x1
	flagRestart     = 0x10000000
)

// canInterrupt says whether alarmSignal breaks a blocked waitid.
var canInterrupt bool

var prepareSignals = sync.OnceFunc(func() {
	canInterrupt = changeFlags(alarmSignal, 0, flagRestart)
	// Each stop would otherwise send us a SIGCHLD, and wake a thread for nothing.
	changeFlags(unix.SIGCHLD, flagNoChildStop, 0)

	requests := make(chan os.Signal, 1)
	for _, s := range []os.Signal{unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU} {
		if !signal.Ignored(s) {
			signal.Notify(requests, s)
		}
	}
	go func() {
		for range requests {
			suspension.Lock()
			_ = unix.Kill(unix.Getpid(), unix.SIGSTOP)
			// The stop may reach this thread a moment after kill returns.
			time.Sleep(alarmPeriod)
			select {
			case <-requests: // a repeat from before the stop
			default:
			}
			suspension.Unlock()
		}
	}()
})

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

// An alarm interrupts the calling thread at intervals. It gives waitid a
// timeout, so that a tracer can sleep until the stop and be woken at once.
type alarm struct{ id int32 }

// startAlarm returns nil where there are no timers; the tracer then polls.
func startAlarm() *alarm {
	const notifyThread = 4
	notification := struct {
		value               uintptr
		signal, how, thread int32
		_                   [48]byte
	}{signal: int32(alarmSignal), how: notifyThread, thread: int32(unix.Gettid())}
	var set unix.Sigset_t
	const bits = 8 * unsafe.Sizeof(set.Val[0])
	set.Val[uintptr(alarmSignal-1)/bits] = 1 << (uintptr(alarmSignal-1) % bits)
	if !canInterrupt || unix.PthreadSigmask(unix.SIG_UNBLOCK, &set, nil) != nil {
		return nil
	}
	a := &alarm{}
	_, _, errno := unix.RawSyscall(unix.SYS_TIMER_CREATE, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&notification)), uintptr(unsafe.Pointer(&a.id)))
	if errno != 0 {
		return nil
	}
	period := unix.NsecToTimespec(int64(alarmPeriod))
	schedule := unix.ItimerSpec{Interval: period, Value: period}
	if _, _, errno = unix.RawSyscall6(unix.SYS_TIMER_SETTIME, uintptr(a.id), 0, uintptr(unsafe.Pointer(&schedule)), 0, 0, 0); errno != 0 {
		a.stop()
		return nil
	}
	return a
}

func (a *alarm) stop() {
	if a != nil {
		_, _, _ = unix.RawSyscall(unix.SYS_TIMER_DELETE, uintptr(a.id), 0, 0)
	}
}
