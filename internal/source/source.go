// Package source is the seam between capture and everything after it: what a
// live process and a core file both provide. It has no implementation.
package source

import (
	"context"
	"iter"
	"os"
	"sort"
	"time"

	"gostack/internal/arch"
	"gostack/internal/source/rootfs"
	"gostack/stack"
)

// A Source is one process image.
type Source interface {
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
	// TIDs lists the threads.
	TIDs() ([]int, error)
	// InnerID returns the id by which the process itself knows a thread.
	InnerID(tid int) int
	// Uptime returns the process's monotonic clock, or 0 if that is not known.
	Uptime() time.Duration
	// Capture captures the threads that the plan selects.
	Capture(ctx context.Context, plan *Plan) error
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

// Text returns up to n bytes of code, from the mapped file if memory lacks them.
type Text func(addr uint64, n int) []byte

// A Mapping is a range of the address space.
type Mapping struct {
	Start, End, Offset uint64
	Read, Write, Exec  bool
	// Device and Inode are 0 for anonymous memory.
	Device, Inode uint64
	Path          string
	Deleted       bool
}

// Mappings are in order of address.
type Mappings []Mapping

// Index returns the position of the mapping that holds an address, or -1.
func (ms Mappings) Index(addr uint64) int {
	i := sort.Search(len(ms), func(i int) bool { return ms[i].End > addr })
	if i == len(ms) || ms[i].Start > addr {
		return -1
	}
	return i
}

// Find returns the mapping that holds an address, or nil.
func (ms Mappings) Find(addr uint64) *Mapping {
	if i := ms.Index(addr); i >= 0 {
		return &ms[i]
	}
	return nil
}

// Stop says which threads may be stopped together.
type Stop uint8

// The values of --stop.
const (
	StopEach Stop = iota
	StopAll
	StopNone
)

// A Plan says what to capture and what to do with it. Its functions may be
// called from several goroutines at once. Under StopEach, a live source calls
// Select, Follow and Visit on the OS thread that stops the thread.
type Plan struct {
	Stop Stop
	// TIDs limits the capture to some threads, unless it is nil.
	TIDs []int
	// Select, unless nil, chooses threads by id and name.
	Select func(tid int, name string) bool
	// Kernel asks for kernel stacks.
	Kernel bool
	// Gentle reads every blocked thread in place at first, and stops it only
	// if Visit asks again.
	Gentle bool
	// Baseline asks for each blocked thread's Runs.
	Baseline bool
	// Mappings bounds the copies. It is called while a thread is held.
	Mappings func() Mappings
	// Text, unless nil, shows a core which system call a thread on ARM is in.
	Text Text
	// Listed, unless nil, is told which threads there are before any is captured.
	Listed func(tids []int)
	// Follow, unless nil, may fetch more memory while the thread is held. It
	// must be quick.
	Follow func(t *Thread)
	// Instant, unless nil, runs while all threads are held, under StopAll.
	Instant func()
	// Visit gets each thread once it runs again, and must not keep t.Stack.
	// It returns true to have the thread captured once more.
	Visit func(t *Thread) (again bool)
}

// A Thread is one thread at one moment.
type Thread struct {
	TID   int
	Name  string
	State string
	// Call is the system call that it is blocked in.
	Call arch.Syscall
	// Channel is the kernel function that it sleeps in, where Call says too little.
	Channel string
	// Kernel holds its kernel functions, innermost first, or else KernelErr says why not.
	Kernel    []string
	KernelErr error

	Capture stack.Capture
	Note    string
	// Gone is set for a thread that exited before it could be captured.
	Gone  bool
	Pause time.Duration
	Regs  arch.Regs
	Stack *Copy
	// Runs is how often the thread had been scheduled when it was last known
	// to be at this stack, or 0. While the count stands, so does the stack.
	Runs uint64
	// Attempt counts the earlier captures that Visit asked to repeat.
	Attempt int
}
