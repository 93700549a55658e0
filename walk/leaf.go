package walk

import (
	"gostack/internal/arch"
	"gostack/internal/cfi"
	"gostack/internal/format/machine"
	"gostack/stack"
)

// byLeaf finds the caller of an interrupted function that has no record yet,
// or no longer. It returns false if the function's record is in place.
func (c *cursor) byLeaf(caller *frame) bool {
	if !c.site.executable {
		// A call through a bad pointer has done nothing but leave its return address.
		return c.atEntry(0, caller) == onward
	}
	// The whole function's code comes before the next instruction, because a
	// function that never makes a record may push the frame register all the same.
	if c.frameOf(c.site).HasRecord {
		return false
	}
	if c.withoutRecord(caller) {
		return true
	}
	if words, decided := c.reader.ReturnSlot(c.site.PC); decided {
		return c.atEntry(words, caller) == onward
	}
	if row := c.returnRow(c.site); row != nil {
		// Code that returns by way of the frame pointer has its record in place.
		if row.CFA.Reg == c.framePointer() {
			return false
		}
		if row.CFA.Reg == c.arch.SP && c.apply(row, &c.regs, caller) == onward && c.verdict(caller) != machine.No {
			caller.foundBy = stack.ByLeaf
			return true
		}
	}
	return c.beforeRecord(caller) || c.guessLeaf(caller)
}

// beforeRecord finds the caller of a function that is about to make its record.
func (c *cursor) beforeRecord(caller *frame) bool {
	if !c.reader.BeforeRecord(c.site.PC) || c.atEntry(0, caller) != onward {
		return false
	}
	// With a link register, the function may have moved sp already.
	if c.arch.LR != arch.NoReg {
		caller.regs.Forget(c.arch.SP)
		caller.floor = c.floor
	}
	return true
}

// guessLeaf is for a function whose code decides nothing. The word at sp, or
// the link register, is its return address if it has no frame, and may be left
// over from an earlier call if it has one. So the result is a guess.
func (c *cursor) guessLeaf(caller *frame) bool {
	if c.atEntry(0, caller) != onward || c.verdict(caller) == machine.No {
		return false
	}
	// If the record names the same caller, it is this function's own, and the
	// candidate only a copy.
	var recorded frame
	if c.byRecord(&recorded) == onward && recorded.regs.Value(c.arch.PC) == caller.regs.Value(c.arch.PC) {
		return false
	}
	caller.foundBy = stack.ByGuess
	return true
}

// withoutRecord finds the caller of a function whose code shows that it has no
// record at this point.
func (c *cursor) withoutRecord(caller *frame) bool {
	if !c.lacksRecord() {
		return false
	}
	rows := c.frameOf(c.site).Rows
	if c.apply(rows[len(rows)-1], &c.regs, caller) != onward || c.verdict(caller) == machine.No {
		return false
	}
	caller.foundBy = stack.ByLeaf
	return true
}

// lacksRecord reports whether the function's code shows that the frame pointer
// does not point at a record of its own.
func (c *cursor) lacksRecord() bool {
	layout := c.frameOf(c.site)
	return len(layout.Rows) > 0 && !layout.HasRecord
}

// atEntry unwinds a function that has pushed nothing, or only the frame pointer.
func (c *cursor) atEntry(pushed uint64, caller *frame) stack.End {
	word := int64(c.arch.Word)
	row := cfi.Row{CFA: cfi.Register(c.arch.SP, 0), Return: cfi.Register(c.arch.LR, 0), From: stack.ByLeaf}
	if c.arch.LR == arch.NoReg {
		row.CFA.Offset = word * int64(pushed+1)
		row.Return = cfi.Slot(-word)
	}
	return c.apply(&row, &c.regs, caller)
}
