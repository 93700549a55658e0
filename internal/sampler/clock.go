package sampler

import (
	"context"
	"math"
	"math/rand/v2"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
	"gostack/stack"
)

// A clock divides time into slots of one period, and puts a tick at a random
// moment of each. Nothing in the target can then keep step with it.
type clock struct {
	start            time.Time
	period, duration time.Duration
	// next is the first slot without a tick, of slots in all.
	next, slots int64
	// covered counts the slots that ticks have stood for.
	covered int64
	// began is when the last tick did.
	began time.Duration
}

func newClock(period, duration time.Duration) *clock {
	c := &clock{start: time.Now(), period: period, duration: duration, slots: math.MaxInt64}
	if duration > 0 {
		c.slots = max(int64((duration+period/2)/period), 1)
	}
	return c
}

func (c *clock) elapsed() time.Duration {
	if c.duration > 0 {
		return min(time.Since(c.start), c.duration)
	}
	return time.Since(c.start)
}

// last reports whether the current tick is the last.
func (c *clock) last() bool { return c.next == c.slots }

// maxGap bounds the time for which one sample stands when we were not running,
// as after Ctrl-Z. Nothing is known of the rest.
const maxGap = time.Second

// wait sleeps until the next tick, and returns false at the end. During a long
// sleep it calls idle, which may end it.
func (c *clock) wait(ctx context.Context, idle func() bool) (*stack.Tick, bool) {
	if c.last() {
		c.sleepUntil(ctx, c.duration, idle)
		return nil, false
	}
	from, length := time.Duration(c.next)*c.period, c.period
	if c.duration > 0 {
		length = max(min(length, c.duration-from), 1)
	}
	due := from + rand.N(length)
	worked := time.Since(c.start) - c.began
	if !c.sleepUntil(ctx, due, idle) {
		return nil, false
	}
	c.began = time.Since(c.start)
	missed := min(int64((c.began-due)/c.period), c.slots-c.next-1)
	weight := 1 + min(missed, int64(max(maxGap, min(worked, 10*maxGap))/c.period))
	c.next, c.covered = c.next+1+missed, c.covered+weight
	return &stack.Tick{AtUS: c.began.Microseconds(), Weight: weight, Missed: missed}, true
}

// sleepUntil uses nanosleep, since Go's timers round up to a millisecond.
func (c *clock) sleepUntil(ctx context.Context, due time.Duration, idle func() bool) bool {
	const idlePeriod = 50 * time.Millisecond
	for ctx.Err() == nil {
		left := due - time.Since(c.start)
		if left <= 0 {
			return true
		}
		if nap(min(left, idlePeriod)); left > idlePeriod && !idle() {
			break
		}
	}
	return false
}

// nap sleeps, perhaps for less than d. A raw call keeps our processor: the Go
// scheduler then has no part in the wake-up, and its monitor thread, which
// would cost a fifth of our time, stays asleep. A collection interrupts it.
func nap(d time.Duration) {
	wait := unix.NsecToTimespec(int64(d))
	_, _, _ = unix.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&wait)), 0, 0)
}

// wakePromptly asks the scheduler to run our threads as soon as they wake,
// which Linux 6.12 and later do for a short time slice. It gives us no larger
// share of a CPU. A tick that had to wait for a target to block would only
// ever see it blocked. Later threads inherit the setting.
func wakePromptly() {
	const slice = 100 * time.Microsecond
	tids, _ := procfs.Root.Numbers("/proc/self/task")
	for _, tid := range tids {
		if attr, err := unix.SchedGetAttr(tid, 0); err == nil && attr.Policy == unix.SCHED_NORMAL {
			attr.Runtime = uint64(slice)
			_ = unix.SchedSetAttr(tid, attr, 0) // older kernels ignore it
		}
	}
}
