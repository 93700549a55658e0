package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"gostack/internal/module"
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

// Frames names a trace with what is known by now. It reads no file.
func (s *Session) Frames(trace *Trace) []stack.Frame { return s.frames(trace, false) }

// GoroutineFrames is Frames without what Go's own tracebacks leave out as
// noise: the compiler's wrappers, and the exit that every goroutine returns to.
func (s *Session) GoroutineFrames(trace *Trace) []stack.Frame { return s.frames(trace, true) }

func (s *Session) frames(trace *Trace, tidy bool) []stack.Frame {
	frames := make([]stack.Frame, 0, len(trace.places))
	for _, p := range trace.places {
		frame := stack.Frame{PC: stack.Address(p.PC), Function: p.name, FoundBy: p.FoundBy, Guessed: p.Guessed, Exact: p.Exact, Signal: p.Signal}
		var calls []symbols.Call
		if m := p.module; m != nil {
			frame.Module, frame.Offset = m.Path, stack.Address(p.PC-m.Start)
			if !p.Signal {
				calls = s.names.Calls(m.File, p.lookup()-m.Bias)
				s.hint(m, calls)
			}
		}
		if p.Signal {
			frame.Function = "<signal handler called>"
		}
		if tidy && len(frames) > 0 {
			if calls = withoutGlue(calls, frames[len(frames)-1].Function); calls != nil && len(calls) == 0 {
				continue
			}
		}
		frames = appendCalls(frames, frame, calls)
	}
	return frames
}

func withoutGlue(calls []symbols.Call, callee string) []symbols.Call {
	// A wrapper that panicked is the culprit, and no noise.
	guilty := callee == "runtime.gopanic" || callee == "runtime.sigpanic" || callee == "runtime.panicwrap"
	return slices.DeleteFunc(slices.Clone(calls), func(c symbols.Call) bool {
		return c.Wrapper && !guilty || c.Function == "runtime.goexit"
	})
}

func appendCalls(frames []stack.Frame, frame stack.Frame, calls []symbols.Call) []stack.Frame {
	if len(calls) == 0 {
		return append(frames, frame)
	}
	for i, call := range calls {
		frame.Function, frame.File, frame.Line, frame.Inlined = call.Function, call.File, call.Line, i < len(calls)-1
		frame.StartLine, frame.FunctionOffset = call.StartLine, stack.Address(call.FunctionOffset)
		frames = append(frames, frame)
	}
	return frames
}

// hint says, once for each module, how to get the names that it lacks.
func (s *Session) hint(m *module.Module, calls []symbols.Call) {
	if len(calls) == 0 || calls[len(calls)-1].Function != "" || m.Path == "[vdso]" {
		return
	}
	advice := "install its debug symbols (a -dbgsym, -dbg or -debuginfo package), or use --debug-dir or --debuginfod"
	if s.Search.Debuginfod != nil {
		advice = "no debuginfod server has its debug symbols; install them, or use --debug-dir"
	}
	s.Warn(fmt.Sprintf("%s: some frames have no name; %s", m.Path, advice))
}

// Modules lists the modules that some traces point into, in order of address.
func Modules(traces ...*Trace) []stack.Module {
	modules := []stack.Module{}
	for _, trace := range traces {
		for _, m := range trace.modules {
			if entry := (stack.Module{Path: m.Path, BuildID: m.BuildID, Start: stack.Address(m.Start), End: stack.Address(m.End)}); !slices.Contains(modules, entry) {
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
