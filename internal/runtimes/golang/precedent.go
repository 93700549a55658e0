package golang

import (
	"slices"

	"gostack/internal/runtimes/golang/goroutine"
	"gostack/internal/source"
	"gostack/walk"
)

// Most goroutines have the same stack as thousands of others. A walk depends
// only on where it starts and on the words that it reads. So if another stack
// has those same words, its walk is the same too, at other addresses.

// A berth is where a goroutine is parked, and how deep its stack is there.
type berth struct {
	pc, link, depth uint64
	returning       bool
}

// A precedent is one walk of a parked goroutine.
type precedent struct {
	known *knownStack
	// bounds is that goroutine's stack, and steps and words are what the walk found and read.
	bounds source.Span
	steps  []walk.Step
	words  []stackWord
}

type stackWord struct {
	addr, value uint64
	found       bool
}

// A witness is a goroutine's stack that notes what is read of it. It implements walk.Memory.
type witness struct {
	reading *goroutine.Reading
	words   []stackWord
}

// Word implements walk.Memory.
func (w *witness) Word(addr uint64) (uint64, bool) {
	value, found := w.reading.Word(addr)
	w.words = append(w.words, stackWord{addr, value, found})
	return value, found
}

// moved returns what a value becomes in another stack, which differs only if it points into the precedent's.
func (p *precedent) moved(value uint64, to source.Span) uint64 {
	if value < p.bounds.Start || value > p.bounds.End {
		return value
	}
	return value - p.bounds.End + to.End
}

// fits reports whether a walk of another goroutine would read the same.
func (p *precedent) fits(r *goroutine.Reading) bool {
	bounds := r.Stack()
	for _, w := range p.words {
		value, found := r.Word(p.moved(w.addr, bounds))
		if found != w.found || value != p.moved(w.value, bounds) {
			return false
		}
	}
	return true
}

// appendSteps appends the steps of a goroutine that the precedent fits.
func (p *precedent) appendSteps(steps []walk.Step, bounds source.Span) []walk.Step {
	for _, step := range p.steps {
		step.SP = p.moved(step.SP, bounds)
		step.FP = p.moved(step.FP, bounds)
		steps = append(steps, step)
	}
	return steps
}

func newPrecedent(known *knownStack, steps []walk.Step, seen *witness) *precedent {
	return &precedent{known: known, bounds: seen.reading.Stack(), steps: slices.Clone(steps), words: slices.Clone(seen.words)}
}
