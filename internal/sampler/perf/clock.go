package perf

import (
	"strconv"
	"strings"
	"sync"
	"time"

	"gostack/internal/procfs"
)

// A thread's clock counts its own time on a CPU, from its birth. So a thread
// that runs for less than one period is never sampled. While threads are dying
// young, a faster clock stands in, and the converter thins its samples out.
const (
	fastPeriod = 487 * time.Microsecond
	// The fast clock starts at manyExits within exitSpan, and stops after a span with fewer.
	manyExits = 4
	exitSpan  = time.Second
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
	// exits counts those since the span began.
	exits int
	began time.Time
}

// update reports whether the other clock is to take over.
func (p *pace) update() (changed bool) {
	fast := p.fast || p.exits >= manyExits
	if time.Since(p.began) > exitSpan {
		fast = p.exits >= manyExits
		p.exits = 0
		p.began = time.Now()
	}
	changed = fast != p.fast
	p.fast = fast
	return changed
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
