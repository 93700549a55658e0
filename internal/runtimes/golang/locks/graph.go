package locks

import (
	"slices"

	"gostack/internal/format/machine"
	"gostack/internal/format/pclntab"
)

// An instruction has its address, and what it calls.
type instruction struct {
	machine.Instruction
	addr   uint64
	callee callee
	// ends is set if the function goes no further: after a return, a tail call or a panic.
	ends bool
}

// A block is a run of instructions that is entered only at its start.
type block struct {
	code       []instruction
	next, from []*block
	// order is its place in reverse postorder, from 1. It is 0 if it cannot be reached.
	order int
	// slowPath leads from this block's branch to the call that an inlined method makes under contention.
	slowPath []*block

	// in and out are the states at its two ends, and varying is what a loop that starts here changes.
	in, out *state
	varying varying
	// unlocked are the locks that its code unlocks.
	unlocked []lock
}

// decode returns a function's instructions, as far as they can be read.
func (a *Analyzer) decode(fn pclntab.Func) []instruction {
	start := fn.Start + a.bias
	code := a.code(fn)
	var all []instruction
	for at := uint64(0); at < uint64(len(code)); {
		in := instruction{Instruction: a.reader.Decode(code[at:], start+at), addr: start + at}
		if in.Size == 0 {
			break
		}
		at += in.Size
		leaves := in.Target <= start || in.Target >= start+uint64(len(code))
		if in.Flow == machine.FlowJump && in.Direct && leaves && !in.Conditional {
			in.Flow = machine.FlowCall
			in.ends = true
		}
		if in.Flow == machine.FlowCall && in.Direct {
			in.callee = a.calleeAt(fn, in.addr, in.Target)
		}
		stops := in.Flow == machine.FlowReturn || in.Flow == machine.FlowTrap || in.callee.effect == neverReturns
		in.ends = in.ends || stops && !in.Conditional
		all = append(all, in)
	}
	return all
}

// split cuts instructions into blocks, in the order of their addresses, and links those.
func split(code []instruction) []*block {
	starts := map[uint64]*block{code[0].addr: {}}
	for _, in := range code {
		if in.Flow == machine.FlowJump && in.Direct {
			starts[in.Target] = &block{}
		}
		if in.Flow == machine.FlowJump || in.ends {
			starts[in.addr+in.Size] = &block{}
		}
	}
	var blocks []*block
	first := 0
	for i, in := range code {
		if b := starts[in.addr]; b != nil {
			blocks = append(blocks, b)
			first = i
		}
		blocks[len(blocks)-1].code = code[first : i+1]
	}
	var switches []*block
	for _, b := range blocks {
		last := b.last()
		jumps := last.Flow == machine.FlowJump
		if jumps && last.Direct {
			link(b, starts[last.Target])
		} else if jumps {
			switches = append(switches, b)
		}
		if !last.ends && (!jumps || last.Conditional) {
			link(b, starts[last.addr+last.Size])
		}
	}
	linkSwitches(switches, blocks[1:])
	return blocks
}

func (b *block) last() *instruction { return &b.code[len(b.code)-1] }

// link ignores a target that is not the start of an instruction.
func link(from, to *block) {
	if to != nil && len(to.code) > 0 {
		from.next = append(from.next, to)
		to.from = append(to.from, from)
	}
}

// linkSwitches takes each block that nothing else leads to for a case of every jump table.
func linkSwitches(switches, blocks []*block) {
	const maxSwitches = 16
	for _, b := range blocks {
		if len(b.from) > 0 {
			continue
		}
		for _, s := range switches[:min(len(switches), maxSwitches)] {
			link(s, b)
		}
	}
}

// ordered returns the blocks that can be reached, each before those that it
// leads to, apart from the ways back to the start of a loop.
func ordered(entry *block) []*block {
	var order []*block
	seen := map[*block]bool{}
	var visit func(*block)
	visit = func(b *block) {
		seen[b] = true
		for _, next := range b.next {
			if !seen[next] {
				visit(next)
			}
		}
		order = append(order, b)
	}
	visit(entry)
	slices.Reverse(order)
	for i, b := range order {
		b.order = i + 1
	}
	return order
}

// unlockedFrom returns the locks that a block unlocks, or any that it leads to.
func unlockedFrom(start *block) []lock {
	var all []lock
	seen := map[*block]bool{start: true}
	for open := []*block{start}; len(open) > 0; open = open[1:] {
		all = append(all, open[0].unlocked...)
		for _, next := range open[0].next {
			if !seen[next] {
				seen[next] = true
				open = append(open, next)
			}
		}
	}
	return all
}

// findSlowPath gives a block with the slow call of an inlined method to the
// branch that skips it. The branch's other way is the fast path, which does the
// same with an atomic instruction.
func findSlowPath(b *block) {
	const longest = 4
	if !slices.ContainsFunc(b.code, func(in instruction) bool { return in.callee.slow }) {
		return
	}
	path := []*block{b}
	for len(path) <= longest {
		from := slices.DeleteFunc(slices.Clone(path[0].from), func(b *block) bool { return b.order == 0 })
		if len(from) != 1 {
			return
		}
		if len(from[0].next) == 2 {
			from[0].slowPath = path
			return
		}
		path = slices.Insert(path, 0, from[0])
	}
}
