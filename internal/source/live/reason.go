package live

// A reason says why a thread is not stopped.
type reason uint8

const (
	noReason reason = iota
	// firstInPlace is no obstacle: the thread is stopped if it is asked for again.
	firstInPlace
	stopNone
	kernelWorker
	unreadable
	callUnknown
	uninterruptible
	traced
	disturbsCall
	tripsFilter
	refused
	didNotStop
	cutShortBefore
	mayGainRights
)

// An obstacle is a reason with its particulars, such as who the tracer is.
type obstacle struct {
	reason reason
	detail string
}

// note puts an obstacle in words for the thread's heading.
func (o obstacle) note() string {
	switch o.reason {
	case noReason, firstInPlace:
		return ""
	case stopNone:
		return "--stop none"
	case kernelWorker:
		return "a kernel worker, with no user stack"
	case callUnknown:
		return "a stop might disturb it, and /proc does not show its system call"
	case uninterruptible:
		return "it cannot be stopped"
	case disturbsCall:
		return "a stop could disturb the call"
	case tripsFilter:
		return "its seccomp filter might forbid resuming the call"
	case refused:
		return "the system refuses to stop it (" + o.detail + ")"
	case didNotStop:
		return "it did not stop when asked"
	case cutShortBefore:
		return "a stop cut one of its calls short"
	case mayGainRights:
		return "it is new, and a stop could cost a set-uid program its rights"
	case unreadable, traced:
	}
	return o.detail
}

// withClause adds a clause to the note of an obstacle, which may have none.
func (o obstacle) withClause(clause string) string {
	if o.reason == noReason || o.reason == firstInPlace {
		return clause
	}
	return o.note() + "; " + clause
}
