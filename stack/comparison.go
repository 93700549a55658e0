package stack

// A Comparison says what changed from one sum of profiles, or of dumps, to another.
type Comparison struct {
	Base, Now *Profile
	Measure   Measure
	// Scale turns a value of the Measure into a count of Now.
	Scale float64
	// Named has the stacks of both sides by their names alone, with one location
	// for each function. It has no totals.
	Named *Profile
	Rows  []Row
	// Changes has the largest first.
	Changes []*Change
	// Margin is the largest change in running time that chance could hide.
	Margin float64
	// Unmatched has the modules that differ between the sides, and have functions
	// without a name. Those count as one.
	Unmatched []string
}

// A Measure is what a comparison's values are. None depends on a profile's length or rate.
type Measure int

// The measures.
const (
	// ByThreads is how many threads and tasks were somewhere on average, in wall profiles.
	ByThreads Measure = iota
	// ByShare is a share of all samples, from 0 to 1.
	ByShare
	// ByCount is how many threads and tasks were somewhere in a dump.
	ByCount
)

// An Activity is what the threads or tasks of some samples do.
type Activity struct {
	// Waiting is set only where the files tell waiting from running.
	Waiting        bool
	State, Syscall string
	// Who is "threads" or the name of a track of tasks. It is set only for dumps.
	Who string
}

// A Row is a stack of Named in one activity, with its value on each side.
type Row struct {
	Stack int
	Activity
	Base, Now float64
	// Change is the one that it is part of, or nil.
	Change *Change
}

// A Change is a function that grew or shrank, with all that it calls. Between
// dumps it is one stack, or all those that run.
type Change struct {
	// Activity is that of the row which changed most.
	Activity
	Base, Now float64
	// Doubtful is set on a difference that is worth a mention, but that chance could explain.
	Doubtful bool
	// Function is nil for a stack without frames, and for those that run in a dump.
	Function *Frame
	// Callee is the innermost function, and Caller the next one outward, in most
	// of the change. They are nil where no other function has that much of it.
	Callee, Caller *Frame
	// Example is a total of the side that has more of a dump's stack.
	Example *Total
}

// Grew reports whether there is more now.
func (c *Change) Grew() bool { return c.Now > c.Base }
