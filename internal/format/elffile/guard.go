package elffile

import (
	"errors"
	"fmt"
	"os"
	"path"
	"runtime"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/unix"
)

// The two kinds of error that Guard returns.
var (
	// ErrFault means that a mapped file had no data behind one of its pages.
	ErrFault = errors.New("cut short or unreadable while it was being read")
	// ErrBug means that gostack panicked. No file is an excuse for that.
	ErrBug = errors.New("a bug in gostack, please report it")
)

// Guard runs read, and returns a panic in it as an error. Reading a mapped file
// faults if the file has shrunk or its disk fails, and that is ErrFault. Any
// other panic is ErrBug, and the error says where it happened.
func Guard(read func()) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover(); {
		case cause == nil:
		case isFaultInMapping(cause):
			err = ErrFault
		default:
			err = fmt.Errorf("%w: %v, in %s", ErrBug, cause, panicSite())
		}
	}()
	read()
	return nil
}

// isFaultInMapping tells a file's fault from the use of a mapping that we have closed.
func isFaultInMapping(cause any) bool {
	fault, isFault := cause.(interface{ Addr() uintptr })
	if !isFault {
		return false
	}
	// An asynchronous msync does nothing, but fails where nothing is mapped.
	page := fault.Addr() &^ uintptr(os.Getpagesize()-1)
	_, _, errno := unix.Syscall(unix.SYS_MSYNC, page, 1, unix.MS_ASYNC)
	return errno != unix.ENOMEM
}

// panicSite names the function that panicked. A deferred function calls it,
// while the frames of the panic are still on the stack.
func panicSite() string {
	const ownFrames = 3 // runtime.Callers, this function and the deferred one
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(ownFrames, callers[:])])
	for {
		frame, more := frames.Next()
		inRuntime := strings.HasPrefix(frame.Function, "runtime.") || strings.HasPrefix(frame.Function, "internal/runtime/")
		if !inRuntime || !more {
			return fmt.Sprintf("%s (%s:%d)", frame.Function, path.Base(frame.File), frame.Line)
		}
	}
}
