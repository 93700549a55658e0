package walk

import (
	"gostack/internal/arch"
	"gostack/internal/cfi"
	"gostack/internal/format/machine"
	"gostack/stack"
)

// withoutTable finds a caller where no table covers the address.
func (c *cursor) withoutTable(caller *frame) stack.End {
	if !c.site.executable || c.code.Generated(c.lookup(c.site)) {
		// A JIT's code follows no convention that could be read from it, but
		// most keep the chain of records.
		return c.byFramePointer(caller)
	}
	// Code comes before the record, because in a function that makes none the
	// frame pointer is still an outer function's, and would skip frames.
	codeEnd := c.byCode(caller)
	if codeEnd == onward {
		return onward
	}
	// If the return address is in a register, whatever is on the stack belongs to others.
	if row := c.returnRow(c.site); row != nil && row.Return.Kind == cfi.InRegister && c.exact {
		if _, known := c.regs.Get(row.Return.Reg); !known {
			return c.guessLinkRegister(row, caller)
		}
	}
	var recorded frame
	verdict, recordEnd := c.byTestedRecord(&recorded)
	if verdict != machine.Yes && c.exact && c.byLeaf(caller) && c.verdict(caller) != machine.No {
		return onward
	}
	switch {
	case verdict != machine.No:
		*caller = recorded
		return onward
	case c.lastRecord, recordEnd == stack.Complete:
		return stack.Complete
	case c.byGuess(caller):
		return onward
	case codeEnd == stack.Unreadable:
		return stack.Unreadable
	}
	return stack.NoUnwindInfo
}

// byTestedRecord follows the frame record, and puts the caller to the call test.
func (c *cursor) byTestedRecord(caller *frame) (machine.Verdict, stack.End) {
	end := c.byRecord(caller)
	if end != onward || c.check(caller) != onward {
		return machine.No, end
	}
	if c.arch == arch.I386 {
		c.undoRealignment(caller)
	}
	// If the function made no record, these words are an outer function's
	// record, or only look like one.
	if c.lacksRecord() {
		caller.foundBy = stack.ByGuess
	}
	return c.verdict(caller), onward
}

// byCode reads the function's stack adjustments from its instructions.
func (c *cursor) byCode(caller *frame) stack.End {
	layout := c.frameOf(c.site)
	end := stack.NoUnwindInfo
	try := func(row *cfi.Row) bool {
		result := c.apply(row, &c.regs, caller)
		if result == stack.Unreadable {
			end = result
		}
		if result != onward {
			return false
		}
		caller.descended = layout.LeftStack && c.bottom(caller) < c.floor
		if c.check(caller) != onward || c.verdict(caller) == machine.No {
			return false
		}
		return row.CFA.Reg != c.arch.SP || c.corroborate(caller)
	}
	for _, row := range layout.Rows {
		if try(row) {
			return onward
		}
	}
	if row := c.returnRow(c.site); row != nil && try(row) {
		return onward
	}
	return end
}

// derivePointers fills in sp from a register that points into the frame, and
// such registers from sp.
func (c *cursor) derivePointers(regs *arch.Regs) {
	pointers := c.frameOf(c.site).Pointers
	for _, p := range pointers {
		_, haveSP := regs.Get(c.arch.SP)
		if value, known := regs.Get(p.Reg); known && !haveSP {
			regs.Set(c.arch.SP, c.arch.Wrap(value-uint64(p.Offset)))
		}
	}
	for _, p := range pointers {
		sp, haveSP := regs.Get(c.arch.SP)
		if _, known := regs.Get(p.Reg); haveSP && !known {
			regs.Set(p.Reg, c.arch.Wrap(sp+uint64(p.Offset)))
		}
	}
}

// recoverRegisters applies the site's row when a register that it needs is
// unknown, as most are in a thread that was read in place.
func (c *cursor) recoverRegisters(caller *frame) stack.End {
	_, haveSP := c.regs.Get(c.arch.SP)
	regs := c.regs
	c.derivePointers(&regs)
	end := c.apply(c.site.row, &regs, caller)
	if end == stack.Unreadable {
		return end
	}
	if end == onward && c.fits(caller) && (!haveSP || c.corroborate(caller)) {
		return onward
	}
	switch {
	case c.options.Unwind != Auto:
	case !haveSP:
		if verdict, _ := c.byTestedRecord(caller); verdict != machine.No {
			return onward
		}
	case c.site.row.Return.Kind == cfi.InRegister:
		return c.guessLinkRegister(c.site.row, caller)
	case c.byGuess(caller):
		return onward
	}
	return stack.MissingRegister
}
