package stack

// An Incident is why the flight recorder saved a profile.
type Incident struct {
	Cause Cause `json:"cause"`
	// Condition is the one that began to hold, as the user wrote it.
	Condition string `json:"condition,omitempty"`
	// Reason is the incident as one sentence. Like a wait's Object, it is only
	// in a saved profile.
	Reason string `json:"reason"`
	// AtUS is when it was noticed, since the profile's start.
	AtUS int64 `json:"at_us"`
	// Subject is the process, thread or goroutine that it is about, if any.
	Subject *Party `json:"subject,omitempty"`
	// Value is what a limit was compared with: percent of a CPU, bytes, or a count.
	Value uint64 `json:"value,omitempty"`
	Stall *Stall `json:"stall,omitempty"`
	// Also has the causes that came up between this one and the profile's end.
	Also []Cause `json:"also,omitempty"`
	// Dump is of the moment AtUS. It is nil if no target could be read then.
	Dump *Snapshot `json:"dump,omitempty"`
}

// A Cause is a kind of incident. Later versions add more.
type Cause string

// The causes that are conditions, by their names in --when.
const (
	CauseStall      Cause = "stall"
	CauseCPU        Cause = "cpu"
	CauseRSS        Cause = "rss"
	CauseThreads    Cause = "threads"
	CauseGoroutines Cause = "goroutines"
	CauseDeadlock   Cause = "deadlock"
)

// The other causes.
const (
	// CauseSignal is SIGUSR1, and CauseKey the key that saves in the live view.
	CauseSignal Cause = "signal"
	CauseKey    Cause = "key"
	// CauseExit is the exit of a target, and CauseEnd the end of the recording.
	CauseExit Cause = "exit"
	CauseEnd  Cause = "end"
)

// A Stall is a time in which a thread or goroutine did not get on.
type Stall struct {
	Kind StallKind `json:"kind"`
	// Thread is the name of the thread.
	Thread string `json:"thread,omitempty"`
	// StartUS counts from the profile's start. LengthUS is as far as it was seen,
	// which is all of it if it has Ended.
	StartUS  int64 `json:"start_us"`
	LengthUS int64 `json:"length_us"`
	Ended    bool  `json:"ended,omitempty"`
	// Place is where it spent the most of the time until it was noticed, and Doing
	// is what it did there: a system call, or else a state.
	Place *Frame `json:"place,omitempty"`
	Doing string `json:"doing"`
	// Home is where it normally waits, and HomeWait how. Both are only for Away.
	Home     *Frame `json:"home,omitempty"`
	HomeWait string `json:"home_wait,omitempty"`
}

// A StallKind says how a stall was recognised.
type StallKind string

// The kinds of Stall.
const (
	// Away means that it did not come back to its usual wait.
	Away StallKind = "away"
	// OnLock and InKernel mean that it was blocked on a lock, or in D state.
	OnLock   StallKind = "lock"
	InKernel StallKind = "uninterruptible"
)
