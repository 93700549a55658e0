package poll

import (
	"context"
	"math"
	"math/rand/v2"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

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
	// due is the moment of the next tick.
	due time.Duration
}

func newClock(start time.Time, period, duration time.Duration) *clock {
	c := &clock{start: start, period: period, duration: duration, slots: math.MaxInt64}
	if duration > 0 {
		c.slots = max(int64((duration+period/2)/period), 1)
	}
	c.advance(0)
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

// A tick stands for the ticks that were missed around it, but only up to a
// point: nothing is known of a longer time. maxGap bounds the time that we slept
// through, as after Ctrl-Z, and maxTick the time that the tick itself took.
const (
	maxGap  = time.Second
	maxTick = 10 * time.Second
)

// advance moves on by some slots, and draws the moment of the next tick.
func (c *clock) advance(slots int64) {
	c.next += slots
	from := time.Duration(c.next) * c.period
	length := c.period
	if c.duration > 0 {
		length = max(min(length, c.duration-from), 1)
	}
	c.due = from + rand.N(length)
}

// miss gives up on some ticks, and lets another stand for them.
func (c *clock) miss(ticks int64, instead *stack.Tick, most time.Duration) {
	ticks = min(ticks, c.slots-c.next)
	if ticks <= 0 {
		return
	}
	weight := min(ticks, int64(most/c.period))
	instead.Missed += ticks
	instead.Weight += weight
	c.covered += weight
	c.advance(ticks)
}

// wait sleeps until the next tick, and returns false at the end. During a long
// sleep it calls idle, which may end it.
func (c *clock) wait(ctx context.Context, idle func() bool) (stack.Tick, bool) {
	if c.last() {
		c.sleepUntil(ctx, c.duration, idle)
		return stack.Tick{}, false
	}
	if !c.sleepUntil(ctx, c.due, idle) {
		return stack.Tick{}, false
	}
	now := time.Since(c.start)
	late := now - c.due
	tick := stack.Tick{AtUS: now.Microseconds(), Weight: 1}
	c.covered++
	c.advance(1)
	c.miss(int64(late/c.period), &tick, maxGap)
	return tick, true
}

// starvedPause is a pause so long that the thread must have waited for a CPU.
const starvedPause = time.Millisecond

// finish makes a slow tick stand for those that it kept from being taken. A
// thread that it waited for was where it was found all that time, and a tick
// made up at once would see only what threads do on getting a CPU back.
func (c *clock) finish(tick *stack.Tick) {
	late := time.Since(c.start) - c.due
	c.miss(int64(late/c.period), tick, maxTick)
	if tick.LongestPauseUS > starvedPause.Microseconds() && time.Since(c.start) > c.due {
		c.miss(1, tick, maxTick)
	}
}

// sleepUntil uses nanosleep, since Go's timers round up to a millisecond.
func (c *clock) sleepUntil(ctx context.Context, due time.Duration, idle func() bool) bool {
	const idlePeriod = 50 * time.Millisecond
	for ctx.Err() == nil {
		left := due - time.Since(c.start)
		if left <= 0 {
			return true
		}
		nap(min(left, idlePeriod))
		if left > idlePeriod && !idle() {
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
