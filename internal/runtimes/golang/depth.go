package golang

import (
	"slices"

	"gostack/internal/explain"
	"gostack/internal/format/pclntab"
	"gostack/internal/target/trace"
	"gostack/stack"
	"gostack/walk"
)

// libraryDepth is how many frames of the runtime and the standard library are
// searched for the program's own, beyond --depth.
const libraryDepth = 64

// withinDepth returns the part of a goroutine's walk that --depth allows. Every
// parked goroutine starts with the runtime's frames, so where those would take
// more than half of the depth, they give way to the program's.
func (p *plug) withinDepth(found *trace.Walk) *trace.Trace {
	depth := p.process.Settings().Depth
	steps := found.Steps
	// The outermost frame of a whole stack is the runtime's exit, which is never shown.
	visible := len(steps)
	if found.End == stack.Complete {
		visible--
	}
	if depth == 0 || visible <= depth {
		return p.process.Share(found)
	}
	part := trace.Walk{Steps: steps[:depth], End: stack.Depth}
	own := slices.IndexFunc(steps[:min(visible, libraryDepth+1)], p.isOwn)
	switch {
	case own <= depth/2:
	case depth == 1:
		part.Steps = steps[own : own+1]
	default:
		// One frame says how many are left out. If there is room, the next is the call that the program made.
		first := min(own-min(depth-2, 1), visible-(depth-1))
		omitted := walk.Step{FoundBy: stack.ByOmission, SP: steps[0].SP, Omitted: first}
		part.Steps = append([]walk.Step{omitted}, steps[first:first+depth-1]...)
		if first+depth-1 == visible {
			part.End = found.End
		}
	}
	return p.process.Share(&part)
}

// isOwn reports whether a frame has Go code from outside the standard library.
func (p *plug) isOwn(step walk.Step) bool {
	addr := step.PC - 1 - p.module.Bias
	fn, found := p.module.File.Go().Find(addr)
	return found && slices.ContainsFunc(fn.Calls(addr), func(c pclntab.Call) bool {
		return !c.Wrapper && !explain.InGoStandardLibrary(c.Function)
	})
}
