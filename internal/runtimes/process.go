package runtimes

import (
	"context"

	"gostack/internal/module"
	"gostack/internal/source"
	"gostack/internal/target/trace"
	"gostack/walk"
)

// A Process is what a target offers to its runtimes.
type Process interface {
	// Image returns where the bytes come from. Its Memory is safe for concurrent use.
	Image() source.Image
	// Space returns the address space. Its ReadAt also finds the constant data
	// that a core leaves out. Only its Mappings is safe for concurrent use.
	Space() *module.Space
	// Settings returns what the user asked for.
	Settings() Settings

	// Walk walks a native stack. The steps are valid until the next walk.
	Walk(start walk.Start) trace.Walk
	// Plausible reports whether each step follows a call that could have led to its callee.
	Plausible(steps []walk.Step) bool
	// Share returns the trace of a walk, and starts to name its frames.
	Share(found *trace.Walk) *trace.Trace

	// Refresh reads the mappings again, and reports whether it did. It declines
	// if it has just done so, since that is slow in a large process.
	Refresh() bool
	// Forget drops what is known about code addresses, once a name has gone stale.
	Forget()
	// Capture captures some threads again, for the sake of Hold and Finish.
	// Only Runtime.Tasks may call it.
	Capture(ctx context.Context, tids []int)

	// Note adds a line to the dump or profile of this process, once.
	Note(text string)
	// Warn gives the user advice on standard error, once for a whole command.
	Warn(text string)
}

// Settings are the options that concern a runtime.
type Settings struct {
	Stop source.Stop
	// Depth is the most frames in a stack, or 0 for all.
	Depth int
}
