package waits

import (
	"slices"
	"strings"

	"gostack/internal/arch"
	"gostack/internal/source"
	"gostack/stack"
)

// An Image is the memory and the threads of a process, live or in a core.
type Image interface {
	Arch() *arch.Arch
	// ReadAt reads memory, and returns how many bytes it could.
	ReadAt(p []byte, addr uint64) int
	// TIDs lists all the threads, as they are now.
	TIDs() ([]int, error)
	// InnerID returns the id by which the process itself knows a thread.
	InnerID(tid int) int
}

// A Process is a process whose waits can be described.
type Process struct {
	PID      int
	Name     string
	Image    Image
	Mappings source.Mappings
	// Symbol names the variable at an address, or returns "". It may be nil.
	Symbol func(addr uint64) (name string, offset uint64)
	// Threads and Tasks need not be all that it has, unless a thread is Idle.
	Threads []*Thread
	Tasks   []*Task
	// TasksTakeSignals is set if Tasks are all that it has, and its signal
	// handlers do nothing but wake one of them.
	TasksTakeSignals bool
}

// A Thread is a thread as it was captured.
type Thread struct {
	TID int
	// Asleep is set for a thread in an ordinary, interruptible sleep.
	Asleep  bool
	Call    arch.Syscall
	Channel string
	// Regs has whichever registers are known. It may be nil.
	Regs *arch.Regs
	// Frames are the innermost FrameDepth frames, if NeedsFrames asks for them.
	Frames []Frame
	// Runtime, unless nil, says better than Call what the thread waits on.
	Runtime *RuntimeWait
	// Idle is set for a runtime's worker that will act only for one of the tasks.
	Idle bool
	// Inert is set for a thread of a runtime's own, which ends no wait of the program's.
	Inert bool

	wait *wait
}

// A Frame is a call. Its Symbol is still mangled, and is "" if it has none.
type Frame struct {
	PC     uint64
	Symbol string
}

// FrameDepth is enough frames to get through libc's wrappers of a futex.
const FrameDepth = 5

// NeedsFrames reports whether a call is better understood from its callers.
func NeedsFrames(call arch.Syscall) bool { return call.Name == "futex" || call.Name == "pause" }

// Wait returns what the thread waits on, or nil, once its process is described.
func (t *Thread) Wait() *stack.Wait { return t.wait.result() }

func (w *wait) result() *stack.Wait {
	if w == nil {
		return nil
	}
	return &w.Wait
}

// in reports whether one of the thread's innermost functions has a part in its name.
func (t *Thread) in(parts ...string) bool {
	return slices.ContainsFunc(t.Frames, func(f Frame) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(f.Symbol, part) })
	})
}

// read returns as many of n bytes of memory as there are.
func (p *Process) read(addr uint64, n int) []byte {
	data := make([]byte, n)
	return data[:p.Image.ReadAt(data, addr)]
}

// object returns a resource that starts at an address, named for its variable.
func (p *Process) object(kind stack.WaitKind, addr uint64) stack.Resource {
	r := stack.Resource{Kind: kind, Address: stack.Address(addr)}
	if p.Symbol == nil {
		return r
	}
	if name, offset := p.Symbol(addr); name != "" {
		r.Variable = name
		r.Offset = offset
	}
	return r
}
