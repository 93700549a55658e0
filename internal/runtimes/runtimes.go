// Package runtimes is the contract between a target and the language runtimes
// in it. Each folder below is one runtime, and package all lists them. Nothing
// else in gostack knows a runtime by name.
//
// A target calls its runtimes in this order, for each round of captures:
//
//	Begin                       once
//	Hold                        for each thread, while it is held
//	Instant                     under --stop all, while all threads are held
//	Reading.Lead, Reading.Calls for each thread, once it runs again
//	Recognize, NameCode         for what is new in that thread's stack
//	Reading.Finish, or Notice   for that thread
//	Crash                       once, for a core that has a fatal signal
//	Tasks                       once, if the round wants them
//	WaitOf                      for each thread, if waits are wanted
//	Leaks                       once, after all else, if leaks are wanted
//
// Hold may be called from several goroutines at once, and beside any other
// method. All the others are called one at a time. Every call is under
// elffile.Guard, so a runtime may read mapped files freely.
package runtimes

import (
	"context"

	"gostack/internal/crash"
	"gostack/internal/module"
	"gostack/internal/source"
	"gostack/internal/target/trace"
	"gostack/internal/waits"
	"gostack/stack"
	"gostack/walk"
)

// A Plug makes a runtime's reader for one process image. It is called for
// every process, whatever its language, and so must read nothing.
type Plug func(Process) Runtime

// A Runtime reads one language runtime in one process image. Embed Absent, and
// write the methods that the language needs.
type Runtime interface {
	// Recognize shows the runtime a module whose file could be read: first the
	// executable, and then each that a stack points into. The runtime must go
	// by symbols or tables, never by the file's name. After the process has
	// loaded or unloaded code, the same module may be shown again.
	Recognize(m *module.Module)
	// Begin announces a round of captures.
	Begin(round Round)
	// Hold reads what may change once the thread runs again, and must be quick.
	// It may add memory to t.Stack. It returns nil for a thread that the runtime
	// does not know. It must not call Process, apart from its Image.
	Hold(t *source.Thread) Reading
	// HeldIn returns the runtime's name if a module has it, and a held thread
	// shows more of it than a sample does, or else "". A sampled process may be
	// long gone, so it must go by the module's file alone.
	HeldIn(m *module.Module) string
	// Sampled stands in for Hold with a sample that the kernel has taken of a live
	// process since the Begin before last. It returns nil unless the runtime can
	// find its frames in a copy of the stack. The Reading's Finish is not called.
	Sampled() Reading
	// NameSampled stands in for the Name that Finish would give such a sample's thread. It may return "".
	NameSampled(tid int) string
	// Instant reads what must be from the moment at which all threads are held.
	Instant()
	// Notice shows the runtime the stack of a thread for which Hold returned
	// nil. It returns true if the runtime knows the thread now, as when it has
	// just been recognised in a library, and the thread is then captured again.
	Notice(tid int, walked *trace.Trace) bool
	// NameCode names an address in generated code for which no runtime gave a
	// call, or returns "". The name is kept until Process.Forget.
	NameCode(addr uint64) string
	// HasTasks reports whether Tasks may find any.
	HasTasks() bool
	// Tasks lists the tasks, after a round that announced it. The process runs
	// on meanwhile. The error is shown to the user as a note on the process.
	Tasks(ctx context.Context, each func(Task)) error
	// WaitOf says what a thread of the latest round waits on. All threads and
	// tasks have been read by now, so their stacks can show who holds a lock.
	WaitOf(tid int) ThreadWait
	// Leaks finds the tasks that can never wake, by one instant of the whole
	// process. It returns the bytes that it copied, or 0 if it cannot tell for any
	// process. The error tells the user why there is no verdict on this one.
	Leaks(ctx context.Context, search LeakSearch) (copied uint64, err error)
	// Crash says why the process died, or returns nil if the runtime had no
	// part in that. The first answer stands.
	Crash(scene *crash.Scene) *stack.Crash
}

// A ThreadWait is what a runtime knows of a thread's wait. With the zero
// value, the thread's system call says what it waits on.
type ThreadWait struct {
	// Wait, unless nil, says more than the system call, which is often a bare futex.
	Wait *waits.RuntimeWait
	// Idle is set for a worker that will act only for one of the tasks.
	Idle bool
	// Inert is set for a thread of the runtime's own, which ends no wait of the program's.
	Inert bool
}

// A Round is one capture of some threads.
type Round struct {
	// Tasks is set if a call of Runtime.Tasks will follow.
	Tasks bool
	// Repeated is set in a profile, which has no time for slow ways to read.
	Repeated bool
}

// A Reading is what a runtime read of one thread while it was held. The
// thread's stack copy stays valid until Finish returns.
type Reading interface {
	// Lead may give a walk of the thread a Switch or a Guide. It is called
	// before each walk, and there may be more than one.
	Lead(start *walk.Start)
	// Calls returns the language's frames, innermost first.
	Calls(steps []walk.Step) []trace.Call
	// Finish says what else the runtime knows of the thread.
	Finish(walked *trace.Trace) Thread
}

// A Thread is what a runtime knows of a thread, beside its frames.
type Thread struct {
	// Name is the one that its language gave it.
	Name string
	// State is the one that its language has for it.
	State string
	// Virtual is the virtual thread that it carries, or nil.
	Virtual *stack.VirtualThread
	// Command is the source text of what it runs. It may hold what a command
	// line would, so --no-args leaves it out.
	Command string
	// Test is the name that a test framework has for the test that it is in.
	Test string
	// HoldsGIL is set if it has the lock that lets one thread at a time run the language.
	HoldsGIL bool
	// Task is the one that it runs, if any.
	Task TaskID
	// Labels are what the program has attached to its work, for a profile.
	Labels map[string]string
	// Doubt says why its frames may be incomplete.
	Doubt Doubt
	// Again asks for another capture, because what was read was in the middle
	// of a change. A thread is captured at most about ten times.
	Again bool
}

// Absent is a Runtime that finds nothing.
type Absent struct{}

// Recognize implements Runtime.
func (Absent) Recognize(*module.Module) {}

// Begin implements Runtime.
func (Absent) Begin(Round) {}

// Hold implements Runtime.
func (Absent) Hold(*source.Thread) Reading { return nil }

// HeldIn implements Runtime.
func (Absent) HeldIn(*module.Module) string { return "" }

// Sampled implements Runtime.
func (Absent) Sampled() Reading { return nil }

// NameSampled implements Runtime.
func (Absent) NameSampled(int) string { return "" }

// Instant implements Runtime.
func (Absent) Instant() {}

// Notice implements Runtime.
func (Absent) Notice(int, *trace.Trace) bool { return false }

// NameCode implements Runtime.
func (Absent) NameCode(uint64) string { return "" }

// HasTasks implements Runtime.
func (Absent) HasTasks() bool { return false }

// Tasks implements Runtime.
func (Absent) Tasks(context.Context, func(Task)) error { return nil }

// WaitOf implements Runtime.
func (Absent) WaitOf(int) ThreadWait { return ThreadWait{} }

// Crash implements Runtime.
func (Absent) Crash(*crash.Scene) *stack.Crash { return nil }
