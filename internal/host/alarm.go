package host

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	alarmSignal = unix.Signal(63)
	alarmPeriod = 10 * time.Millisecond
)

// An Alarm interrupts the calling thread at intervals. It gives waitid a
// timeout, so that a tracer can sleep until the stop and be woken at once.
type Alarm struct{ id int32 }

// StartAlarm needs PrepareTracing, and a goroutine that is locked to its thread.
// It returns nil where there are no timers, and the tracer must then poll.
func StartAlarm() *Alarm {
	const notifyThread = 4
	notification := struct {
		value               uintptr
		signal, how, thread int32
		_                   [48]byte
	}{signal: int32(alarmSignal), how: notifyThread, thread: int32(unix.Gettid())}
	var set unix.Sigset_t
	const bits = 8 * unsafe.Sizeof(set.Val[0])
	set.Val[uintptr(alarmSignal-1)/bits] = 1 << (uintptr(alarmSignal-1) % bits)
	if !alarmInterrupts || unix.PthreadSigmask(unix.SIG_UNBLOCK, &set, nil) != nil {
		return nil
	}
	a := &Alarm{}
	_, _, errno := unix.RawSyscall(unix.SYS_TIMER_CREATE, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&notification)), uintptr(unsafe.Pointer(&a.id)))
	if errno != 0 {
		return nil
	}
	period := unix.NsecToTimespec(int64(alarmPeriod))
	schedule := unix.ItimerSpec{Interval: period, Value: period}
	if _, _, errno = unix.RawSyscall6(unix.SYS_TIMER_SETTIME, uintptr(a.id), 0, uintptr(unsafe.Pointer(&schedule)), 0, 0, 0); errno != 0 {
		a.Stop()
		return nil
	}
	return a
}

// Stop ends the alarm. a may be nil.
func (a *Alarm) Stop() {
	if a != nil {
		_, _, _ = unix.RawSyscall(unix.SYS_TIMER_DELETE, uintptr(a.id), 0, 0)
	}
}
