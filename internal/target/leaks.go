package target

import (
	"cmp"
	"context"
	"time"

	"gostack/internal/format/elffile"
	"gostack/internal/runtimes"
	"gostack/internal/source"
	"gostack/stack"
)

// Leaks has the runtimes find the tasks that can never wake, after a round of
// captures. It returns nil if none of them can tell, and an error if one could
// not this time.
func (t *Target) Leaks(ctx context.Context, limit runtimes.Limit, each func(runtimes.Task)) (*stack.LeakSearch, error) {
	var result stack.LeakSearch
	search := runtimes.LeakSearch{Limit: limit, Each: each}
	search.Freeze = func(ctx context.Context, work func(source.Standstill)) error {
		pause, err := t.freeze(ctx, work)
		result.PauseUS += pause.Microseconds()
		return err
	}
	for _, r := range t.runtimes {
		var copied uint64
		var err error
		fault := elffile.Guard(func() { copied, err = r.Leaks(ctx, search) })
		if err := cmp.Or(fault, err); err != nil {
			return nil, err
		}
		result.CopiedBytes += copied
	}
	if result.CopiedBytes == 0 {
		return nil, nil
	}
	return &result, nil
}

// freeze calls work while all threads are held, whichever the user has chosen
// to see. It returns the longest that any was held.
func (t *Target) freeze(ctx context.Context, work func(source.Standstill)) (pause time.Duration, err error) {
	var fault error
	err = t.image.Threads.Capture(ctx, &source.Plan{
		Stop: source.StopAll, Mappings: t.space.Mappings, Text: t.space.Text,
		// This runs on a tracer's goroutine, which the caller's guard does not cover.
		Instant: func(still source.Standstill) { fault = elffile.Guard(func() { work(still) }) },
		Visit: func(raw *source.Thread) bool {
			for _, warning := range raw.Warnings {
				t.session.Warn(warning)
			}
			pause = max(pause, raw.Pause)
			return false
		},
	})
	t.longestPause = max(t.longestPause, pause)
	return pause, cmp.Or(err, fault, ctx.Err())
}
