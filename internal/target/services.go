package target

import (
	"context"

	"gostack/internal/runtimes"
	"gostack/internal/target/trace"
	"gostack/walk"
)

// services is a target as its runtimes see it. It implements runtimes.Process.
type services struct{ *Target }

func (s services) Settings() runtimes.Settings {
	return runtimes.Settings{Stop: s.session.Stop, Depth: s.session.Walk.Depth}
}

func (s services) Walk(start walk.Start) trace.Walk { return s.walk(start) }

func (s services) Plausible(steps []walk.Step) bool { return s.walker.Plausible(steps) }

func (s services) Share(found *trace.Walk) *trace.Trace { return s.share(found) }

func (s services) Refresh() bool {
	if !s.mayRefresh() {
		return false
	}
	s.refresh()
	return true
}

func (s services) Forget() { s.forget() }

func (s services) Capture(ctx context.Context, tids []int) {
	_ = s.capture(ctx, Round{TIDs: tids}) // The caller of Tasks checks for a process that has gone.
}

func (s services) Note(text string) { s.note(text) }

func (s services) Warn(text string) { s.session.Warn(text) }
