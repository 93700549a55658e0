package waits

import (
	"time"

	"gostack/internal/arch"
	"gostack/internal/source"
	"gostack/stack"
)

// A Kernel is what the kernel knows of live processes and their memory does
// not show. Package kernel has the real one. All ids are ours, and not those
// of a target's own PID namespace.
type Kernel interface {
	Processes
	Files
	// Forget drops any index, so that the next answers are fresh.
	Forget()
}

// Processes answers for processes and threads.
type Processes interface {
	Name(pid int) string
	// Status is zero for a process that is gone or hidden.
	Status(pid int) Status
	// Children lists a process's children, zombies too.
	Children(pid int) (pids []int, complete bool)
	// Look reads a thread's state without touching it.
	Look(pid, tid int, a *arch.Arch) Look
	// Progress is zero for a thread that is gone.
	Progress(pid, tid int) Progress
	// Channel returns the kernel function in which a thread sleeps, or "".
	Channel(pid, tid int) string
	// Borrow opens a process that is not in the dump. The image is nil if it cannot.
	Borrow(pid int) (Image, source.Mappings)
	// Sharer returns the process that a thread belongs to if that has a mapping's
	// memory too, or else 0.
	Sharer(tid int, m *source.Mapping) int
	// SharedAbroad reports whether a process in another PID namespace than
	// pid's shares a mapping's memory.
	SharedAbroad(pid int, m *source.Mapping) bool
}

// A Status is the state of a whole process.
type Status struct {
	Threads int
	// IDs has its id in each PID namespace, from ours inwards.
	IDs []int
	// Forked is set if it came from fork, and has not called execve.
	Forked bool
	// Caught has bit N-1 set if signal N has a handler.
	Caught uint64
	// Timers is set if it has a POSIX timer, and Frozen if its cgroup is frozen.
	Timers, Frozen bool
}

// A Look is the state of a thread.
type Look struct {
	// Blocked is false for a thread that runs or is gone.
	Blocked bool
	// Asleep is set for an ordinary, interruptible sleep.
	Asleep bool
	Exited bool
	Call   arch.Syscall
}

// Progress is how often and how long the scheduler has run a thread.
type Progress struct {
	Runs uint64
	Time time.Duration
}

// Files answers for open files.
type Files interface {
	// File says what a descriptor is open on.
	File(d Descriptor) File
	// Socket describes a socket. Peer is the other end of a Unix socket, if known.
	Socket(d Descriptor, f File) (socket stack.Resource, peer File)
	// Info reads the details of a descriptor.
	Info(d Descriptor) Info
	// Watched lists an epoll set. If that could hold up the process, it returns
	// only how many descriptors the process has.
	Watched(d Descriptor) (set []Polled, crowded int)
	// SameFile reports whether two descriptors with one path have one file.
	SameFile(a, b Info) bool
	// Openers lists the descriptors of all processes that are open on a file,
	// in order of process id. The process asker waits on it or on its peer.
	Openers(asker int, f File) []Opener
	// OwnOpeners is Openers for only one process, and RelatedOpeners for its
	// parent and children too.
	OwnOpeners(pid int, f File) []Opener
	RelatedOpeners(pid int, f File) []Opener
	// Unseen says whether a process that we cannot look into may have the file
	// too, given the processes that are known to.
	Unseen(d Descriptor, f File, known []int) Doubt
}

// A Descriptor is an open file of a thread.
type Descriptor struct{ PID, TID, FD int }

// A File is what a descriptor is open on. The zero File is unknown.
type File struct {
	Kind FileKind
	// Name is a path, or the type of an OtherFile.
	Name string
	// Inode is that of a pipe or a socket.
	Inode uint64
}

// A FileKind is a sort of open file.
type FileKind uint8

// The kinds of open file.
const (
	NamedFile FileKind = iota + 1
	PipeFile
	SocketFile
	OtherFile
)

// An Opener is a descriptor, with the ways in which it can be used. Those are
// known only for a pipe.
type Opener struct {
	Descriptor
	Reads, Writes bool
}

// Info has the details of a descriptor.
type Info struct {
	// PID is the descriptor's process, and Mount an id in its mount namespace.
	PID, Mount int
	Inode      uint64
	// Process is the process that a pidfd stands for.
	Process   int
	WriteOnly bool
	// Remaining and Interval are those of a timerfd.
	Remaining, Interval time.Duration
	// Locks are those that are held through the descriptor.
	Locks []FileLock
}

// Doubt says how likely it is that a file has a holder that we cannot see.
type Doubt uint8

// The degrees of doubt.
const (
	NoDoubt Doubt = iota
	// SlightDoubt leaves a verdict likely, where it would have been proved.
	SlightDoubt
	// GraveDoubt rules a verdict out.
	GraveDoubt
)
