package perf

import (
	"strconv"
	"strings"
	"sync"
	"time"

	"gostack/internal/procfs"
)

// A thread's clock counts its own time on a CPU, from the start of the profile or
// of the thread. So one that lives briefly, or seldom runs, may never reach the
// end of a period. While such threads do much of the work, a faster clock stands
// in, and the converter thins its samples out.
const (
	fastPeriod = 487 * time.Microsecond
	// The choice is made again after each paceSpan.
	paceSpan = 250 * time.Millisecond
	// A thread is light if it had less than lightTime of a span.
	lightTime = 5 * time.Millisecond
	// Light threads matter from one part in lightShare of the work.
	lightShare = 10
)

// clockPeriod returns the period of the usual clock. It is a little shorter than
// a tick, so that a program's round periods do not keep step with it. It is also
// short enough at any rate for a running thread's latest sample to be recent.
func clockPeriod(tick time.Duration) time.Duration {
	const offBeat = 0.9713
	return time.Duration(offBeat * float64(min(tick, time.Second/99)))
}

// A pace decides between the two clocks.
type pace struct {
	fast bool
	due  time.Time
	// sampled is the time that each thread's samples of this span stand for.
	sampled map[int]time.Duration
	// counted is what the clocks had counted in all when this span began.
	counted time.Duration
	// ran and missed are the recent time on a CPU, and the part of it without
	// samples. They fade from span to span, which evens out chance.
	ran, missed time.Duration
}

func newPace(fast bool) *pace {
	return &pace{fast: fast, due: time.Now().Add(paceSpan), sampled: map[int]time.Duration{}}
}

// update ends a span if that is due, and reports whether the other clock is to
// take over. count returns what the clocks have counted in all.
func (p *pace) update(usualPeriod time.Duration, count func() time.Duration) (changed bool) {
	start := time.Now()
	if start.Before(p.due) {
		return false
	}
	counted := count()
	ran := counted - p.counted
	p.counted = counted
	var sampled, light time.Duration
	for _, ofThread := range p.sampled {
		sampled += ofThread
		if ofThread < lightTime {
			light += ofThread
		}
	}
	clear(p.sampled)
	// With thousands of threads the counting takes long, and is kept to a small part of our time.
	const countShare = 200
	p.due = start.Add(min(max(paceSpan, countShare*time.Since(start)), 20*paceSpan))

	if p.fast {
		p.ran = 0
		p.missed = 0
		p.fast = light*lightShare >= sampled
		return !p.fast
	}
	p.ran = p.ran*3/4 + ran
	p.missed = p.missed*3/4 + ran - sampled
	p.fast = (p.missed-2*usualPeriod)*lightShare > p.ran
	return p.fast
}

// ownClockOffset returns how far our time namespace shifts the monotonic clock.
var ownClockOffset = sync.OnceValue(func() time.Duration {
	fields := strings.Fields(procfs.Root.Text("/proc/self/timens_offsets"))
	if len(fields) < 3 {
		return 0
	}
	seconds, _ := strconv.ParseInt(fields[1], 10, 64) // The kernel wrote these numbers.
	nanoseconds, _ := strconv.ParseInt(fields[2], 10, 64)
	return time.Duration(seconds)*time.Second + time.Duration(nanoseconds)
})
