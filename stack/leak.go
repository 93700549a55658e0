package stack

// A Leak is some goroutines that can never wake, and that wait at one place.
type Leak struct {
	IDs []uint64 `json:"ids"`
	// State is the runtime's wait reason, such as "chan send".
	State string `json:"state,omitempty"`
	// WaitsFor is Wait in words. Like a wait's Object, it is only in a saved dump.
	WaitsFor  string  `json:"waits_for"`
	Wait      *Wait   `json:"wait,omitempty"`
	Frames    []Frame `json:"frames"`
	CreatedBy *Frame  `json:"created_by,omitempty"`
}

// A LeakSearch is a search for leaks that came to a verdict, which may be that there are none.
type LeakSearch struct {
	// PauseUS is how long all threads were held for it, in all. It is 0 for a core.
	PauseUS int64 `json:"pause_us"`
	// CopiedBytes is the size of the memory that may hold pointers.
	CopiedBytes uint64 `json:"copied_bytes"`
}
