package profile

import (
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
	// now is the span that add adds to.
	now int
	// position has, for each total, its index in the span where it was last added.
	position []int32
}

// seek chooses the span for what follows. The first period sets the step.
func (t *timeline) seek(at, period time.Duration) {
	if t == nil {
		return
	}
	if t.step == 0 {
		t.step = 2 * period // so that jitter leaves no span empty
	}
	t.now = 0
	if t.step > 0 {
		for at/t.step >= maxSpans || t.shares > maxShares && len(t.spans) >= 2*minSpans {
			t.coarsen()
		}
		t.now = int(at / t.step)
	}
	for len(t.spans) <= t.now {
		t.spans = append(t.spans, nil)
	}
}

func (t *timeline) add(total int, count int64) {
	if t == nil {
		return
	}
	for len(t.position) <= total {
		t.position = append(t.position, 0)
	}
	span := t.spans[t.now]
	if i := int(t.position[total]); i < len(span) && span[i].Total == total {
		span[i].Count += count
		return
	}
	t.position[total] = int32(len(span))
	t.spans[t.now] = append(span, stack.Share{Total: total, Count: count})
	t.shares++
}

func (t *timeline) coarsen() {
	old := t.spans
	t.step *= 2
	t.spans = make([][]stack.Share, (len(old)+1)/2)
	t.shares = 0
	for i, span := range old {
		t.now = i / 2
		old[i] = nil
		for _, share := range span {
			t.add(share.Total, share.Count)
		}
	}
}
