package explain

import (
	"slices"
	"strings"

	"gostack/stack"
)

var javascript = language{name: stack.JavaScript, origin: javascriptOrigin, idle: nodeIdle, test: nodeTest}

func javascriptOrigin(f *stack.Frame) Origin {
	switch {
	// What has no script is a builtin or a regular expression.
	case f.File == "", strings.HasPrefix(f.File, "node:"), f.File == "[eval]-wrapper":
		return Runtime
	// Text that was evaluated has no file to look at, so its caller says more.
	case containsAny(f.File, "/node_modules/", "/.yarn/"), f.File == "<eval>":
		return Dependency
	}
	return Own
}

// isNodeItself reports whether a native frame is at the root of one of node's threads. An addon has none such.
func isNodeItself(f *stack.Frame) bool {
	return strings.HasPrefix(f.Function, "node::") &&
		hasAnyPrefix(f.Function, "node::Start", "node::SpinEventLoop", "node::(anonymous namespace)::PlatformWorkerThread")
}

// nodeIdle knows the threads that compile, collect and do file operations for
// the event loop, and the one that waits for the signal that starts the inspector.
func nodeIdle(a *Actor) bool {
	if !a.code.isNode || a.Thread == nil || a.Loop != NoLoop {
		return false
	}
	// From Node 24 these have names, which a stripped build still shows.
	name := a.Thread.Name
	if name == "DelayedTaskSche" || name == "SignalInspector" {
		return true
	}
	isWorker := strings.HasSuffix(name, "V8Worker") || name == "libuv-worker"
	for i := range a.Frames {
		f := &a.Frames[i]
		if !a.code.isInterpreter(f.Module) {
			continue
		}
		if containsAny(f.Function, "::BlockingPop", "::DelayedTaskScheduler::", "::StartIoThreadMain") {
			return true
		}
		if f.Function == "uv_cond_wait" && i+1 < len(a.Frames) {
			return isWorker || containsAny(a.Frames[i+1].Function, "worker", "::PlatformWorkerThread", "::BlockingPop")
		}
	}
	return false
}

// nodeTest names a test of node:test, as its runner has it.
func nodeTest(a *Actor) string {
	if a.Loop != LoopBlocked {
		return ""
	}
	return a.Thread.Test
}

// A Loop is the state of one of node's event loops.
type Loop uint8

// The states.
const (
	// NoLoop is for any other thread, and for one whose loop does node's own work.
	NoLoop Loop = iota
	// LoopBlocked means that the loop cannot go on until some JavaScript returns.
	LoopBlocked
	// LoopIdle means that the loop waits for events.
	LoopIdle
)

func loopOf(a *Actor) Loop {
	if !a.code.isNode || a.Thread == nil {
		return NoLoop
	}
	if a.innermostJavaScript() != "" {
		return LoopBlocked
	}
	if !a.Running() && a.pollsForEventLoop() {
		return LoopIdle
	}
	return NoLoop
}

// pollsForEventLoop reports whether a thread polls for its event loop, and
// not for one of its own, as execSync does.
func (a *Actor) pollsForEventLoop() bool {
	run := a.index("uv_run")
	if run < 0 || run+1 == len(a.Frames) || !strings.HasPrefix(a.Frames[run+1].Function, "node::SpinEventLoop") {
		return false
	}
	// uv__io_poll also runs the callbacks, which may block.
	return a.Wait != nil && strings.HasPrefix(a.Wait.Syscall, "epoll_")
}

// innermostJavaScript returns "" for a stack that has none.
func (a *Actor) innermostJavaScript() string {
	i := slices.IndexFunc(a.Frames, func(f stack.Frame) bool { return f.Language == stack.JavaScript })
	if i < 0 {
		return ""
	}
	return a.Frames[i].Function
}

// Pattern returns the regular expression that a thread of node is matching, or "".
func (a *Actor) Pattern() string {
	pattern, found := strings.CutSuffix(a.innermostJavaScript(), stack.RegexpSuffix)
	if !found {
		return ""
	}
	return pattern
}

// InAtomicsWait reports whether a thread of node is in Atomics.wait, whose futex is only V8's means to sleep.
func (a *Actor) InAtomicsWait() bool {
	const wait = "wait" + stack.BuiltinSuffix
	// Node 20 calls an addon's function as a builtin too, and that may have any name.
	return a.innermostJavaScript() == wait && a.index("v8::internal::Builtin_HandleApiCall", wait) == a.index(wait)
}

// ChildCall returns the function of node:child_process with which a thread waits for a child, or "".
func (a *Actor) ChildCall() string {
	var outermost string
	for i := range a.Frames {
		switch f := &a.Frames[i]; {
		case f.Language != stack.JavaScript, f.File == "":
		case !strings.HasPrefix(f.File, "node:") || !strings.HasSuffix(f.File, "child_process"):
			return outermost
		case strings.HasSuffix(f.Function, "Sync"):
			outermost = f.Function
		}
	}
	return outermost
}
