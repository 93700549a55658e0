package hotspot

import (
	"time"

	"gostack/internal/runtimes"
)

// batches says what can be believed of perf's samples, which are read some time after they were taken.
type batches struct {
	// begun is when the latest batch was announced, after all its samples.
	begun time.Time
	// unloads is what the counter of unloaded classes had at the last three announcements,
	// oldest first. A sample may be from just before the second. They start as 0, since
	// any class that was unloaded before the first may have been there for its samples.
	unloads [3]uint64
}

func (p *plug) beginBatch() {
	v := p.vm.Load()
	if v == nil {
		return
	}
	b := &p.batches
	b.unloads = [3]uint64{b.unloads[1], b.unloads[2], v.read.Static(v.unloadCounter)}
	b.begun = time.Now()
}

// Sampled implements runtimes.Runtime.
func (p *plug) Sampled() runtimes.Reading {
	v := p.vm.Load()
	if v == nil || p.process.Image().Kernel == nil {
		return nil
	}
	if p.batches.begun.IsZero() {
		p.beginBatch()
	}
	return &reading{plug: p, vm: v, captured: p.batches.begun, unloads: p.batches.unloads[0]}
}
