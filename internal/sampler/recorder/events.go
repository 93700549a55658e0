package recorder

import (
	"gostack/internal/runtimes"
	"gostack/internal/target/trace"
	"gostack/stack"
)

// A Batch is some events, in the order in which they happened. The zero value is empty.
//
// There is no event for a change of mappings. A producer walks each sample
// while it knows the mappings, and the trace keeps the modules that it met.
type Batch struct {
	Events []Event
}

// Add appends an event.
func (b *Batch) Add(e Event) { b.Events = append(b.Events, e) }

// An Event is one of Exec, Exit, Tick, Sample, Gauges and Note.
type Event interface{ record(*Recorder) }

// A ThreadID names a thread. With TID 0 it names a process, or its tasks.
type ThreadID struct{ PID, TID int }

// Exec says that a process runs a new program, or is seen for the first time.
// It comes before any other event about that process. The recorder sets the ID.
type Exec struct{ stack.Program }

// Exit says that a thread or a whole process has ended, so that its id may be reused.
type Exit struct{ ThreadID }

// A Tick is the samples of one period.
type Tick struct {
	// Tick has the time, the weight and the pauses. The recorder sets the rest.
	stack.Tick
	Taken []Sample
	// Standing has the threads whose latest sample still holds.
	Standing []ThreadID
}

// A Sample is a stack before it has names. As an event of its own it belongs to
// the next tick, by when its thread may have exited or run another program.
type Sample struct {
	// Sample has the state and the details. The recorder sets Thread and Stack.
	stack.Sample
	Of ThreadID
	// Name is the thread's name. Renamed is set if that is a runtime's, and not the kernel's.
	Name    string
	Renamed bool
	// Kind is set for a sample of tasks that are on no thread.
	Kind *runtimes.TaskKind
	// Runs is the kind of a thread's task, if the sample is InGoroutine.
	Runs   *runtimes.TaskKind
	Trace  *trace.Trace
	Kernel []stack.Frame
}

// Gauges are the figures of a thread, of a process, or of the host if Of is
// zero. The recorder sets Thread and Process.
type Gauges struct {
	stack.Gauges
	Of ThreadID
}

// A Note is said to the user at once, by its producer, and kept in the profile.
type Note string
