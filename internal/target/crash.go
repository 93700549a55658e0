package target

import (
	"context"

	"gostack/internal/crash"
	"gostack/internal/source"
	"gostack/stack"
	"gostack/walk"
)

// sceneDepth is enough to lead out of any signal handler and a runtime's last words.
const sceneDepth = 256

// Crash says why the process died of a signal, or returns nil if nothing shows
// that. Call it after a Capture, which lets the runtimes find themselves.
func (t *Target) Crash(ctx context.Context, signal *stack.Signal) *stack.Crash {
	scene := t.scene(ctx, signal)
	if len(scene.Steps) == 0 {
		return nil
	}
	var found *stack.Crash
	t.guard(func() {
		if scene.Overflowed() {
			found = &stack.Crash{Kind: stack.CrashStackOverflow}
		}
	})
	for i := 0; i < len(t.runtimes) && found == nil; i++ {
		t.guard(func() { found = t.runtimes[i].Crash(scene) })
	}
	return found
}

// scene walks the thread that took the signal, whatever threads and depth the user chose.
func (t *Target) scene(ctx context.Context, signal *stack.Signal) *crash.Scene {
	scene := &crash.Scene{Signal: signal, Arch: t.image.Arch(), Mappings: t.space.Mappings(), Read: t.space.ReadAt}
	if locals, known := t.image.Threads.(source.Locals); known {
		scene.ThreadPointer = locals.ThreadPointer(signal.TID)
	}
	options := t.walkOptions()
	options.Depth = sceneDepth
	walker := walk.New(scene.Arch, t.space, options)
	visit := func(raw *source.Thread) (again bool) {
		start := walk.Start{Regs: raw.Regs, Memory: raw.Stack}
		t.lead(t.hold(raw), &start)
		t.guard(func() { scene.Steps, _ = walker.Walk(nil, start) })
		return false
	}
	// A thread that cannot be captured leaves the scene without steps.
	_ = t.image.Threads.Capture(ctx, &source.Plan{TIDs: []int{signal.TID}, Mappings: t.space.Mappings, Visit: visit})
	return scene
}

// CaptureEnds captures a thread of a core again, and keeps both ends of its
// stack if that is too deep. It is part of the latest round.
func (t *Target) CaptureEnds(ctx context.Context, tid int, keep func(*Thread)) error {
	t.bothEnds = true
	defer func() { t.bothEnds = false }()
	return t.capture(ctx, Round{TIDs: []int{tid}, Thread: keep})
}
