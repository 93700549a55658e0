package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"gostack/internal/runtimes"
	"gostack/internal/target/trace"
	"gostack/stack"
	"gostack/symbols"
)

// WaitForNames waits until every trace so far can be named. It returns the
// files that were still being read when ctx ended.
func (s *Session) WaitForNames(ctx context.Context) []string {
	unfinished := s.names.Wait(ctx)
	slices.Sort(unfinished)
	return unfinished
}

// Frames names a trace with what is known by now, and reads no file. kind is
// that of the task whose stack it is, or nil for a thread's.
func (s *Session) Frames(walked *trace.Trace, kind *runtimes.TaskKind) []stack.Frame {
	frames := make([]stack.Frame, 0, len(walked.Places))
	for i := range walked.Places {
		place := &walked.Places[i]
		native := place.Frame()
		for j := range place.Calls {
			frames = append(frames, place.Calls[j].Frame(native))
		}
		// Generated code is the language's own function, which has just been shown.
		if place.Module == nil && len(place.Calls) > 0 {
			continue
		}
		frames = s.appendNative(frames, place, native, kind)
	}
	return frames
}

// appendNative appends a native frame, after those that were inlined into it.
func (s *Session) appendNative(frames []stack.Frame, place *trace.Place, frame stack.Frame, kind *runtimes.TaskKind) []stack.Frame {
	if place.Signal {
		frame.Function = "<signal handler called>"
		return append(frames, frame)
	}
	if place.Omitted > 0 {
		frame.Function = fmt.Sprintf("[%d frames left out]", place.Omitted)
		return append(frames, frame)
	}
	m := place.Module
	if m == nil {
		frame.Function = place.Name
		return append(frames, frame)
	}
	calls := s.names.Calls(m.File, place.Lookup()-m.Bias)
	if len(calls) == 0 {
		return append(frames, frame)
	}
	// The innermost frame is where the task stands, and so is never left out.
	if kind != nil && kind.Tidy != nil && len(frames) > 0 {
		calls = kind.Tidy(calls, frames[len(frames)-1].Function)
	} else if kind != nil && kind.Tidy != nil {
		calls = append(calls[:1:1], kind.Tidy(calls[1:], calls[0].Function)...)
	}
	return appendCalls(frames, frame, calls)
}

// appendCalls appends a frame for each of the calls at one address.
func appendCalls(frames []stack.Frame, frame stack.Frame, calls []symbols.Call) []stack.Frame {
	for i, call := range calls {
		frame.Function = call.Function
		frame.File = call.File
		frame.Line = call.Line
		frame.StartLine = call.StartLine
		frame.FunctionOffset = stack.Address(call.FunctionOffset)
		frame.Inlined = i < len(calls)-1
		frames = append(frames, frame)
	}
	return frames
}

// Modules lists the modules that some traces point into, in order of address.
func Modules(traces ...*trace.Trace) []stack.Module {
	modules := []stack.Module{}
	for _, walked := range traces {
		for _, m := range walked.Modules {
			entry := stack.Module{Path: m.Path, BuildID: m.BuildID, Start: stack.Address(m.Start), End: stack.Address(m.End)}
			if !slices.Contains(modules, entry) {
				modules = append(modules, entry)
			}
		}
	}
	slices.SortFunc(modules, func(a, b stack.Module) int { return cmp.Compare(a.Start, b.Start) })
	return modules
}

// KernelFrames turns a thread's kernel stack into frames, and says once why
// if there is none.
func (s *Session) KernelFrames(t *Thread) []stack.Frame {
	if t.KernelErr != nil && !t.Gone {
		cause := "only root (CAP_SYS_ADMIN, outside any container) may read them"
		if errors.Is(t.KernelErr, fs.ErrNotExist) {
			cause = "this kernel has no /proc/PID/stack"
		}
		s.Warn("no kernel stacks: " + cause)
	}
	names := t.Kernel
	if s.KernelDepth > 0 {
		names = names[:min(len(names), s.KernelDepth)]
	}
	var frames []stack.Frame
	for _, name := range names {
		frames = append(frames, stack.Frame{Function: name, FoundBy: stack.ByKernel})
	}
	return frames
}
