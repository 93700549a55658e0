package machine

import (
	"slices"

	"gostack/internal/arch"
)

// A value is what a register holds, in terms of what registers held where the
// analysis began: origin plus offset, or the word in memory at that address.
type value struct {
	origin origin
	loaded bool
	offset int64
}

// An origin is what a value is measured from. One below arch.NumRegs stands for
// the value that the register of that number had where the analysis began.
type origin uint32

const (
	constant origin = 64 + iota
	unknown
	// realigned is the first of the origins that realignedAt gives.
	realigned
)

var unknownValue = value{origin: unknown}

// realignedAt stands for whatever sp became at an instruction that cannot be
// followed. Unlike unknownValue, it keeps later pushes at known distances from each other.
func realignedAt(addr uint64) value { return value{origin: realigned + origin(addr&0xffffff)} }

func initial(reg arch.Reg) value { return value{origin: origin(reg)} }

// register returns the register that v is an offset from, if it is one.
func (v value) register() (arch.Reg, bool) {
	return arch.Reg(v.origin), v.origin < arch.NumRegs && !v.loaded
}

func (v value) plus(offset int64) value {
	if v.loaded && offset != 0 || v.origin == unknown {
		return unknownValue
	}
	v.offset += offset
	return v
}

// minus returns the distance between two addresses, if it is known.
func (v value) minus(other value) (int64, bool) {
	return v.offset - other.offset, v.origin == other.origin && v.origin != unknown && !v.loaded && !other.loaded
}

type store struct{ at, value value }

// maxStores bounds the stack slots that one path remembers.
const maxStores = 96

// A state is what is known at one instruction, along one path to it.
type state struct {
	addr   uint64
	regs   [arch.NumRegs + 1]value
	stores []store
	calls  int
	// block counts down the instructions that a Thumb IT makes conditional.
	block uint8
	// doubtful is set after a conditional change of sp was passed over.
	doubtful bool
}

func newState(a *arch.Arch, addr uint64) state {
	s := state{addr: addr}
	for reg := range s.regs {
		s.regs[reg] = initial(arch.Reg(reg))
	}
	s.regs[scratch], s.regs[a.PC] = unknownValue, unknownValue
	return s
}

func (s *state) get(reg arch.Reg) value {
	if reg > scratch {
		return unknownValue
	}
	return s.regs[reg]
}

func (s *state) address(m move) value {
	if m.base == arch.NoReg {
		return value{origin: constant, offset: m.offset}
	}
	return s.get(m.base).plus(m.offset)
}

func (s *state) execute(a *arch.Arch, in *instruction) {
	for _, m := range in.moves {
		switch m.kind {
		case moveSet:
			s.regs[m.reg] = s.address(m)
		case moveLoad:
			s.regs[m.reg] = s.load(s.address(m))
		case moveStore:
			if m.base == a.SP || m.base == a.FP {
				s.store(s.address(m), s.get(m.reg))
			}
		case moveAdd:
			if amount := s.get(m.base); amount.origin == constant && !amount.loaded {
				s.regs[m.reg] = s.regs[m.reg].plus(amount.offset * m.offset)
			} else {
				s.regs[m.reg] = unknownValue
			}
		}
	}
	s.forget(in.clobbers)
	if sp := &s.regs[a.SP]; sp.origin == unknown || sp.loaded {
		*sp = realignedAt(s.addr)
	}
}

func (s *state) forget(set arch.RegSet) {
	for reg := range s.regs {
		if set.Has(arch.Reg(reg)) {
			s.regs[reg] = unknownValue
		}
	}
}

func (s *state) load(at value) value {
	if at.origin == unknown || at.loaded {
		return unknownValue
	}
	for _, st := range s.stores {
		if st.at == at {
			return st.value
		}
	}
	at.loaded = true
	return at
}

// store remembers a value in memory. It copies the list first, since other paths share it.
func (s *state) store(at, v value) {
	if at.origin == unknown || at.loaded {
		return
	}
	i := slices.IndexFunc(s.stores, func(st store) bool { return st.at == at })
	switch {
	case i >= 0 && s.stores[i].value != v:
		s.stores = slices.Clone(s.stores)
		s.stores[i].value = v
	case i < 0 && len(s.stores) < maxStores:
		s.stores = append(slices.Clip(s.stores), store{at, v})
	}
}
