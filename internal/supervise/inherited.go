package supervise

import (
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	lastSignal = 64
	// ignoreHandler is SIG_IGN.
	ignoreHandler = 1
)

// EntryFlag is the linker flag that makes a program start at entry.
const EntryFlag = "-E=gostack/internal/supervise.entry"

// entry asks the kernel for our signal mask and actions, and then starts the Go
// runtime. The runtime replaces most handlers and unblocks some signals before any
// Go code runs, and no API tells what it found.
//
// In a program linked without EntryFlag, only what the runtime leaves alone is
// known: that HUP, INT or a signal of job control is ignored, and that a signal
// is blocked which the runtime does not need.
func entry() //nolint:unused // Only the linker refers to it.

// These are set by entry.
var (
	entered bool
	// actionsAtStart begins with signal 1.
	actionsAtStart [lastSignal]action
	maskAtStart    unix.Sigset_t
)

// ignoredAtStart lists the signals that our caller had set to be ignored.
var ignoredAtStart = sync.OnceValue(func() []unix.Signal {
	var ignored []unix.Signal
	for s := unix.Signal(1); s <= lastSignal; s++ {
		atStart := actionsAtStart[s-1]
		if !entered {
			sigaction(s, nil, &atStart)
		}
		if atStart.handler == ignoreHandler {
			ignored = append(ignored, s)
		}
	}
	return ignored
})

// Ignored reports whether our caller had set a signal to be ignored, as nohup
// does. Call it before signal.Notify, which may lose the answer.
func Ignored(s unix.Signal) bool { return slices.Contains(ignoredAtStart(), s) }

// An action is the kernel's struct sigaction.
type action struct {
	handler, flags, restorer uintptr
	mask                     [lastSignal / 8]byte
}

func sigaction(s unix.Signal, next, previous *action) {
	// It fails only for KILL and STOP, whose action is always the default.
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(s), uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(previous)), lastSignal/8, 0, 0)
}

// withSignalsOfCaller calls fork with the signal mask and the ignored signals
// that we were started with, so that its child inherits them. Afterwards,
// signal.Notify must be called again for any ignored signal that we want.
func withSignalsOfCaller(fork func()) {
	for _, s := range ignoredAtStart() {
		// With SIGCHLD ignored, the kernel would discard the command's exit status.
		if s != unix.SIGCHLD {
			signal.Ignore(s)
		}
	}
	if Ignored(unix.SIGURG) {
		// The runtime preempts goroutines with it.
		defer signal.Notify(make(chan os.Signal, 1), unix.SIGURG)
	}

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var ours unix.Sigset_t
	if entered && unix.PthreadSigmask(unix.SIG_SETMASK, &maskAtStart, &ours) == nil {
		defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &ours, nil) }()
	}
	fork()
}
