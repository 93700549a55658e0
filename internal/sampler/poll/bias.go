package poll

import "time"

// A bias watches a thread for signs that stops from another CPU find it in the
// kernel too often. A rare call or a few faults are no such sign, since they can
// draw only a few samples.
type bias struct {
	// atCalls is the recent share of its stops that came at the end of a system call.
	atCalls float64
	// visitsLeft is how many more visits those have earned it.
	visitsLeft int

	// faulting says that its page faults came close together, up to the totals in faults and ran.
	faulting bool
	faults   uint64
	ran      time.Duration
}

func (b *bias) needsVisit() bool { return b.visitsLeft > 0 || b.faulting }

func (b *bias) countVisit() { b.visitsLeft = max(b.visitsLeft-1, 0) }

// countStop takes a stop of the running thread. Three of the last twenty or so
// at a call are a sign. queued is the share of time for which the thread waits
// for a CPU, which it often does at the end of a call, whoever looks.
func (b *bias) countStop(atCall bool, queued float64) {
	// A visit does not show whether it is still needed, so a sign counts for long.
	const weight, sign, visitsPerSign = 0.05, 0.1, 200
	b.atCalls *= 1 - weight
	if !atCall {
		return
	}
	b.atCalls += weight
	if b.atCalls > sign+queued {
		b.visitsLeft = visitsPerSign
	}
}

// countFaults takes the thread's totals. If an interrupt takes 10 µs, faults
// that are leastGap apart draw a twentieth of the samples.
func (b *bias) countFaults(faults uint64, ran time.Duration) {
	const span, leastGap = 20 * time.Millisecond, 200 * time.Microsecond
	since := ran - b.ran
	if since >= 0 && since < span {
		return
	}
	b.faulting = faults > b.faults && since < time.Duration(faults-b.faults)*leastGap
	b.faults = faults
	b.ran = ran
}
