package walk

import (
	"gostack/internal/format/machine"
	"gostack/stack"
)

// A standing is what the rest of the stack says about a supposed caller.
type standing uint8

const (
	// refuted means that the chain reaches a frame that cannot be real.
	refuted standing = iota
	// undecided means that the chain breaks off, with nothing against it.
	undecided
	// confirmed means that the chain holds to the end of the stack, or as far as a trial looks.
	confirmed
)

// A chain is the frames that a supposed caller leads to, itself included.
type chain struct {
	standing standing
	pcs      []uint64
	// top is the highest stack pointer among the frames.
	top uint64
	// reenters is set if one of the frames is in the function whose caller is sought.
	reenters bool
}

const (
	// longestChain is how many frames confirm a chain, and trialSteps bounds
	// the frames of all the chains of one search.
	longestChain = 1 << 10
	trialSteps   = 1 << 14
	// largestFrame tells memory that the stack's copy lacks from a wild pointer.
	largestFrame = 8 << 20
)

// A trial tests supposed callers of one frame by walking on from each.
type trial struct {
	from *cursor
	// limit is the stack address at which a search ends.
	limit uint64
	steps int
	// missed is the last address that could not be read.
	missed uint64
}

func (c *cursor) newTrial() *trial {
	from := *c // a copy, so that the cursor of an ordinary walk need not live on the heap
	return &trial{from: &from, limit: c.floor + min(guessWords*uint64(c.arch.Word), ^c.floor)}
}

func (t *trial) exhausted() bool { return t.steps > trialSteps }

// Word implements Memory, to learn where a chain became unreadable.
func (t *trial) Word(addr uint64) (uint64, bool) {
	value, ok := t.from.mem.Word(addr)
	if !ok {
		t.missed = addr
	}
	return value, ok
}

// follow walks on from a supposed caller. Unlike an ordinary walk it makes no
// guess, and puts even the callers that a table gives to the call test.
func (t *trial) follow(first *frame) chain {
	var result chain
	if t.from.check(first) != onward {
		return result
	}
	sought := t.from.identify(t.from.site)
	c := *t.from
	c.mem, c.onTrial = t, true
	caller := *first
	for {
		c.enter(&caller)
		t.steps++
		result.pcs = append(result.pcs, c.site.PC)
		result.top = max(result.top, c.floor)
		result.reenters = result.reenters || c.lookup(c.site)-sought.Start < sought.End-sought.Start
		if c.floor >= t.limit || len(result.pcs) == longestChain {
			result.standing = confirmed
			return result
		}
		if standing, ended := t.step(&c, &caller); ended {
			result.standing = standing
			return result
		}
	}
}

// step finds the next frame of a chain, or says how the chain ends.
func (t *trial) step(c *cursor, caller *frame) (_ standing, ended bool) {
	// A Switch or a Guide may keep state, so only the real walk asks them.
	generated := c.site.row == nil && c.code.Generated(c.lookup(c.site))
	switch {
	case c.site.row != nil && c.site.row.Switches:
		return confirmed, true
	case generated && c.guide != nil:
		return undecided, true
	}
	c.guide = nil
	end := c.step(caller)
	c.guide = t.from.guide
	switch {
	case end != onward:
		return t.judge(c, end), true
	case caller.foundBy == stack.ByGuess:
		return undecided, true
	case !generated && !c.fits(caller):
		return refuted, true
	}
	return undecided, false
}

// judge says what the end of a chain means for its first frame.
func (t *trial) judge(c *cursor, end stack.End) standing {
	switch end {
	case stack.Complete:
		// Zeros and function pointers are too common on a stack to confirm anything.
		if c.site.isOutermost() || c.isEntry(c.site) {
			return confirmed
		}
	case stack.Unreadable:
		if t.missed-c.floor > largestFrame {
			return refuted
		}
	case stack.BadFramePointer, stack.NoProgress:
		if c.site.row != nil || c.site.trampoline != nil {
			return refuted
		}
	default:
		if c.site.row == nil && c.codeGivesFalseCaller() {
			return refuted
		}
	}
	return undecided
}

// codeGivesFalseCaller reports whether the function's code says where its
// return address is, and the word there fails the call test.
func (c *cursor) codeGivesFalseCaller() bool {
	var caller frame
	for _, row := range c.frameOf(c.site).Rows {
		if c.apply(row, &c.regs, &caller) == onward {
			return c.verdict(&caller) == machine.No
		}
	}
	return false
}
