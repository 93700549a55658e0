// Package compare finds what changed between two sums of profiles or of dumps,
// and tells that from chance. It makes no words about the result: those are in output.
package compare

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gostack/internal/explain"
	"gostack/stack"
)

// The two sides, as indexes.
const (
	base = iota
	now
)

// A unit is what the counts of a side are of.
type unit struct {
	mode  stack.Mode
	event string
}

func unitOf(h *stack.Header) unit {
	if h.Event != "" {
		return unit{stack.Events, h.Event}
	}
	return unit{mode: h.Mode}
}

func (u unit) String() string {
	switch u.mode {
	case stack.Wall:
		return "wall time"
	case stack.CPU:
		return "CPU time"
	case stack.Once:
		return "the threads and goroutines of a dump"
	case stack.Events:
		return u.event + " events"
	}
	return "the samples of folded stacks"
}

// comparesWith lets folded stacks, which do not say what their samples are of, be of any time.
func (u unit) comparesWith(other unit) bool {
	isSampled := func(u unit) bool { return u.mode == stack.Wall || u.mode == stack.CPU || u.mode == stack.Folded }
	return u == other || (u.mode == stack.Folded || other.mode == stack.Folded) && isSampled(u) && isSampled(other)
}

// A Side is the sum of some files. That of profiles must have a timeline.
type Side struct {
	// Name is what errors call it.
	Name string
	*stack.Profile
}

func (s Side) unit() (unit, error) {
	first := unitOf(&s.Sources[0].Header)
	for _, source := range s.Sources {
		if other := unitOf(&source.Header); other != first {
			return first, fmt.Errorf("cannot compare %s: it has both %s and %s", s.Name, first, other)
		}
	}
	if len(s.Totals) == 0 && first.mode != stack.Once && first.mode != stack.Wall {
		return first, fmt.Errorf("cannot compare %s: it has no samples", s.Name)
	}
	if first.mode == stack.Wall && !slices.ContainsFunc(s.Coverage, func(c stack.Coverage) bool { return c.Sampled > 0 }) {
		return first, fmt.Errorf("cannot compare %s: it has no ticks", s.Name)
	}
	return first, nil
}

func measureOf(before, after Side) (stack.Measure, error) {
	old, oldErr := before.unit()
	current, err := after.unit()
	switch err := cmp.Or(oldErr, err); {
	case err != nil:
		return 0, err
	case !old.comparesWith(current):
		message := fmt.Sprintf("cannot compare different units: %s counts %s, and %s counts %s", before.Name, old, after.Name, current)
		if old.mode == stack.Wall && current.mode == stack.CPU || old.mode == stack.CPU && current.mode == stack.Wall {
			message += "; --mode cpu compares the running threads of both"
		}
		return 0, errors.New(message)
	case old.mode == stack.Once:
		return stack.ByCount, nil
	case old.mode == stack.Wall && current.mode == stack.Wall:
		return stack.ByThreads, nil
	}
	return stack.ByShare, nil
}

// A row is a stack.Row with what is needed to judge it.
type row struct {
	stack.Row
	// functions has the location of each function in the stack once, innermost first.
	functions []int
	counts    [2]series
	// idle is set for a runtime's own threads, of which each run has another number.
	idle bool
	// examples has the largest total of each side.
	examples [2]*stack.Total
}

type rowKey struct {
	stack int
	stack.Activity
}

type comparer struct {
	*stack.Comparison
	sides    [2]*stack.Profile
	readings [2]*explain.Reading
	scales   [2]scale
	names    *names
	rows     []*row
	byKey    map[rowKey]*row
}

// Compare compares two sides, each with at least one source. It refuses different units.
func Compare(before, after Side) (*stack.Comparison, error) {
	measure, err := measureOf(before, after)
	if err != nil {
		return nil, err
	}
	c := &comparer{
		Comparison: &stack.Comparison{Base: before.Profile, Now: after.Profile, Measure: measure},
		sides:      [2]*stack.Profile{before.Profile, after.Profile},
		readings:   [2]*explain.Reading{explain.Read(before.Profile), explain.Read(after.Profile)},
		byKey:      map[rowKey]*row{},
	}
	c.names = newNames(c.sides, c.readings)
	c.add(now) // The files and lines that are shown are the first seen.
	c.add(base)
	for _, r := range c.rows {
		r.Base = c.scales[base].value(&r.counts[base])
		r.Now = c.scales[now].value(&r.counts[now])
	}
	if measure == stack.ByCount {
		c.findPiles()
	} else {
		c.findFunctions(false)
		c.findFunctions(true)
	}
	slices.SortStableFunc(c.Changes, func(a, b *stack.Change) int { return cmp.Compare(math.Abs(b.Now-b.Base), math.Abs(a.Now-a.Base)) })
	for _, r := range c.rows {
		c.Rows = append(c.Rows, r.Row)
	}
	c.Scale = c.scales[now].whole.sum()
	c.Named = &c.names.named
	c.Unmatched = c.names.unmatched
	return c.Comparison, nil
}

// add counts the samples of a side in their rows.
func (c *comparer) add(side int) {
	p := c.sides[side]
	rows := make([]*row, len(p.Totals))
	for i := range p.Totals {
		total := &p.Totals[i]
		r := c.rowOf(side, total)
		if example := r.examples[side]; example == nil || total.Count > example.Count {
			r.examples[side] = total
		}
		rows[i] = r
	}
	var all series
	for batch, share := range batched(p) {
		rows[share.Total].counts[side][batch] += float64(share.Count)
		all[batch] += float64(share.Count)
	}
	c.scales[side] = newScale(p, c.Measure, all)
}

func (c *comparer) rowOf(side int, total *stack.Total) *row {
	p := c.sides[side]
	key := rowKey{stack: c.names.stackOf(side, total.Stack)}
	if c.Measure != stack.ByShare {
		key.State = total.State
		key.Waiting = !p.Runs(total)
	}
	if key.Waiting {
		key.Syscall = total.Syscall
	}
	if c.Measure == stack.ByCount {
		key.Who = "threads"
		if track := p.Threads[total.Thread-1]; track.Goroutines {
			key.Who = track.Name
		}
	}
	r := c.byKey[key]
	if r == nil {
		r = &row{Row: stack.Row{Stack: key.stack, Activity: key.Activity}, functions: c.names.functionsOf(key.stack)}
		r.idle = key.Waiting && c.readings[side].Idle(total)
		c.byKey[key] = r
		c.rows = append(c.rows, r)
	}
	return r
}
