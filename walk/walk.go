// Package walk turns registers and stack memory into code addresses. It makes
// no system call, opens no file and names nothing. docs/walking.md has its rules.
package walk

import (
	"iter"

	"gostack/internal/arch"
	"gostack/internal/cfi"
	"gostack/internal/format/machine"
	"gostack/stack"
)

// Memory is a thread's stack.
type Memory interface {
	// Word returns the pointer-sized value at an address.
	Word(addr uint64) (uint64, bool)
}

// Code is what a walk needs to know about the target's executable memory.
type Code interface {
	machine.Program
	// Executable reports whether an address is in executable memory, even if
	// that cannot be read.
	Executable(addr uint64) bool
	// Row returns a table's rules for an address, or nil.
	Row(addr uint64) *cfi.Row
	// Function returns the function at an address. The name may be empty, and
	// end is 0 if nothing is known.
	Function(addr uint64) (name string, start, end uint64)
	// Spans iterates over the start and end of the code of each file.
	Spans() iter.Seq2[uint64, uint64]
	// Generated reports whether an address is in code that no file backs.
	Generated(addr uint64) bool
}

// Unwind selects the ways in which a caller may be found.
type Unwind uint8

// The values of --unwind.
const (
	Auto Unwind = iota
	FramePointers
	Tables
)

// Options are the settings of a Walker.
type Options struct {
	Unwind Unwind
	// Depth is the most frames in a stack; 0 means all.
	Depth int
	// AddressMask, unless 0, has the bits of a return address that are not a signature.
	AddressMask uint64
}

// A Step is one frame of a walk.
type Step struct {
	PC      uint64
	FoundBy stack.Method
	// Exact is set when PC is the next instruction, and not a return address.
	Exact  bool
	Signal bool
	// Guessed is set from the first frame that was found by a guess, outward.
	Guessed bool
	// SP is the frame's stack pointer. Where that is unknown it is a lower
	// bound, which lies above all that the frame's callee is known to have stored.
	SP uint64
	// FP is the value of the frame pointer register, or 0 if that is unknown.
	// Code that keeps no frame pointer may have anything there.
	FP uint64
	// Omitted is set on the step that WalkEnds puts for the frames that it
	// leaves out, and counts them. Its SP is that of the first.
	Omitted int
}

// A Switch leads a walk from one stack to another, at a Go function that
// moves sp. It may change regs, and returns what they then are.
type Switch func(function string, regs *arch.Regs, mem Memory) Crossing

// A Guide leads a walk through the code that a language runtime generated. It
// is asked about each frame that no table covers, before any other method.
// exact says whether the pc is the next instruction or a return address.
//
// It answers NotMine, Outermost, Lost, or CallerFrame. With CallerFrame, regs
// must hold the caller's pc and sp, and any register whose value in the caller
// is unknown must have been forgotten. With any other answer, regs is ignored.
type Guide func(regs *arch.Regs, exact bool, mem Memory) Crossing

// A Crossing is the answer of a Switch or a Guide.
type Crossing uint8

// The crossings.
const (
	// Lost means that the caller, or the stack that it is on, is not known.
	Lost Crossing = iota
	// SameFrame means that regs have the sp that the function was entered with.
	SameFrame
	// CallerFrame means that regs are those of the function's caller.
	CallerFrame
	// Outermost means that nothing called the function on any stack.
	Outermost
	// NotMine means that the code is not the runtime's, so the walk goes on by itself.
	NotMine
)

// A Walker walks the stacks of one address space, and remembers what it
// learns about each code address. It is not safe for concurrent use.
type Walker struct {
	arch    *arch.Arch
	code    Code
	reader  machine.Reader
	options Options
	sites   map[siteKey]*site
	// guided is scratch space for the registers that a Guide gets.
	guided arch.Regs
}

// New returns a Walker. Make another once the code has changed.
func New(a *arch.Arch, code Code, options Options) *Walker {
	if options.Depth <= 0 || options.Depth > maxDepth {
		options.Depth = maxDepth
	}
	if options.AddressMask == 0 {
		options.AddressMask = ^uint64(0)
	}
	return &Walker{
		arch: a, code: code, reader: machine.Reader{Arch: a, Program: code},
		options: options, sites: map[siteKey]*site{},
	}
}

const (
	// maxDepth ends a walk that a hostile table leads on without reading memory.
	maxDepth = 1 << 21
	// maxCrossings bounds the steps that need not move up the stack.
	maxCrossings = 256
)

// A Start is where a walk begins.
type Start struct {
	// Regs must hold the pc. Any others may be unknown.
	Regs arch.Regs
	// Returning is set when the pc is a return address, as a parked goroutine's is.
	Returning bool
	Memory    Memory
	// Switch may be nil.
	Switch Switch
	// Guide may be nil. Only a walk with Auto asks it.
	Guide Guide
	// ExtraDepth lets this walk have more frames than the walker's Depth.
	ExtraDepth int
}

// Walk appends a stack to steps, innermost frame first, and says why it ended.
func (w *Walker) Walk(steps []Step, start Start) ([]Step, stack.End) {
	if _, known := start.Regs.Get(w.arch.PC); !known {
		return steps, stack.MissingRegister
	}
	c := w.begin(&start)
	first := len(steps)
	var caller frame
	var visited visited
	for {
		steps = append(steps, c.current())
		if end := c.step(&caller); end != onward {
			return steps, end
		}
		if caller.descended && visited == nil {
			visited = visitedBy(steps[first:])
		}
		if visited != nil && !visited.add(w.arch.CodeAddress(caller.regs.Value(w.arch.PC)), c.bottom(&caller)) {
			return steps, stack.NoProgress
		}
		if len(steps)-first == w.options.Depth+max(start.ExtraDepth, 0) {
			return steps, stack.Depth
		}
		c.enter(&caller)
	}
}

// begin returns a cursor on the innermost frame.
func (w *Walker) begin(start *Start) cursor {
	c := cursor{Walker: w, mem: start.Memory, cross: start.Switch, guide: start.Guide}
	c.enter(&frame{regs: start.Regs, exact: !start.Returning, foundBy: stack.ByRegisters})
	return c
}

func (c *cursor) current() Step {
	return Step{
		PC: c.arch.CodeAddress(c.site.PC), FoundBy: c.foundBy,
		Exact: c.site.Exact || c.site.planted || c.site.isSignal(), Signal: c.site.isSignal(),
		Guessed: c.guessed, SP: c.floor, FP: c.regs.Value(c.framePointer()),
	}
}

// visited has the pc and sp of each frame so far. A walk that only moves up
// cannot loop, so this is kept only once it has descended.
type visited map[[2]uint64]bool

func visitedBy(steps []Step) visited {
	v := visited{}
	for _, s := range steps {
		v.add(s.PC, s.SP)
	}
	return v
}

// add returns false if the frame was visited before.
func (v visited) add(pc, sp uint64) bool {
	key := [2]uint64{pc, sp}
	if v[key] {
		return false
	}
	v[key] = true
	return true
}
