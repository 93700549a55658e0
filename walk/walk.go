// Package walk turns registers and stack memory into code addresses. It makes
// no system call, opens no file and names nothing. docs/walking.md has its rules.
package walk

import (
	"iter"

	"gostack/internal/arch"
	"gostack/internal/format/cfi"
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
}

// New returns a Walker. Make another once the code has changed.
func New(a *arch.Arch, code Code, options Options) *Walker {
	if options.Depth <= 0 || options.Depth > maxDepth {
		options.Depth = maxDepth
	}
	if options.AddressMask == 0 {
		options.AddressMask = ^uint64(0)
	}
	return &Walker{a, code, machine.Reader{Arch: a, Program: code}, options, map[siteKey]*site{}}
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
}

// Walk appends a stack to steps, innermost frame first, and says why it ended.
func (w *Walker) Walk(steps []Step, start Start) ([]Step, stack.End) {
	if _, known := start.Regs.Get(w.arch.PC); !known {
		return steps, stack.MissingRegister
	}
	c := cursor{Walker: w, mem: start.Memory, cross: start.Switch, guide: start.Guide}
	c.enter(&frame{regs: start.Regs, exact: !start.Returning, foundBy: stack.ByRegisters})
	var caller frame
	for depth := 1; ; depth++ {
		steps = append(steps, Step{
			PC: w.arch.CodeAddress(c.site.PC), FoundBy: c.foundBy,
			Exact: c.site.Exact || c.site.planted || c.site.isSignal(), Signal: c.site.isSignal(),
			Guessed: c.guessed, SP: c.floor, FP: c.regs.Value(c.framePointer()),
		})
		end := c.findCaller(&caller)
		if end == onward {
			end = c.check(&caller)
		}
		if end != onward {
			return steps, end
		}
		if depth == w.options.Depth {
			return steps, stack.Depth
		}
		if caller.crossed {
			c.crossings++
		}
		c.enter(&caller)
	}
}

// onward is the End of a step that found a caller.
const onward stack.End = ""

// A frame is the state of one call.
type frame struct {
	regs    arch.Regs
	exact   bool
	foundBy stack.Method
	// floor is sp or, where that is unknown, a lower bound for it.
	floor uint64
	// crossed is set when the frame may be on another stack than its callee.
	crossed bool
	// lastRecord is set when the record that gave the frame had no previous one.
	lastRecord bool
}

// A cursor stands on one frame of a walk.
type cursor struct {
	*Walker
	frame
	site      *site
	mem       Memory
	cross     Switch
	guide     Guide
	crossings int
	// guessed is set once the walk has passed through a guess.
	guessed bool
}

func (c *cursor) enter(f *frame) {
	c.frame = *f
	c.guessed = c.guessed || f.foundBy == stack.ByGuess
	if sp, ok := f.regs.Get(c.arch.SP); ok {
		c.floor = sp
	}
	c.site = c.siteAt(f.regs.Value(c.arch.PC), f.exact)
}

func (c *cursor) findCaller(caller *frame) stack.End {
	switch s := c.site; {
	case s.trampoline != nil:
		return c.throughSignal(caller)
	case s.planted, s.row != nil && s.row.Return.Kind == cfi.Undefined:
		return stack.Complete
	case s.row != nil && c.options.Unwind != FramePointers:
		return c.byTable(caller)
	case c.isEntry(s), c.isNewborn():
		return stack.Complete
	case c.options.Unwind == Tables:
		return stack.NoUnwindInfo
	case c.options.Unwind == FramePointers:
		return c.byFramePointer(caller)
	}
	if end, claimed := c.byGuide(caller); claimed {
		return end
	}
	return c.withoutTable(caller)
}

// check applies the rules that hold however a caller was found.
func (c *cursor) check(caller *frame) stack.End {
	// A signal may interrupt a jump to anywhere, so that pc is a frame even so.
	if !caller.exact && !c.siteAt(caller.regs.Value(c.arch.PC), false).executable {
		return stack.BadFramePointer
	}
	sp, known := caller.regs.Get(c.arch.SP)
	if !known {
		sp = caller.floor
	}
	// Only a function whose return address is still in a register has no frame.
	_, linked := c.regs.Get(c.arch.LR)
	switch {
	case caller.crossed && c.crossings < maxCrossings:
	case caller.crossed, sp < c.floor, sp == c.floor && (!c.exact && !linked || caller.exact):
		return stack.NoProgress
	}
	return onward
}

// setPC records a return address, without its signature.
func (c *cursor) setPC(f *frame, pc uint64) { f.regs.Set(c.arch.PC, pc&c.options.AddressMask) }

func (c *cursor) word(addr uint64) (uint64, bool) { return c.mem.Word(c.arch.Wrap(addr)) }
