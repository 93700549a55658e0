package runtimes

import (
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
