package walk

import (
	"gostack/internal/arch"
	"gostack/internal/format/cfi"
	"gostack/internal/format/machine"
	"gostack/stack"
)

// guessWords is how far up the stack a guess looks.
const guessWords = 8192

// byGuess searches the stack for a return address that passes the call test.
// A dead call may have left one, so the frame is marked. A direct call to this
// function beats a nearer indirect one.
func (c *cursor) byGuess(caller *frame) bool {
	word := uint64(c.arch.Word)
	var slot, pc uint64
	best := machine.No
	for i := uint64(0); i < guessWords && best != machine.Yes; i++ {
		candidate, ok := c.word(c.floor + i*word)
		if !ok {
			break
		}
		candidate &= c.options.AddressMask
		if verdict := c.called(c.site, candidate); verdict > best && (verdict == machine.Yes || !c.isPointer(candidate)) {
			best, slot, pc = verdict, c.floor+i*word, candidate
		}
	}
	if best == machine.No {
		return false
	}
	if !c.applyAtSlot(slot, caller) {
		*caller = frame{floor: slot + word}
		// arm64 keeps the return address at the bottom of its frame.
		if c.arch != arch.ARM64 {
			caller.regs.Set(c.arch.SP, slot+word)
		}
		c.setPC(caller, pc)
	}
	caller.foundBy = stack.ByGuess
	return true
}

// isPointer reports whether a word on the stack is more likely a pointer to a
// function than a return address. musl's _start does end with its call.
func (c *cursor) isPointer(word uint64) bool {
	return c.startsFunction(word) && !c.isEntry(c.siteAt(word, false))
}

// applyAtSlot works back from the slot of the return address to the register
// that the site's row lacked, so that the caller gets its saved registers.
func (c *cursor) applyAtSlot(slot uint64, caller *frame) bool {
	rows := []*cfi.Row{c.site.row}
	if c.site.row == nil {
		rows = c.frameOf(c.site).Rows
	}
	for _, row := range rows {
		if _, known := c.regs.Get(row.CFA.Reg); !known && row.CFA.Kind == cfi.InRegister && row.Return.Kind == cfi.AtOffset {
			regs := c.regs
			regs.Set(row.CFA.Reg, slot-uint64(row.Return.Offset+row.CFA.Offset))
			return c.apply(row, &regs, caller) == onward
		}
	}
	return false
}
