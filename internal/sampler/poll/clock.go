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
	// due is the moment of the next tick, which starts with the weight and the missed ticks of owed.
	due  time.Duration
	owed stack.Tick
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
	instead.Missed += ticks
	instead.Weight += min(ticks, int64(most/c.period))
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
	tick := stack.Tick{AtUS: now.Microseconds(), Weight: 1 + c.owed.Weight, Missed: c.owed.Missed}
	c.owed = stack.Tick{}
	c.advance(1)
	c.miss(int64(late/c.period), &tick, maxGap)
	c.covered += tick.Weight
	return tick, true
}

// starvedPause is a pause so long that the thread must have waited for a CPU.
const starvedPause = time.Millisecond

// finish gives up on the ticks that a slow one kept from being taken, and lets
// it stand for some of them. The next tick stands for the rest.
func (c *clock) finish(tick *stack.Tick) {
	late := time.Since(c.start) - c.due
	missed := int64(late / c.period)
	// A tick made up at once would see only what threads do on getting a CPU back.
	if tick.LongestPauseUS > starvedPause.Microseconds() && late > 0 {
		missed++
	}
	own := missed
	if c.next+missed < c.slots {
		own = ownShare(missed, int64(time.Duration(tick.PauseUS)*time.Microsecond/c.period))
	}
	before := tick.Weight
	c.miss(own, tick, maxTick)
	c.covered += tick.Weight - before
	c.miss(missed-own, &c.owed, maxTick)
}

// ownShare returns how many of the periods that a tick has missed are its own. In
// those of its pauses, a thread was where it was found. In the others it ran on, and
// was as likely to be where the next tick finds it. To keep those too would favour
// the stacks that take us long to read.
func ownShare(missed, paused int64) int64 {
	paused = min(paused, missed)
	const ticks = 2
	return paused + (missed-paused+rand.Int64N(ticks))/ticks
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
