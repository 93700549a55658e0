package stack

import (
	"iter"
	"time"
)

// Running is the state of a thread that has a CPU, or lacks only that.
const Running = "running"

// First returns the time from which a profile has samples.
func (h *Header) First() time.Time { return h.Time.Add(time.Duration(h.FromUS) * time.Microsecond) }

// Frames yields the frames of the stack with an id, innermost first.
func (p *Profile) Frames(id int) iter.Seq[*Frame] {
	return func(yield func(*Frame) bool) {
		for _, location := range p.Stacks[id-1].Locations {
			frames := p.Locations[location-1].Frames
			for i := range frames {
				if !yield(&frames[i]) {
					return
				}
			}
		}
	}
}

// Runs reports whether a total is of running threads. A goroutine runs only as
// the thread that it is on.
func (p *Profile) Runs(t *Total) bool { return t.State == Running && !p.Threads[t.Thread-1].Goroutines }

// Coverage says how well one span of a timeline was sampled.
type Coverage struct {
	// Sampled is the time that its samples stand for, and Missed that of its missed ticks.
	Sampled, Missed time.Duration
}
