package golang

import (
	"context"

	"gostack/internal/runtimes"
	"gostack/internal/runtimes/golang/leaks"
)

// Leaks implements runtimes.Runtime.
func (p *plug) Leaks(ctx context.Context, search runtimes.LeakSearch) (copied uint64, err error) {
	current := p.view.Load()
	if current == nil {
		return 0, p.failure
	}
	leaked, copied, err := leaks.Find(ctx, current.Runtime, p.process.Image(), search)
	if err != nil {
		return 0, err
	}
	// These goroutines cannot move, so they are read as any others are, while the process runs.
	p.round = runtimes.Round{Tasks: true}
	p.onThreads = nil
	s := newScan(p, current, search.Each)
	s.read(ctx, leaked)
	s.settleMoving(ctx)
	return copied, ctx.Err()
}
