package source

import (
	"context"
	"errors"
	"iter"
	"os"
	"time"

	"gostack/internal/arch"
	"gostack/internal/procfs"
	"gostack/internal/source/rootfs"
)

// An Image is one program in one process, as far as its source can show it. A
// live image ends at the next execve.
type Image struct {
	Memory
	Threads Threads
	// Kernel is nil unless the process is live.
	Kernel Kernel
}

// An Opener opens the present image of a live process. Its errors complete the
// sentence "cannot dump PID: ".
type Opener func(pid int) (Image, error)

// Errors that mean that a live image is of no more use.
var (
	// ErrGone means that the process has exited.
	ErrGone = errors.New("it has exited")
	// ErrReplaced means that the process has called execve. Open it again.
	ErrReplaced = errors.New("it kept replacing its program (execve) while it was read")
)

// Memory is an address space and the files behind it. Every source has one.
type Memory interface {
	Arch() *arch.Arch
	// Entry returns the address at which the program started.
	Entry() uint64
	// Program returns the path of the executable, or "".
	Program() string
	Mappings() (Mappings, error)
	// ReadAt reads memory, and returns how many bytes it could.
	ReadAt(p []byte, addr uint64) int
	// Files offers the files that may be the one behind a mapping. One
	// without an inode stands for the executable.
	Files(m *Mapping) iter.Seq[Candidate]
	// Root returns the file system as the process sees it, or nil.
	Root() *rootfs.Root
}

// A Candidate is an open file that the receiver must close.
type Candidate struct {
	// File is nil if Err says why it could not be opened.
	File *os.File
	Err  error
	// Same is set when the file is known to be the mapped one.
	Same bool
	// Presumed is set when there is reason to take it for the mapped one, even
	// if memory has no header to compare it with.
	Presumed bool
}

// Threads are the threads of a live process or of a core.
type Threads interface {
	// TIDs lists the threads.
	TIDs() ([]int, error)
	// InnerID returns the id by which the process itself knows a thread.
	InnerID(tid int) int
	// Capture captures the threads that the plan selects.
	Capture(ctx context.Context, plan *Plan) error
}

// Locals leads to the variables that each thread has for itself. The
// Threads of a core implement it.
type Locals interface {
	// ThreadPointer returns the register by which a thread finds them, or 0.
	ThreadPointer(tid int) uint64
}

// Kernel is the kernel's view of a live process.
type Kernel interface {
	// Proc returns its entry in /proc, which is valid until Suspend or Close.
	Proc() procfs.Process
	// Check returns ErrGone or ErrReplaced once the image has ended.
	Check() error
	// Dead reports whether the image's memory is gone. If so, every thread that
	// Capture has handed over was read before the end.
	Dead() bool
	// Uptime returns the process's monotonic clock.
	Uptime() time.Duration
	// MemoryFile opens the process's memory for reading, for a helper process.
	MemoryFile() (*os.File, error)

	// Suspend closes the image's descriptors, so that a dump can have more
	// processes than descriptors. Until Resume succeeds, only Close may be called.
	Suspend()
	// Resume opens them again. It returns ErrGone or ErrReplaced if the image has ended.
	Resume() error
	// Close releases the image. Nothing may be using it.
	Close()
}
