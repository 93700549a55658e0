package trigger

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"gostack/internal/sampler/history"
	"gostack/internal/source"
	"gostack/stack"
)

// A sighting is some samples in a row of one actor at one place.
type sighting struct {
	route  *route
	detail *history.Detail
	// running is set for an actor that has a CPU or waits for one.
	running bool
	// held is set for one that is blocked on a lock or in D state, and says which.
	held stack.StallKind
	// ofRuntime is set for a usual wait in which a runtime's own thread idles.
	ofRuntime bool

	samples int
	// time is what they stand for, less any spent waiting for a CPU.
	time time.Duration
	// arrivals counts those for which it had run since the sample before.
	arrivals int
}

var lockKinds = []stack.WaitKind{stack.WaitMutex, stack.WaitRWLock, stack.WaitLock, stack.WaitOnce, stack.WaitMonitor, stack.WaitClassInit}

func newSighting(look *history.Look, r *route) sighting {
	s := sighting{route: r, detail: look.Detail, samples: 1}
	switch {
	case look.State == string(source.Running), look.State == "runnable", look.State == "preempted":
		s.running = true
	case look.State == "uninterruptible":
		s.held = stack.InKernel
	case r.goLock, slices.Contains(lockKinds, look.Awaited), look.Syscall == "flock", look.Syscall == "fcntl":
		s.held = stack.OnLock
	}
	// Nothing shows whether a goroutine has run between two samples.
	if !look.Still && look.Goroutines == 0 {
		s.arrivals = 1
	}
	return s
}

// doing returns the system call that the actor is in, or else its state.
func (s *sighting) doing() string {
	if s.detail.Syscall != "" {
		return s.detail.Syscall
	}
	return s.detail.State
}

// extend adds a sighting to a list, as part of the last if they are alike.
func extend(list []sighting, s sighting) []sighting {
	if n := len(list); n > 0 && list[n-1].route == s.route && list[n-1].detail == s.detail {
		last := &list[n-1]
		last.samples += s.samples
		last.time += s.time
		last.arrivals += s.arrivals
		return list
	}
	return append(list, s)
}

// A habit is the waits of an actor, each with all its sightings in one.
type habit []sighting

func (s *sighting) sameWait(other *sighting) bool {
	return s.route.functions == other.route.functions && s.doing() == other.doing()
}

// learn takes any sighting, and keeps those of a wait that may be the usual one.
func (h *habit) learn(s *sighting) {
	const mostWaits = 8
	if s.running || s.held != "" || s.detail.State == "stopped" || s.detail.State == "traced" {
		return
	}
	for i := range *h {
		if wait := &(*h)[i]; wait.sameWait(s) {
			wait.time += s.time
			wait.arrivals += s.arrivals
			return
		}
	}
	if len(*h) == mostWaits {
		slices.SortFunc(*h, longestFirst)
		*h = (*h)[:mostWaits-1]
	}
	*h = append(*h, *s)
}

func longestFirst(a, b sighting) int { return cmp.Compare(b.time, a.time) }

// home returns the wait to which the actor normally comes back, or nil. A stall
// is how long a wait for several things must have lasted to count as that.
func (h habit) home(stall time.Duration) *sighting {
	// One sleep may be seen to begin a few times, as when a dump wakes it.
	const leastArrivals = 5
	var all time.Duration
	var longest, forEvents *sighting
	for i := range h {
		wait := &h[i]
		all += wait.time
		if longest == nil || wait.time > longest.time {
			longest = wait
		}
		if wait.inEventLoop() && (forEvents == nil || wait.time > forEvents.time) {
			forEvents = wait
		}
	}
	switch {
	case forEvents != nil:
		return forEvents
	case longest == nil || longest.time < all*3/4:
		return nil
	case longest.arrivals >= leastArrivals, longest.mayBeIdleLoop() && longest.time >= stall:
		return longest
	}
	return nil
}

// inEventLoop reports whether a wait is one that only an event loop makes.
func (s *sighting) inEventLoop() bool {
	return strings.HasPrefix(s.detail.Syscall, "epoll_") || s.detail.Syscall == "io_uring_enter"
}

// loopWaits are the system calls, and the states of a goroutine, in which a loop
// may idle for so long that it is never seen to come back.
var loopWaits = []string{"poll", "ppoll", "select", "_newselect", "pselect6", "chan receive", "IO wait", "sleep", "sync.Cond.Wait"}

func (s *sighting) mayBeIdleLoop() bool { return slices.Contains(loopWaits, s.doing()) }

// isAt reports whether a sighting is in the call of a wait, which may be nil. It
// need not be blocked there: a loop that is busy finds its next event at once.
func (s *sighting) isAt(wait *sighting) bool {
	if wait == nil || s.held != "" {
		return false
	}
	return slices.Equal(s.route.steps, wait.route.steps) || !s.running && s.sameWait(wait)
}
