// Package source is the seam between capture and everything after it. A source
// is what it can do: Memory, Threads and Kernel are separate interfaces, and an
// Image holds those that a source has. The sources are in the folders below.
package source

import (
	"time"

	"gostack/internal/arch"
	"gostack/stack"
)

// Text returns up to n bytes of code, from the mapped file if memory lacks them.
type Text func(addr uint64, n int) []byte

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
	// OnlyBlocked leaves a running thread alone, and so without a stack.
	OnlyBlocked bool
	// Baseline asks for each blocked thread's Runs.
	Baseline bool
	// Mappings bounds the copies. It is called while a thread is held.
	Mappings func() Mappings
	// Text, unless nil, shows a core which system call a thread on ARM is in.
	Text Text
	// Listed, unless nil, is told which threads there are before any is
	// captured. It may be told again, with some that have begun since.
	Listed func(tids []int)
	// Follow, unless nil, may fetch more memory while the thread is held. It
	// must be quick.
	Follow func(t *Thread)
	// Instant, unless nil, runs while all threads are held, under StopAll.
	Instant func(Standstill)
	// Visit gets each thread once it runs again, and must not keep t.Stack.
	// It returns true to have the thread captured once more.
	Visit func(t *Thread) (again bool)
}

// A Thread is one thread at one moment.
type Thread struct {
	TID   int
	Name  string
	State State
	// Call is the system call that it is blocked in.
	Call arch.Syscall
	// Channel is the kernel function that it sleeps in, where Call says too little.
	Channel string
	// Kernel holds its kernel functions, innermost first, or else KernelErr says why not.
	Kernel    []string
	KernelErr error

	Capture stack.Capture
	Note    string
	// Stoppable is set for a thread that was read in place only as a first try.
	Stoppable bool
	// Warnings tell the user of harm that the capture did, or gave way to avoid.
	Warnings []string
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
