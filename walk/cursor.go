package walk

import (
	"gostack/internal/arch"
	"gostack/internal/format/machine"
	"gostack/stack"
)

// onward is the End of a step that found a caller.
const onward stack.End = ""

// A frame is the state of one call.
type frame struct {
	regs    arch.Regs
	foundBy stack.Method
	// floor is sp or, where that is unknown, a lower bound for it.
	floor uint64
	exact bool
	// crossed is set when a signal or a Switch led to the frame, which may
	// therefore be on another stack than its callee.
	crossed bool
	// descended is set when the frame lies below its callee, on a stack that
	// the callee has left.
	descended bool
	// lastRecord is set when the record that gave the frame had no previous one.
	lastRecord bool
}

// A cursor stands on one frame of a walk.
type cursor struct {
	*Walker
	frame
	site *site
	// callee is the site of the frame before, or nil.
	callee    *site
	mem       Memory
	cross     Switch
	guide     Guide
	crossings int
	// guessed is set once the walk has passed through a guess.
	guessed bool
	// onTrial is set while the cursor tests a guess, and may not search the stack itself.
	onTrial bool
}

func (c *cursor) enter(f *frame) {
	c.frame = *f
	c.floor = c.bottom(f)
	c.guessed = c.guessed || f.foundBy == stack.ByGuess
	if f.crossed || f.descended {
		c.crossings++
	}
	c.callee = c.site
	c.site = c.siteAt(f.regs.Value(c.arch.PC), f.exact)
}

// bottom returns a frame's sp, or the lower bound that is known for it.
func (c *cursor) bottom(f *frame) uint64 {
	if sp, known := f.regs.Get(c.arch.SP); known {
		return sp
	}
	return f.floor
}

// step finds the caller of the current frame, or says why the stack ends here.
func (c *cursor) step(caller *frame) stack.End {
	end := c.findCaller(caller)
	if end == onward {
		end = c.check(caller)
	}
	// An entry point's table need not say that it is the outermost frame, and
	// then leads to whatever the kernel put on the new stack.
	if end != onward && end != stack.Complete && c.startsProcess(c.site) {
		return stack.Complete
	}
	return end
}

func (c *cursor) findCaller(caller *frame) stack.End {
	switch s := c.site; {
	case s.trampoline != nil:
		return c.throughSignal(caller)
	case s.planted, s.isOutermost():
		return stack.Complete
	case s.row != nil && c.options.Unwind != FramePointers:
		return c.byTable(caller)
	case c.isEntry(s), c.isNewborn(), c.calledLibcStart():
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
	// A return address must be in code. An exact pc need not be, since a signal
	// may interrupt a jump to anywhere.
	if !caller.exact && !c.siteAt(caller.regs.Value(c.arch.PC), false).executable {
		return stack.BadFramePointer
	}
	if caller.crossed || caller.descended {
		if c.crossings >= maxCrossings {
			return stack.NoProgress
		}
		return onward
	}
	sp := c.bottom(caller)
	if sp > c.floor {
		return onward
	}
	// A function shares its caller's sp only while its return address is in a register.
	_, linked := c.regs.Get(c.arch.LR)
	if sp == c.floor && (c.exact || linked) && !caller.exact {
		return onward
	}
	return stack.NoProgress
}

// verdict puts a caller of the current frame to the call test.
func (c *cursor) verdict(caller *frame) machine.Verdict {
	return c.called(c.site, caller.regs.Value(c.arch.PC))
}

// fits reports whether a caller passes the call test, or is one that the test
// cannot judge because no call made it.
func (c *cursor) fits(caller *frame) bool {
	if caller.exact || c.verdict(caller) != machine.No {
		return true
	}
	// Go makes up the outermost frame of each goroutine, one byte into its function.
	s := c.siteAt(caller.regs.Value(c.arch.PC), false)
	return s.planted || s.uncalled && s.isOutermost()
}

// setPC records a return address, without its signature.
func (c *cursor) setPC(f *frame, pc uint64) { f.regs.Set(c.arch.PC, pc&c.options.AddressMask) }

func (c *cursor) word(addr uint64) (uint64, bool) { return c.mem.Word(c.arch.Wrap(addr)) }
