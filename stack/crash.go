package stack

// A Crash is why the process that left a core died, as far as the core shows
// more than a signal.
type Crash struct {
	Kind CrashKind `json:"kind"`
	// Type is that of an exception, or of a panic's value that is not a string.
	Type string `json:"type,omitempty"`
	// Message is the program's own text. It is empty if there is none to be read.
	Message string `json:"message"`
	// Cut is set when Message is only the start of a longer text.
	Cut bool `json:"cut,omitempty"`
	// During is the panic that was under way when this one began.
	During *Crash `json:"during,omitempty"`
}

// A CrashKind is a way to die. Later versions add more.
type CrashKind string

// The kinds of crash.
const (
	// CrashAbort is a failed assertion, or another check of the C library.
	CrashAbort CrashKind = "abort"
	// CrashException is an exception that nothing caught.
	CrashException CrashKind = "exception"
	// CrashPanic is a panic that nothing recovered from.
	CrashPanic CrashKind = "panic"
	// CrashFatalError is an error of a runtime, from which no program can recover.
	CrashFatalError    CrashKind = "fatal-error"
	CrashStackOverflow CrashKind = "stack-overflow"
)
