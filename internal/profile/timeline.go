package profile

import (
	"iter"
	"time"

	"gostack/stack"
)

// When a timeline outgrows maxSpans or maxShares, its spans double in length.
// It keeps minSpans whatever they hold, which follows the distinct stacks.
const (
	maxSpans  = 1024
	minSpans  = 16
	maxShares = 1 << 19
)

// A timeline divides totals over time, in bounded memory. A nil one does nothing.
type timeline struct {
	step   time.Duration
	spans  [][]stack.Share
	shares int
	// coverage has an element for each span.
	coverage []stack.Coverage
	// at is the time of the latest tick, and period that of its source.
	at, period time.Duration
	// position has, for each total, its index in the span where it was last added.
	position []int32
}

// seek sets the time of what follows. The first period sets the step.
func (t *timeline) seek(at, period time.Duration) {
	if t == nil {
		return
	}
	if t.step == 0 {
		t.step = 2 * period // so that jitter leaves no span empty
	}
	t.at = at
	t.period = period
	for t.now() >= maxSpans {
		t.coarsen()
	}
	for len(t.spans) <= t.now() {
		t.spans = append(t.spans, nil)
		t.coverage = append(t.coverage, stack.Coverage{})
	}
}

// now returns the span of the latest tick.
func (t *timeline) now() int {
	if t.step == 0 {
		return 0
	}
	return int(t.at / t.step)
}

// lastPeriods divides some periods that end with the latest tick among their
// spans. It yields each span with its number of them, the earliest first.
func (t *timeline) lastPeriods(periods int64) iter.Seq2[int, int64] {
	return func(yield func(int, int64) bool) {
		now := t.now()
		// since counts the periods that lie in a span or a later one.
		since := func(span int) int64 {
			switch {
			case span > now:
				return 0
			case span == 0 || periods == 1:
				return periods
			}
			return min(periods, 1+int64((t.at-time.Duration(span)*t.step)/t.period))
		}
		first := now
		for since(first) < periods {
			first--
		}
		for span := first; span <= now; span++ {
			if n := since(span) - since(span+1); n > 0 && !yield(span, n) {
				return
			}
		}
	}
}

// cover notes the time that the latest tick stands for, and that of the ticks missed before it.
func (t *timeline) cover(tick *stack.Tick) {
	if t == nil {
		return
	}
	for span, n := range t.lastPeriods(tick.Weight) {
		t.coverage[span].Sampled += time.Duration(n) * t.period
	}
	for span, n := range t.lastPeriods(tick.Missed + 1) {
		t.coverage[span].Missed += time.Duration(n) * t.period
	}
	t.coverage[t.now()].Missed -= t.period // The tick itself was taken.
}

// add adds a count to each of some periods that end with the latest tick.
func (t *timeline) add(total int, count, periods int64) {
	if t == nil {
		return
	}
	for t.shares > maxShares && len(t.spans) >= 2*minSpans {
		t.coarsen()
	}
	for span, n := range t.lastPeriods(periods) {
		t.addTo(span, total, count*n)
	}
}

func (t *timeline) addTo(index, total int, count int64) {
	for len(t.position) <= total {
		t.position = append(t.position, 0)
	}
	span := t.spans[index]
	if i := int(t.position[total]); i < len(span) && span[i].Total == total {
		span[i].Count += count
		return
	}
	t.position[total] = int32(len(span))
	t.spans[index] = append(span, stack.Share{Total: total, Count: count})
	t.shares++
}

func (t *timeline) coarsen() {
	old, oldCoverage := t.spans, t.coverage
	t.step *= 2
	t.spans = make([][]stack.Share, (len(old)+1)/2)
	t.coverage = make([]stack.Coverage, len(t.spans))
	t.shares = 0
	for i, span := range old {
		t.coverage[i/2].Sampled += oldCoverage[i].Sampled
		t.coverage[i/2].Missed += oldCoverage[i].Missed
		old[i] = nil
		for _, share := range span {
			t.addTo(i/2, share.Total, share.Count)
		}
	}
}
