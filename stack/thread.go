package stack

// A Thread is one thread and its stack, innermost frame first.
//
// Threads with the same stack may share one Frames slice, so treat it as
// read-only.
type Thread struct {
	TID int `json:"tid"`
	// Number counts the threads of a process from 1, the main thread.
	Number  int     `json:"number"`
	Name    string  `json:"name"`
	State   string  `json:"state"`
	Capture Capture `json:"capture"`
	// RuntimeName is the name that the thread's language gave it.
	RuntimeName string `json:"runtime_name,omitempty"`
	// RuntimeState is the state that its language has for it, such as Java's "BLOCKED".
	RuntimeState string `json:"runtime_state,omitempty"`
	// Virtual is the virtual thread that it carries.
	Virtual *VirtualThread `json:"virtual_thread,omitempty"`
	// Command is the command that a script runs on the thread, as it is written there.
	Command string `json:"command,omitempty"`
	// Test is the name that a test framework has for the test that the thread is in.
	Test string `json:"test,omitempty"`
	// HoldsGIL is set if it has the global lock of an interpreter.
	HoldsGIL bool `json:"holds_gil,omitempty"`
	// Note says why the thread was not stopped.
	Note string `json:"note,omitempty"`
	Wait *Wait  `json:"wait,omitempty"`
	// Goroutine is the id of the goroutine that the thread runs, or 0.
	Goroutine uint64    `json:"goroutine,omitempty"`
	Watch     *Watch    `json:"watch,omitempty"`
	Sched     *Sched    `json:"sched,omitempty"`
	Counters  *Counters `json:"counters,omitempty"`
	End       End       `json:"end"`
	Kernel    []Frame   `json:"kernel,omitempty"`
	Frames    []Frame   `json:"frames"`
}

// A VirtualThread is one of Java's. Its ID is also its id as a task, and it need not have a name.
type VirtualThread struct {
	ID   uint64 `json:"id"`
	Name string `json:"name,omitempty"`
}

// Capture says how a thread's registers and stack were obtained.
type Capture string

// The ways to capture a thread.
const (
	Stopped     Capture = "stopped"
	InPlace     Capture = "in-place"
	CaptureNone Capture = "none"
	// PerfSample is a running thread's, of which the kernel took one sample.
	PerfSample Capture = "perf"
)

// A Goroutine is one goroutine, or several with the same state, frames and
// creator.
type Goroutine struct {
	IDs []uint64 `json:"ids"`
	// State is the runtime's status or wait reason, such as "chan receive".
	State string `json:"state"`
	// Wait is what all of the goroutines wait on, if that is known.
	Wait *Wait `json:"wait,omitempty"`
	// Watch is what they did during --watch.
	Watch *GroupWatch `json:"watch,omitempty"`
	// MinWaitS and MaxWaitS bound the waits that the runtime has recorded, in
	// seconds. It notes a wait only at the next garbage collection.
	MinWaitS int64 `json:"min_wait_s,omitempty"`
	MaxWaitS int64 `json:"max_wait_s,omitempty"`
	Locked   bool  `json:"locked,omitempty"`
	// TID is the thread that runs a lone goroutine or is locked to it.
	TID int `json:"tid,omitempty"`
	// Runtime is set for goroutines that the Go runtime started for itself.
	Runtime bool `json:"runtime,omitempty"`
	// Labels are the pprof labels that all of the goroutines have, and
	// MoreLabels those that only some have.
	Labels     map[string]string `json:"labels,omitempty"`
	MoreLabels []LabelSet        `json:"more_labels,omitempty"`
	Note       string            `json:"note,omitempty"`
	End        End               `json:"end"`
	Frames     []Frame           `json:"frames"`
	CreatedBy  *Frame            `json:"created_by,omitempty"`
}

// A LabelSet gives the labels of some goroutines of a group.
type LabelSet struct {
	IDs    []uint64          `json:"ids"`
	Labels map[string]string `json:"labels"`
}

// Watch is what a thread did while it was watched.
type Watch struct {
	Progress Progress `json:"progress"`
	// CPU is the share of one processor that it used, from 0 to 1.
	CPU float64 `json:"cpu"`
}

// GroupWatch is what some goroutines did while they were watched. It has a
// Progress if all did the same, and otherwise the Parts that did.
type GroupWatch struct {
	Progress Progress      `json:"progress,omitempty"`
	Parts    []WatchedPart `json:"parts,omitempty"`
}

// A WatchedPart is the goroutines of a group that made the same progress.
type WatchedPart struct {
	Progress Progress `json:"progress"`
	IDs      []uint64 `json:"ids"`
}

// Progress tells a stuck thread from a slow one.
type Progress string

// The outcomes of watching a thread.
const (
	HasNotRun Progress = "has not run"
	SameStack Progress = "ran, same stack"
	Moving    Progress = "moving"
	Exited    Progress = "exited"
)
