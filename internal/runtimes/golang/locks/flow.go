package locks

import (
	"slices"

	"gostack/internal/arch"
	"gostack/internal/format/machine"
	"gostack/internal/format/pclntab"
)

// A function is the analysed code of a Go function.
type function struct {
	pclntab.Func
	analyzer *Analyzer
	// start is its address in the process.
	start  uint64
	blocks []*block
	// entrySP is the origin of all addresses in its frame.
	entrySP origin
	// largestArguments stands in for the arguments of a call through a pointer.
	largestArguments int64

	// loads has the address of each loaded value, and loadIndexes finds one in it.
	loads       []value
	loadIndexes map[value]int
	merges      map[merge]int

	// unlocked are the locks that its own code unlocks. They are also in frees if it locks none.
	unlocked, frees []lock
}

// A merge is a pair of values that meet at a block.
type merge struct {
	block    int
	one, two origin
	distance int64
}

// varying has what a loop does not leave as it found it.
type varying struct {
	registers arch.RegSet
	slots     map[int64]bool
	locks     map[lock]bool
}

// analyse returns a function with a state for each block, or nil if its code is beyond us.
func (a *Analyzer) analyse(fn pclntab.Func) *function {
	f, known := a.functions[fn.Start]
	if !known {
		f = a.newFunction(fn)
		if f != nil && !f.flow() {
			f = nil
		}
		a.functions[fn.Start] = f
	}
	return f
}

func (a *Analyzer) newFunction(fn pclntab.Func) *function {
	const maxBlocks = 4096
	code := a.decode(fn)
	if len(code) == 0 {
		return nil
	}
	f := &function{
		Func: fn, analyzer: a, start: fn.Start + a.bias, entrySP: named(entryRegister, int64(a.reader.Arch.SP), 0).origin,
		loadIndexes: map[value]int{}, merges: map[merge]int{},
	}
	for i := range code {
		f.largestArguments = max(f.largestArguments, code[i].callee.argumentsSize)
	}
	blocks := split(code)
	if len(blocks) > maxBlocks {
		return nil
	}
	f.blocks = ordered(blocks[0])
	for _, b := range f.blocks {
		findSlowPath(b)
	}
	return f
}

// flow works out each block's states. A round assumes that loops change only
// what earlier rounds have seen them change, and the last round proves that.
func (f *function) flow() (settled bool) {
	const maxRounds = 16
	for round := 0; round < maxRounds && !settled; round++ {
		f.unlocked = nil
		for _, b := range f.blocks {
			b.in = f.enter(b)
			b.out = b.in.clone()
			b.unlocked = nil
			for i := range b.code {
				if in := &b.code[i]; in.callee.effect == unlocks {
					b.unlocked = append(b.unlocked, f.lockOf(b.out, in))
				}
				f.execute(b.out, &b.code[i])
			}
			f.unlocked = append(f.unlocked, b.unlocked...)
		}
		settled = !f.widenLoops()
	}
	if f.analyzer.survey(f.Func).onlyUnlocks() {
		f.frees = f.unlocked
	}
	return settled
}

func (f *function) entryState() *state {
	const maxArguments = 64
	s := &state{slots: map[int64]value{}}
	for reg := range s.registers {
		s.registers[reg] = named(entryRegister, int64(reg), 0)
	}
	// Arguments start above the return address, or above the place for one.
	word := f.analyzer.abi.word
	for slot := word; slot <= min(f.ArgsSize(), maxArguments*word); slot += word {
		s.slots[slot] = named(entrySlot, slot, 0)
	}
	return s
}

// enter returns what holds on every way into a block.
func (f *function) enter(b *block) *state {
	var s *state
	if b.order == 1 {
		s = f.entryState()
	}
	for _, from := range b.from {
		switch {
		case from.order == 0 || from.order >= b.order:
		case s == nil:
			s = f.along(from, b).clone()
		default:
			f.join(b, s, f.along(from, b))
		}
	}
	for reg := range machine.Scratch + 1 {
		if b.varying.registers.Has(reg) {
			s.registers[reg] = named(loopRegister, int64(b.order), int64(reg))
		}
	}
	for slot := range b.varying.slots {
		s.slots[slot] = named(loopSlot, int64(b.order), slot)
	}
	s.held = slices.DeleteFunc(s.held, func(h hold) bool { return b.varying.locks[h.lock] })
	return s
}

// along returns the state on the way from one block to another, which must not be changed.
func (f *function) along(from, to *block) *state {
	if from.slowPath == nil || from.slowPath[0] == to {
		return from.out
	}
	// Only the slow path shows which lock the fast one is for.
	slow := from.out.clone()
	for _, b := range from.slowPath {
		for i := range b.code {
			in := &b.code[i]
			if in.callee.slow {
				fast := from.out.clone()
				fast.operate(in.callee.effect, f.lockOf(slow, in))
				return fast
			}
			f.execute(slow, in)
		}
	}
	return from.out
}

// join keeps in a state only what also holds in another.
func (f *function) join(b *block, s, other *state) {
	for reg := range s.registers {
		s.registers[reg] = f.either(b, s.registers[reg], other.registers[reg])
	}
	for slot, v := range s.slots {
		if otherValue, known := other.slots[slot]; known {
			s.slots[slot] = f.either(b, v, otherValue)
		} else {
			delete(s.slots, slot)
		}
	}
	var both []hold
	for _, h := range s.held {
		if i := other.indexOf(h.lock); i >= 0 {
			h.shared = h.shared || other.held[i].shared
			h.calledOut = h.calledOut || other.held[i].calledOut
			h.calledReleaser = h.calledReleaser || other.held[i].calledReleaser
			both = append(both, h)
		}
	}
	s.held = both
	for _, r := range other.released {
		s.addRelease(r)
	}
}

// either names a choice between two values. Places that agree on each path get the same name.
func (f *function) either(b *block, one, two value) value {
	if one == two {
		return one
	}
	key := merge{block: b.order, one: one.origin, two: two.origin, distance: one.offset - two.offset}
	index, known := f.merges[key]
	if !known {
		index = len(f.merges)
		f.merges[key] = index
	}
	return named(merged, int64(index), 0).plus(one.offset)
}

// widenLoops notes what each loop has changed, and reports whether any of that is new.
func (f *function) widenLoops() (widened bool) {
	for _, head := range f.blocks {
		for _, from := range head.from {
			if from.order >= head.order && head.varying.widen(head.in, f.along(from, head)) {
				widened = true
			}
		}
	}
	return widened
}

func (v *varying) widen(before, after *state) (widened bool) {
	if v.slots == nil {
		v.slots = map[int64]bool{}
		v.locks = map[lock]bool{}
	}
	registers := v.registers
	size := len(v.slots) + len(v.locks)
	for reg := range before.registers {
		if before.registers[reg] != after.registers[reg] {
			v.registers |= 1 << reg
		}
	}
	for slot, was := range before.slots {
		if after.slots[slot] != was {
			v.slots[slot] = true
		}
	}
	for _, h := range before.held {
		if after.indexOf(h.lock) < 0 {
			v.locks[h.lock] = true
		}
	}
	return v.registers != registers || len(v.slots)+len(v.locks) != size
}

// A position is where a frame stands: before an instruction, or inside the call that ends at pc.
type position struct {
	pc    uint64
	exact bool
}

// facts are what holds at a position, in any call of its function.
type facts struct {
	function *function
	slots    map[int64]value
	held     []hold
	released []release
	// toUnlock are the locks that the function may yet unlock, apart from deferred calls.
	toUnlock []lock
	// locking is set inside a call of Lock, for the wanted lock.
	locking bool
	wanted  value
	// indirect is set inside a call through a pointer.
	indirect bool
}

// factsAt returns nil for a position that the analysis did not reach.
func (a *Analyzer) factsAt(fn pclntab.Func, at position) *facts {
	known, asked := a.positions[at]
	if !asked {
		if f := a.analyse(fn); f != nil {
			known = f.factsAt(at)
		}
		a.positions[at] = known
	}
	return known
}

func (f *function) factsAt(at position) *facts {
	isThere := func(in instruction) bool {
		if at.exact {
			return in.addr == at.pc
		}
		return in.addr+in.Size == at.pc && in.Flow == machine.FlowCall
	}
	for _, b := range f.blocks {
		index := slices.IndexFunc(b.code, isThere)
		if index < 0 {
			continue
		}
		s := b.in.clone()
		for i := range index {
			f.execute(s, &b.code[i])
		}
		known := &facts{function: f, toUnlock: unlockedFrom(b)}
		if in := &b.code[index]; !at.exact {
			known.indirect = !in.Direct
			known.locking = in.callee.effect == locks
			known.wanted = f.lockOf(s, in).value
			if in.callee.effect == unlocks {
				s.operate(unlocks, f.lockOf(s, in))
			}
			f.call(s, in)
		}
		known.slots = s.slots
		known.held = s.held
		known.released = s.released
		return known
	}
	return nil
}
