package locks

import (
	"maps"
	"slices"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
	"gostack/internal/format/machine"
	"gostack/internal/format/pclntab"
)

// A lock is a Mutex or an RWMutex, as one way of holding it.
type lock struct {
	value
	reads bool
}

// A hold is a lock that is held on every path.
type hold struct {
	lock
	// shared is set if the function has since let another goroutine go on.
	shared bool
	// calledOut is set if a call through a pointer has since returned, and
	// calledReleaser if one has that may unlock some lock through a helper.
	calledOut, calledReleaser bool
}

// A release is a lock whose latest call, on some path, was Unlock.
type release struct {
	lock
	// foreign is set if the function had not locked it under the same value.
	foreign bool
}

// A state is what is known at one instruction.
type state struct {
	registers [machine.Scratch + 1]value
	// slots are words of the stack, by their distance from the entry's sp.
	slots    map[int64]value
	held     []hold
	released []release
}

func (s *state) clone() *state {
	return &state{registers: s.registers, slots: maps.Clone(s.slots), held: slices.Clone(s.held), released: slices.Clone(s.released)}
}

func (s *state) indexOf(l lock) int {
	return slices.IndexFunc(s.held, func(h hold) bool { return h.lock == l })
}

func (s *state) addRelease(r release) {
	if !slices.Contains(s.released, r) {
		s.released = append(s.released, r)
	}
}

// operate applies a call of Lock or Unlock.
func (s *state) operate(e effect, l lock) {
	if e == locks {
		s.held = append(s.held, hold{lock: l})
		s.released = slices.DeleteFunc(s.released, func(r release) bool { return r.lock == l })
		return
	}
	i := s.indexOf(l)
	if i >= 0 {
		s.held = slices.Delete(s.held, i, i+1)
	}
	s.addRelease(release{lock: l, foreign: i < 0})
}

// execute applies an instruction to a state.
func (f *function) execute(s *state, in *instruction) {
	for _, m := range in.Moves {
		f.move(s, in, m)
	}
	for reg := range machine.Scratch + 1 {
		if in.Clobbers.Has(reg) {
			s.registers[reg] = f.resultOf(in, reg)
		}
	}
	if in.Flow != machine.FlowCall || in.callee.effect == keepsRegisters {
		return
	}
	if in.callee.effect == locks || in.callee.effect == unlocks {
		s.operate(in.callee.effect, f.lockOf(s, in))
	} else {
		f.noteUnseenUnlocks(s, in)
	}
	f.call(s, in)
}

// noteUnseenUnlocks notes the locks that a call which has returned may have released.
func (f *function) noteUnseenUnlocks(s *state, in *instruction) {
	callee, found := f.calleeOf(in)
	if found && f.analyzer.survey(callee).onlyUnlocks() {
		// The helper releases some lock for its caller.
		s.addRelease(release{foreign: true})
	}
	for i := range s.held {
		h := &s.held[i]
		h.calledOut = h.calledOut || !in.Direct
		h.calledReleaser = h.calledReleaser || found && f.analyzer.unlocksThroughHelper(callee)
	}
}

// calleeOf finds nothing for a call through a pointer, or into the runtime.
func (f *function) calleeOf(in *instruction) (pclntab.Func, bool) {
	callee, found := f.analyzer.find(in.Target)
	return callee, found && in.Direct
}

// sharesWork reports whether a call lets another goroutine go on, directly or one call down.
func (f *function) sharesWork(in *instruction) bool {
	callee, found := f.calleeOf(in)
	return in.callee.effect == sharesWork || found && f.analyzer.survey(callee).sharesWork
}

// call forgets what a callee may change: the registers, and its own
// arguments. It also notes a callee that may hand the locks on.
func (f *function) call(s *state, in *instruction) {
	for i := range s.held {
		s.held[i].shared = s.held[i].shared || f.sharesWork(in)
	}
	machine := f.analyzer.reader.Arch
	for reg := range arch.Reg(len(s.registers)) {
		if reg != machine.SP {
			s.registers[reg] = f.resultOf(in, reg)
		}
	}
	size := in.callee.argumentsSize
	if !in.Direct {
		size = f.largestArguments
	}
	end := s.registers[machine.SP].offset + f.analyzer.abi.argumentsAt + size
	maps.DeleteFunc(s.slots, func(slot int64, _ value) bool { return slot < end })
}

// lockOf returns the lock that a call is about to be given.
func (f *function) lockOf(s *state, in *instruction) lock {
	abi := &f.analyzer.abi
	var argument value
	if abi.argument != arch.NoReg {
		argument = s.registers[abi.argument]
	} else if sp := s.registers[f.analyzer.reader.Arch.SP]; in.ends {
		// A tail call passes on the function's own arguments.
		argument = s.slots[sp.offset+abi.word]
	} else {
		argument = s.slots[sp.offset+abi.argumentsAt]
	}
	return lock{value: argument.plus(-in.callee.argumentOffset), reads: in.callee.reads}
}

func (f *function) resultOf(in *instruction, reg arch.Reg) value {
	return named(result, int64(in.addr-f.start), int64(reg))
}

func (f *function) move(s *state, in *instruction, m machine.Move) {
	address := f.operand(s, in, m.Base).plus(m.Offset)
	onStack := address.origin == f.entrySP
	switch {
	case m.Kind == machine.MoveStore:
		if onStack && m.Reg <= machine.Scratch && !in.Conditional {
			s.slots[address.offset] = s.registers[m.Reg]
		} else if onStack {
			delete(s.slots, address.offset)
		}
	case m.Reg > machine.Scratch:
	case in.Conditional:
		s.registers[m.Reg] = f.resultOf(in, m.Reg)
	case m.Kind == machine.MoveSet:
		s.registers[m.Reg] = address
	case m.Kind == machine.MoveLoad && onStack:
		if _, known := s.slots[address.offset]; !known {
			s.slots[address.offset] = f.resultOf(in, m.Reg)
		}
		s.registers[m.Reg] = s.slots[address.offset]
	case m.Kind == machine.MoveLoad:
		s.registers[m.Reg] = f.load(address)
	case f.operand(s, in, m.Base).source == constant:
		s.registers[m.Reg].offset += f.operand(s, in, m.Base).offset * m.Offset
	default:
		s.registers[m.Reg] = f.resultOf(in, m.Reg)
	}
}

func (f *function) operand(s *state, in *instruction, reg arch.Reg) value {
	machine := f.analyzer.reader.Arch
	switch {
	case int(reg) >= len(s.registers):
		return named(constant, 0, 0)
	case machine == arch.ARM && reg == machine.PC:
		return named(constant, 0, 0).plus(int64(in.addr) + 8)
	}
	return s.registers[reg]
}

// load returns the word at an address outside the frame.
func (f *function) load(address value) value {
	// ARM code keeps its constants among its instructions.
	if at := uint64(address.offset) - f.start; address.source == constant && at < f.End-f.Start {
		word := int(f.analyzer.abi.word)
		return named(constant, 0, 0).plus(int64(decode.Uint(f.analyzer.reader.Program.Text(f.start+at, word), 0, word)))
	}
	index, known := f.loadIndexes[address]
	if !known {
		index = len(f.loads)
		f.loads = append(f.loads, address)
		f.loadIndexes[address] = index
	}
	return named(loaded, int64(index), 0)
}
