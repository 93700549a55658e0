package live

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"gostack/internal/source"
	"gostack/ptrace"
)

// Capture implements source.Source. It returns ErrReplaced if the process
// called execve meanwhile, and then none of the threads may be trusted.
func (p *Process) Capture(ctx context.Context, plan *source.Plan) error {
	if !plan.Gentle && plan.Stop != source.StopNone {
		p.outwaitLaunch(ctx)
	}
	tids := plan.TIDs
	if tids == nil {
		var err error
		if tids, err = p.listThreads(); err != nil {
			return err
		}
	}
	if plan.Listed != nil {
		plan.Listed(tids)
	}
	if plan.Stop == source.StopAll {
		p.captureTogether(ctx, plan, tids)
	} else {
		p.captureEach(ctx, plan, tids)
		p.captureLatecomers(ctx, plan, tids)
	}
	return p.Check()
}

// listThreads lists the threads of this image, and never those of a later one.
func (p *Process) listThreads() ([]int, error) {
	tids, err := p.TIDs()
	if err != nil {
		return nil, p.refusal(err)
	}
	if p.Dead() {
		return nil, p.ending()
	}
	return tids, nil
}

// captureLatecomers captures the threads that began while the listed ones were
// captured, since one of those may already have been waiting for them. It looks
// only once: a busy server starts threads for ever.
func (p *Process) captureLatecomers(ctx context.Context, plan *source.Plan, listed []int) {
	if plan.TIDs != nil {
		return
	}
	now, _ := p.listThreads() // Check tells of an image that has ended.
	late := slices.DeleteFunc(now, func(tid int) bool {
		_, found := slices.BinarySearch(listed, tid)
		return found
	})
	if len(late) == 0 {
		return
	}
	if plan.Listed != nil {
		plan.Listed(slices.Concat(listed, late))
	}
	p.captureEach(ctx, plan, late)
}

const (
	threadsPerTracer = 16
	maxTracers       = 4
)

func (p *Process) captureEach(ctx context.Context, plan *source.Plan, tids []int) {
	var next atomic.Int64
	work := func() {
		memory := source.NewCopy(p.arch.Word)
		var j job
		advance := func() bool {
			i := int(next.Add(1)) - 1
			if i >= len(tids) || ctx.Err() != nil {
				return false
			}
			memory.Reset()
			j = p.newJob(plan, tids[i], memory)
			return true
		}
		for more := advance(); more; {
			ptrace.Run(func(t *ptrace.Tracer) {
				for more && j.run(t) {
					more = advance()
				}
			})
		}
	}
	var tracers sync.WaitGroup
	for range min(len(tids)/threadsPerTracer, runtime.NumCPU()-1, maxTracers-1) {
		tracers.Go(work)
	}
	work()
	tracers.Wait()
}

// run captures the thread and hands it over. It returns false if it has spent
// the tracer, and must be run again with another.
func (j *job) run(t *ptrace.Tracer) bool {
	for {
		captured := true
		switch j.look() {
		case skip:
			return true
		case giveUp:
		case readInPlace:
			captured = j.readInPlace()
		case stop:
			captured = false
			if j.looks > maxLooks {
				break
			}
			if held := j.interrupt(t); held != nil {
				captured = j.readHeld(held)
				j.release(held)
				j.reviewStop(held)
			}
			if t.Spent() {
				return false
			}
			// An execve kills every other thread, and a killed one cannot be
			// released. Only the main thread's id passes on to the new image.
			j.sameImage = captured && j.TID != j.process.PID
		}
		if !captured {
			if j.patient() {
				continue
			}
			if !j.maySample() || !j.sample() {
				j.abandon()
			}
		}
		if !j.visit() {
			return true
		}
		j.settle()
	}
}
