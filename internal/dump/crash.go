package dump

import (
	"context"

	"gostack/stack"
)

// explainCrash says why the process of a core died. After a stack overflow the
// innermost frames only repeat, so the thread is walked again for its outermost.
func (r *reading) explainCrash(ctx context.Context) error {
	signal := r.header.Signal
	if signal == nil {
		return nil
	}
	found := r.target.Crash(ctx, signal)
	r.update(func() { r.header.Crash = found })
	if found == nil || found.Kind != stack.CrashStackOverflow {
		return nil
	}
	if t := r.threads[signal.TID]; t == nil || t.Trace.End != stack.Depth {
		return nil
	}
	return r.target.CaptureEnds(ctx, signal.TID, r.keepThread)
}
