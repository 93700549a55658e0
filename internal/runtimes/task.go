package runtimes

import (
	"context"
	"time"

	"gostack/internal/target/trace"
	"gostack/internal/waits"
	"gostack/stack"
	"gostack/symbols"
)

// A Task is a line of work that need not be on a thread: a goroutine, an
// asyncio task or a virtual thread.
type Task struct {
	TaskID
	Name string
	// State is in the runtime's own words.
	State string
	// Waited is how long it has waited at least, or 0 if that is not known.
	Waited time.Duration
	// TID is the thread that runs it or that it is locked to, or 0.
	TID    int
	Locked bool
	Labels map[string]string
	Doubt  Doubt
	Trace  *trace.Trace
	// Creator is the place that started it, or nil.
	Creator *trace.Trace
	// Wait is nil for a task that can run, or whose wait is not known. The
	// runtime may still add holders to it until Tasks returns.
	Wait *waits.RuntimeWait
	// Object, unless 0, tells apart the objects of waits that never have holders.
	// A group then keeps only its first Wait, and changes that to fit them all.
	Object uint64
	// InKernel is set if the task waits for whatever its thread's system call does.
	InKernel bool
	// Idle is set for a task of the runtime's own, which ends no wait of the program's.
	Idle bool
	// Watcher is nil unless --watch can follow the task.
	Watcher Watcher
}

// A Watcher follows the tasks that one call of Runtime.Tasks has listed.
type Watcher interface {
	// Look reads again those that have run since the last look. It may capture threads.
	Look(ctx context.Context)
	// Progress returns what a task has done from its listing to the last look.
	Progress(id uint64) stack.Progress
}

// A TaskID tells the tasks of one process apart. The zero value is no task.
type TaskID struct {
	Kind *TaskKind
	ID   uint64
}

// A TaskKind says how the tasks of one runtime are shown.
type TaskKind struct {
	// Language is that of the tasks. Those with none are native, and the saved
	// formats call them goroutines.
	Language stack.Language
	// Tidy, unless nil, drops from the calls at one native address those that
	// the language's own tracebacks leave out. callee is the function that they
	// called. It must not change the slice that it is given.
	Tidy func(calls []symbols.Call, callee string) []symbols.Call
	// OfRuntime, unless nil, reports whether a task does only the runtime's own work.
	OfRuntime func(frames []stack.Frame, creator *stack.Frame) bool
	// TakeSignals is set if the runtime catches every signal, and the program
	// learns of one only through a task that waits for it.
	TakeSignals bool
}

// Native reports whether the tasks are goroutines.
func (k *TaskKind) Native() bool { return k.Language == "" }

// A Doubt says why a stack is missing or less sure than usual, in words for
// the user. The zero value is no doubt.
type Doubt string

// The doubts that any runtime may have.
const (
	NoDoubt      Doubt = ""
	KeptMoving   Doubt = "it kept moving while it was read"
	RanMeanwhile Doubt = "it ran while it was read"
	NotStopped   Doubt = "it is running, and --stop none was given"
	AfterInstant Doubt = "read after the others had been let go"
)
