package source

// A State is what a thread was doing when it was captured, in the word that a dump shows.
type State string

// The states that anything depends on. A source may give others.
const (
	Running State = "running"
	// Sleeping is an ordinary sleep, which a signal can end.
	Sleeping State = "sleeping"
	Exited   State = "exited"
)
