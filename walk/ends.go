package walk

import (
	"slices"

	"gostack/stack"
)

// maxWalked bounds a walk that keeps only the ends. The largest stack that Go
// allows has about half as many frames.
const maxWalked = 1 << 26

// WalkEnds is Walk for a stack that has overflowed. If that has more frames than
// the depth allows, it keeps the innermost and the outermost, with one step
// between them that counts the others. Its memory does not grow with the stack.
func (w *Walker) WalkEnds(steps []Step, start Start) ([]Step, stack.End) {
	outerSize := (w.options.Depth - 1) / 2
	if _, known := start.Regs.Get(w.arch.PC); !known || outerSize == 0 {
		return w.Walk(steps, start)
	}
	innerSize := w.options.Depth - 1 - outerSize
	// The ring has a place to spare, so that a stack of exactly the depth is whole.
	ring := stepRing{size: outerSize + 1}
	gap := Step{FoundBy: stack.ByOmission}

	c := w.begin(&start)
	var caller frame
	end := onward
	// The walk cannot loop for long, since few of its steps may lead down the stack.
	for walked := 0; ; walked++ {
		step := c.current()
		if walked == innerSize {
			gap.SP = step.SP
		}
		if walked < innerSize {
			steps = append(steps, step)
		} else {
			ring.add(step)
		}
		end = c.step(&caller)
		if end == onward && walked == maxWalked {
			end = stack.Depth
		}
		if end != onward {
			break
		}
		c.enter(&caller)
	}

	outer := ring.inOrder()
	if ring.added > ring.size {
		gap.Omitted = ring.added - outerSize
		outer[0] = gap
	}
	return append(steps, outer...), end
}

// A stepRing keeps the latest steps.
type stepRing struct {
	size, added int
	steps       []Step
}

func (r *stepRing) add(s Step) {
	if r.added < r.size {
		r.steps = append(r.steps, s)
	} else {
		r.steps[r.added%r.size] = s
	}
	r.added++
}

func (r *stepRing) inOrder() []Step {
	oldest := r.added % r.size
	return slices.Concat(r.steps[oldest:], r.steps[:oldest])
}
