package compare

import (
	"maps"
	"math"
	"slices"

	"gostack/stack"
)

// pileDeviations is lower than deviations, since a dump has few stacks and a
// handful of threads on one lock is news. With it, five more than none are a change.
const pileDeviations = 2

// findPiles compares dumps stack by stack. Where something runs is luck, so all
// that run are one change.
func (c *comparer) findPiles() {
	running := map[string][]*row{}
	for _, r := range c.rows {
		if r.wantsCPU() {
			running[r.Who] = append(running[r.Who], r)
		} else {
			c.addPile([]*row{r})
		}
	}
	for _, who := range slices.Sorted(maps.Keys(running)) {
		c.addPile(running[who])
	}
}

func (r *row) wantsCPU() bool { return r.State == stack.Running || r.State == "runnable" }

func (c *comparer) addPile(rows []*row) {
	first := rows[0]
	change := &stack.Change{Activity: stack.Activity{State: stack.Running, Who: first.Who}}
	for _, r := range rows {
		change.Base += r.Base
		change.Now += r.Now
	}
	d := difference{base: change.Base, now: change.Now}
	// A mean of several dumps can differ by a fraction.
	if d.size() < 0.5 {
		return
	}
	// In a steady program, threads come to a place and leave it independently of each other.
	variance := d.base/float64(len(c.Base.Sources)) + d.now/float64(len(c.Now.Sources))
	change.Doubtful = d.size() <= pileDeviations*math.Sqrt(variance)
	if change.Doubtful && first.idle {
		return
	}
	if !first.wantsCPU() {
		side := base
		if change.Grew() {
			side = now
		}
		change.Activity = first.Activity
		change.Example = first.examples[side]
		change.Function = c.readings[side].Place(change.Example.Stack).Frame
	}
	for _, r := range rows {
		r.Change = change
	}
	c.Changes = append(c.Changes, change)
}
