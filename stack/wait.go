package stack

// A Wait is what a blocked thread waits on.
type Wait struct {
	// Syscall is the system call that the thread is in, if any.
	Syscall string `json:"syscall,omitempty"`
	// Object is the thing waited on in words, such as "mutex bank::savings".
	Object string `json:"object,omitempty"`
	// Holders are the threads that could end the wait, where those are known.
	Holders []Party `json:"holders,omitempty"`
	// Timed is set when a timeout will end the wait.
	Timed bool `json:"timed,omitempty"`
	// Channel is the kernel function in which the thread sleeps. It is given
	// when the object is not known.
	Channel string `json:"wchan,omitempty"`
}

// A Party is a thread, or a whole process if TID is 0.
type Party struct {
	PID int `json:"pid"`
	TID int `json:"tid,omitempty"`
}

// A Deadlock is a set of threads that can never run again.
type Deadlock struct {
	// Kind is "cycle", or "abandoned" for a mutex whose holder has exited.
	Kind string `json:"kind"`
	// Summary is the verdict as one sentence.
	Summary string   `json:"summary"`
	Parties []Waiter `json:"parties"`
}

// A Waiter is one party to a deadlock.
type Waiter struct {
	Party
	WaitsFor string `json:"waits_for"`
	Holder   Party  `json:"holder"`
}
