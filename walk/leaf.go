package walk

import (
	"gostack/internal/arch"
	"gostack/internal/format/cfi"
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
	// The function's own code says most: a push of the frame register may be
	// the third of six in a function that never makes a record.
	if found, hasRecord := c.withoutRecord(caller); found || hasRecord {
		return found
	}
	if words, decided := c.reader.ReturnSlot(c.site.PC); decided {
		return c.atEntry(words, caller) == onward
	}
	if row := c.returnRow(c.site); row != nil && row.CFA.Reg == c.arch.SP && c.apply(row, &c.regs, caller) == onward && c.verdict(caller) != machine.No {
		caller.foundBy = stack.ByLeaf
		return true
	}
	if c.atEntry(0, caller) != onward || c.verdict(caller) == machine.No {
		return false
	}
	// If the record names the same caller, it is this function's own, and the
	// candidate only a copy.
	var recorded frame
	return c.byRecord(&recorded) != onward || recorded.regs.Value(c.arch.PC) != caller.regs.Value(c.arch.PC)
}

// withoutRecord finds the caller of a function whose code shows that it has no
// record at this point, or says that it has one.
func (c *cursor) withoutRecord(caller *frame) (found, hasRecord bool) {
	frame := c.frameOf(c.site)
	if frame.HasRecord || len(frame.Rows) == 0 {
		return false, frame.HasRecord
	}
	found = c.apply(frame.Rows[len(frame.Rows)-1], &c.regs, caller) == onward && c.verdict(caller) != machine.No
	caller.foundBy = stack.ByLeaf
	return found, false
}

// atEntry unwinds a function that has pushed nothing, or only the frame pointer.
func (c *cursor) atEntry(pushed uint64, caller *frame) stack.End {
	word := int64(c.arch.Word)
	row := cfi.Row{CFA: cfi.Register(c.arch.SP, 0), Return: cfi.Register(c.arch.LR, 0), From: stack.ByLeaf}
	if c.arch.LR == arch.NoReg {
		row.CFA.Offset, row.Return = word*int64(pushed+1), cfi.Slot(-word)
	}
	return c.apply(&row, &c.regs, caller)
}
