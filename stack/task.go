package stack

// A Language is that of an interpreter or a virtual machine, such as "python".
// Native code, which includes Go, has none.
type Language string

// TaskTrack returns the name of the track that has the language's tasks in a profile.
func (l Language) TaskTrack() string {
	if l == "" {
		return "goroutines"
	}
	return string(l) + " tasks"
}

// A TaskGroup is one task of an interpreter or a virtual machine, or several
// with the same state and frames. A task is a line of work that need not be on
// a thread, such as an asyncio task. Go's tasks have a type of their own, [Goroutine].
type TaskGroup struct {
	Language Language `json:"language"`
	IDs      []uint64 `json:"ids"`
	// Names has the name of each task, in the order of IDs.
	Names []string `json:"names"`
	// State is in the runtime's own words, such as "awaiting Event".
	State string `json:"state"`
	// TID is the thread that runs a lone task.
	TID    int     `json:"tid,omitempty"`
	Wait   *Wait   `json:"wait,omitempty"`
	Note   string  `json:"note,omitempty"`
	End    End     `json:"end"`
	Frames []Frame `json:"frames"`
}
