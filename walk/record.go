package walk

import (
	"gostack/internal/arch"
	"gostack/internal/format/machine"
	"gostack/stack"
)

// The canonical hole of x86-64 with four-level paging.
const (
	lastLowAddress   = 0x00007fffffffffff
	firstHighAddress = 0xffff800000000000
)

// byFramePointer is --unwind fp: the leaf fixup, then the chain of records.
func (c *cursor) byFramePointer(caller *frame) stack.End {
	if c.lastRecord {
		if c.site.row != nil {
			return stack.BadFramePointer // the table knows of a caller that the chain lacks
		}
		return stack.Complete
	}
	if c.exact && c.byLeaf(caller) {
		return onward
	}
	// i386's system call wrappers are two deep, and neither makes a record.
	if c.foundBy == stack.ByLeaf && !c.exact && c.withoutRecord(caller) {
		return onward
	}
	if _, known := c.regs.Get(c.framePointer()); known {
		return c.byRecord(caller)
	}
	derived := *c
	derived.derivePointers(&derived.regs)
	end := derived.byRecord(caller)
	if end == onward && !c.corroborate(caller) {
		return stack.MissingRegister
	}
	return end
}

func (c *cursor) framePointer() arch.Reg {
	if c.site.PC != c.arch.CodeAddress(c.site.PC) {
		return arch.ThumbFP
	}
	return c.arch.FP
}

// validFramePointer applies the rules that need no memory.
func (c *cursor) validFramePointer(fp uint64) bool {
	if fp == 0 || fp%c.arch.FPAlign != 0 || fp != c.arch.Wrap(fp) {
		return false
	}
	if c.arch == arch.AMD64 && fp > lastLowAddress && fp < firstHighAddress {
		// Five-level paging narrows the hole: accept what the target has mapped.
		_, mapped := c.word(fp)
		return mapped
	}
	return true
}

// byRecord follows the frame record that the frame pointer points at.
func (c *cursor) byRecord(caller *frame) stack.End {
	reg, word := c.framePointer(), uint64(c.arch.Word)
	fp, known := c.regs.Get(reg)
	if !known {
		return stack.MissingRegister
	}
	if !c.validFramePointer(fp) {
		return stack.BadFramePointer
	}
	// The record must end above sp. It may start below: Go's does on arm64.
	if fp+2*word <= c.floor {
		// Only an address that came from a record is a chain that leads down.
		// Otherwise the register simply holds something else.
		if c.foundBy == stack.ByFramePointer && fp >= lowestStack {
			return stack.NoProgress
		}
		return stack.BadFramePointer
	}
	record := fp
	// gcc's ARM code points at the return address, and clang's at the word below.
	if c.arch.Thumb {
		if first, ok := c.word(fp); ok && c.called(c.site, first) != machine.No {
			record -= word
		}
	}
	previous, havePrevious := c.word(record)
	pc, havePC := c.word(record + word)
	if !havePrevious || !havePC {
		return stack.Unreadable
	}
	if previous == 0 && pc == 0 {
		return stack.Complete
	}
	*caller = frame{foundBy: stack.ByFramePointer, floor: record + 2*word, lastRecord: previous == 0}
	caller.regs.Set(reg, previous)
	// Only on x86 does the record lie at the very top of its frame.
	if c.arch.LR == arch.NoReg {
		caller.regs.Set(c.arch.SP, caller.floor)
	}
	c.setPC(caller, pc)
	return onward
}

// undoRealignment corrects the sp that a record gives for the caller of an
// i386 function which realigned its stack, as gcc's main does. Such a function
// builds its record on a copy of its return address, and saves a pointer to its
// arguments, which follow the original, just below the record.
func (c *cursor) undoRealignment(caller *frame) {
	const word, mostSaved, largestGap = 4, 4, 64
	record := caller.floor - 2*word
	for i := uint64(1); i <= mostSaved && record-i*word >= c.floor; i++ {
		arguments, _ := c.word(record - i*word)
		if arguments <= caller.floor || arguments > caller.floor+largestGap {
			continue
		}
		if original, _ := c.word(arguments - word); original == caller.regs.Value(c.arch.PC) {
			caller.floor = arguments
			caller.regs.Set(c.arch.SP, arguments)
			return
		}
	}
}

// lowestStack tells a small number in the frame register from an address.
const lowestStack = 4096
