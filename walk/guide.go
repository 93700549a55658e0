package walk

import "gostack/stack"

// byGuide asks the runtime for the caller, and reports whether the code is the
// runtime's. If it is, the answer is final: such code may use the frame pointer
// for anything, and its stack is full of stale return addresses.
func (c *cursor) byGuide(caller *frame) (end stack.End, claimed bool) {
	if c.guide == nil {
		return onward, false
	}
	// The walker lends the copy, which would otherwise escape to the heap for each frame.
	regs := &c.guided
	*regs = c.regs
	switch c.guide(regs, c.exact, c.mem) {
	case NotMine:
		return onward, false
	case Outermost:
		return stack.Complete, true
	case Lost, SameFrame:
		return stack.NoUnwindInfo, true
	case CallerFrame:
	}
	pc, havePC := regs.Get(c.arch.PC)
	sp, haveSP := regs.Get(c.arch.SP)
	if !havePC || !haveSP {
		return stack.MissingRegister, true
	}
	*caller = frame{regs: *regs, foundBy: stack.ByRuntime, descended: sp < c.floor}
	c.setPC(caller, pc)
	return onward, true
}
