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
	// oldest first. A sample may be from just before the second.
	unloads [3]uint64
}

func (p *plug) beginBatch() {
	v := p.vm.Load()
	if v == nil {
		return
	}
	b := &p.batches
	now := v.read.Static(v.unloadCounter)
	if b.begun.IsZero() {
		b.unloads = [3]uint64{now, now, now}
	}
	b.unloads = [3]uint64{b.unloads[1], b.unloads[2], now}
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
