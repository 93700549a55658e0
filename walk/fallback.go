package walk

import (
	"gostack/internal/arch"
	"gostack/internal/format/cfi"
	"gostack/internal/format/machine"
	"gostack/stack"
)

// withoutTable finds a caller where no table covers the address.
func (c *cursor) withoutTable(caller *frame) stack.End {
	if !c.site.executable || c.code.Generated(c.lookup(c.site)) {
		// A JIT's frames are built by many hands, but it keeps the chain if asked.
		end := c.byFramePointer(caller)
		if end == onward {
			end = c.check(caller)
		}
		return end
	}
	// Code comes before the record, because in a function that makes none the
	// frame pointer is still an outer function's, and would skip frames.
	end := c.byCode(caller)
	if end == onward {
		return onward
	}
	// If the return address is in a register, whatever is on the stack belongs to others.
	if row := c.returnRow(c.site); row != nil && row.Return.Kind == cfi.InRegister && c.exact {
		if _, known := c.regs.Get(row.Return.Reg); !known {
			return c.guessLinkRegister(row, caller)
		}
	}
	recordEnd := c.byRecord(caller)
	if recordEnd == onward && c.check(caller) == onward && c.verdict(caller) == machine.Yes {
		return onward
	}
	if c.exact && c.byLeaf(caller) && c.verdict(caller) != machine.No {
		return onward
	}
	if c.byRecord(caller) == onward && c.check(caller) == onward && c.verdict(caller) != machine.No {
		return onward
	}
	if c.lastRecord || recordEnd == stack.Complete {
		return stack.Complete
	}
	if c.byGuess(caller) {
		return onward
	}
	if end == stack.Unreadable {
		return end
	}
	return stack.NoUnwindInfo
}

// byCode reads the function's stack adjustments from its instructions.
func (c *cursor) byCode(caller *frame) stack.End {
	end := stack.NoUnwindInfo
	try := func(row *cfi.Row) bool {
		if row == nil {
			return false
		}
		result := c.apply(row, &c.regs, caller)
		if result == stack.Unreadable {
			end = result
		}
		return result == onward && c.check(caller) == onward && c.verdict(caller) != machine.No
	}
	for _, row := range c.frameOf(c.site).Rows {
		if try(row) {
			return onward
		}
	}
	if try(c.returnRow(c.site)) {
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
	regs := c.regs
	c.derivePointers(&regs)
	end := c.apply(c.site.row, &regs, caller)
	if end == stack.Unreadable || end == onward && (c.verdict(caller) != machine.No || c.siteAt(caller.regs.Value(c.arch.PC), false).planted) {
		return end
	}
	if c.options.Unwind != Auto {
		return stack.MissingRegister
	}
	if _, known := c.regs.Get(c.arch.SP); !known {
		if c.byRecord(caller) == onward && c.verdict(caller) != machine.No {
			return onward
		}
	} else if c.site.row.Return.Kind == cfi.InRegister {
		return c.guessLinkRegister(c.site.row, caller)
	} else if c.byGuess(caller) {
		return onward
	}
	return stack.MissingRegister
}
