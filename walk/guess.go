package walk

import (
	"slices"

	"gostack/internal/arch"
	"gostack/internal/cfi"
	"gostack/internal/format/machine"
	"gostack/stack"
)

// guessWords is how far up the stack a guess looks.
const guessWords = 8192

// A candidate is a word on the stack that could be a function's return address.
type candidate struct {
	slot   uint64
	caller frame
	// direct is set when the call before the address provably leads to the function.
	direct bool
	chain
}

// byGuess searches the stack for the return address. Calls that returned long
// ago leave theirs behind, so the nearest one that fits is often wrong. The
// search therefore tries them all, and gives up unless one stands out.
func (c *cursor) byGuess(caller *frame) bool {
	// A frame that made no call is at the bottom of its stack, and one that has
	// moved to another stack left its return address on the first. A search from
	// either would read whatever lies above the stack.
	if c.onTrial || c.site.uncalled || c.frameOf(c.site).LeftStack {
		return false
	}
	winner := choose(c.candidates())
	if winner == nil {
		return false
	}
	*caller = winner.caller
	caller.foundBy = stack.ByGuess
	return true
}

// candidates returns the possible return addresses that the rest of the stack
// does not refute, nearest first. It also reports whether it met a direct call
// to the function, refuted or not.
func (c *cursor) candidates() (found []candidate, sawDirect bool) {
	word := uint64(c.arch.Word)
	trial := c.newTrial()
	var lastResort []candidate
	for slot, limit := c.floor, trial.limit; slot < limit; slot += word {
		pc, ok := c.word(slot)
		if !ok {
			break
		}
		pc &= c.options.AddressMask
		verdict := c.called(c.site, pc)
		if verdict == machine.No {
			continue
		}
		next := candidate{slot: slot, direct: verdict == machine.Yes}
		// An indirect call fits any function, and nearly every stack has one
		// further out. It is no rival to a candidate that leads to it.
		if !next.direct && (c.isPointer(pc) || anyLeadsTo(found, pc)) {
			continue
		}
		sawDirect = sawDirect || next.direct
		c.returnThrough(slot, pc, &next.caller)
		next.chain = trial.follow(&next.caller)
		if trial.exhausted() {
			return nil, sawDirect
		}
		// The function's own earlier calls leave chains that lead back into it.
		if next.standing == refuted || !next.direct && next.reenters {
			continue
		}
		// An outermost frame leads nowhere, so any copy of its address is confirmed.
		if !next.direct && next.standing == confirmed && len(next.pcs) == 1 {
			lastResort = []candidate{next}
			continue
		}
		found = append(found, next)
		if next.standing == confirmed && next.top > slot {
			limit = min(limit, next.top)
		}
	}
	if len(found) == 0 {
		return lastResort, sawDirect
	}
	return found, sawDirect
}

func anyLeadsTo(candidates []candidate, pc uint64) bool {
	for i := range candidates {
		if slices.Contains(candidates[i].pcs, pc) {
			return true
		}
	}
	return false
}

// choose returns the candidate that stands out, or nil. If the stack has
// direct calls to the function, that is the only one of them left. Otherwise
// it is the nearest indirect call, provided that its chain is confirmed. Either
// way, no other confirmed chain may account for the same part of the stack.
func choose(candidates []candidate, sawDirect bool) *candidate {
	var winner *candidate
	for i := range candidates {
		if !candidates[i].direct {
			continue
		}
		if winner != nil {
			return nil
		}
		winner = &candidates[i]
	}
	if !sawDirect && len(candidates) > 0 && candidates[0].standing == confirmed {
		winner = &candidates[0]
	}
	if winner == nil {
		return nil
	}
	for i := range candidates {
		rival := &candidates[i]
		if rival != winner && rival.standing == confirmed && rival.slot < winner.top {
			return nil
		}
	}
	return winner
}

// isPointer reports whether a word on the stack is more likely a pointer to a
// function than a return address. An entry point is the exception, because
// musl's _start ends with its call, and so returns to the next function's start.
func (c *cursor) isPointer(word uint64) bool {
	return c.startsFunction(word) && !c.isEntry(c.siteAt(word, false))
}

// returnThrough makes the caller that the function has if its return address,
// pc, is in a slot.
func (c *cursor) returnThrough(slot, pc uint64, caller *frame) {
	if c.applyAtSlot(slot, caller) {
		return
	}
	above := slot + uint64(c.arch.Word)
	*caller = frame{floor: above}
	// arm64 keeps the return address at the bottom of its frame, so the slot says nothing of sp.
	if c.arch != arch.ARM64 {
		caller.regs.Set(c.arch.SP, above)
	}
	c.setPC(caller, pc)
}

// applyAtSlot works back from the slot of the return address to the register
// that the site's row lacked, so that the caller gets its saved registers.
func (c *cursor) applyAtSlot(slot uint64, caller *frame) bool {
	rows := []*cfi.Row{c.site.row}
	if c.site.row == nil {
		rows = c.frameOf(c.site).Rows
	}
	for _, row := range rows {
		_, known := c.regs.Get(row.CFA.Reg)
		if !known && row.CFA.Kind == cfi.InRegister && row.Return.Kind == cfi.AtOffset {
			regs := c.regs
			regs.Set(row.CFA.Reg, slot-uint64(row.Return.Offset+row.CFA.Offset))
			return c.apply(row, &regs, caller) == onward
		}
	}
	return false
}

// corroborate checks a caller that was found from the size of the function's
// frame. That size is in doubt when paths through the function disagree about
// it, as after an alloca in one branch. The caller then stays unmarked only if
// a search of the stack finds the same one. corroborate returns false if no
// caller may be shown.
func (c *cursor) corroborate(caller *frame) bool {
	// Only a function with a pointer into its frame can afford to vary its size.
	layout := c.frameOf(c.site)
	if !layout.Disputed || len(layout.Pointers) == 0 || c.onTrial {
		return true
	}
	var searched frame
	if !c.byGuess(&searched) {
		caller.foundBy = stack.ByGuess
		return c.options.Unwind == Auto && c.newTrial().follow(caller).standing != refuted
	}
	if searched.regs.Value(c.arch.PC) != caller.regs.Value(c.arch.PC) || c.bottom(&searched) > c.bottom(caller) {
		*caller = searched
		return c.options.Unwind == Auto
	}
	return true
}
