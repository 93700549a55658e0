package machine

import (
	"gostack/internal/arch"
	"gostack/internal/cfi"
	"gostack/stack"
)

// A Place is where a frame stands in its code.
type Place struct {
	PC uint64
	// Exact is set when PC is the next instruction, and not a return address.
	Exact bool
	// Start and End bound the function, if End is not 0. Start has no Thumb bit.
	Start, End uint64
}

// A Frame is what a function's code says about its frame at one place.
type Frame struct {
	// Rows are the ways to unwind it, the more robust first.
	Rows []*cfi.Row
	// HasRecord is set if the frame pointer points at the saved frame pointer
	// and return address, and is not just any pointer into the frame.
	HasRecord bool
	// Pointers are the preserved registers that point into the frame.
	Pointers []Pointer
	// Disputed is set if some path through the function gave the frame another
	// size, or was not followed. Whatever is measured from sp may then be wrong.
	Disputed bool
	// LeftStack is set if the function has taken sp from another register, and
	// so runs on a stack that its caller is not on.
	LeftStack bool
}

// A Pointer says that a register equals sp plus an offset.
type Pointer struct {
	Reg    arch.Reg
	Offset int64
}

// matches reports whether the instruction about to run is the place, or the
// call that it returns from.
func (p Place) matches(s *state, in *instruction) bool {
	if p.Exact {
		return s.addr == p.PC
	}
	return in.flow == flowCall && s.addr+in.size == p.PC
}

// FromEntry follows a function from its first instruction to a place.
func (r Reader) FromEntry(p Place) Frame {
	var found *state
	e := explorer{Reader: r, start: p.Start, end: p.End}
	e.visit = func(s *state, in *instruction) bool {
		// The place is visited again only if sp depends on the path, so the last visit counts.
		if p.matches(s, in) {
			at := *s
			found = &at
		}
		if in.flow == flowJump && in.via == arch.NoReg && !e.inside(in.target) {
			in.flow = flowTrap // a tail call
		}
		return true
	}
	e.run(p.Start | (p.PC - r.Arch.CodeAddress(p.PC)))
	if found == nil {
		return Frame{}
	}
	sp := found.regs[r.Arch.SP]
	source, fromRegister := sp.register()
	frame := Frame{Disputed: e.disputed || e.steps > maxSteps, LeftStack: fromRegister && source != r.Arch.SP}
	for _, reg := range []arch.Reg{r.framePointer(p.PC), r.Arch.SP} {
		if row := r.rowAtEntry(found, reg, p.Exact); row != nil {
			frame.Rows = append(frame.Rows, row)
		}
	}
	frame.HasRecord = r.hasRecord(found, r.framePointer(p.PC))
	for reg := range arch.Reg(arch.NumRegs) {
		if offset, ok := found.regs[reg].minus(sp); ok && r.Arch.Preserved.Has(reg) {
			frame.Pointers = append(frame.Pointers, Pointer{reg, offset})
		}
	}
	return frame
}

// hasRecord reports whether the frame pointer points at the caller's frame
// pointer and the return address. gcc's ARM code points one word higher.
func (r Reader) hasRecord(s *state, fp arch.Reg) bool {
	a, word := r.Arch, int64(r.Arch.Word)
	ret := initial(a.LR)
	if a.LR == arch.NoReg {
		ret = value{origin: origin(a.SP), loaded: true}
	}
	holds := func(record value) bool { return s.load(record) == initial(fp) && s.load(record.plus(word)) == ret }
	return holds(s.regs[fp]) || a.Thumb && holds(s.regs[fp].plus(-word))
}

// BeforeRecord reports whether the code at pc goes straight on to make a frame
// record, as a JIT's does after the checks with which its functions begin. The
// return address is then still where the call put it.
func (r Reader) BeforeRecord(pc uint64) bool {
	const longestPrologue = 24
	s := newState(r.Arch, pc)
	for range longestPrologue {
		in := r.decode(s.addr)
		if in.size == 0 || in.flow != flowNext && (in.flow != flowJump || !in.conditional) {
			return false
		}
		s.execute(r.Arch, &in)
		if r.hasRecord(&s, r.framePointer(pc)) {
			return true
		}
		s.addr += in.size
	}
	return false
}

func (r Reader) framePointer(pc uint64) arch.Reg {
	if pc != r.Arch.CodeAddress(pc) {
		return arch.ThumbFP
	}
	return r.Arch.FP
}

// rowAtEntry gives the rules for a state that began at the function's entry,
// finding the frame through the register base.
func (r Reader) rowAtEntry(s *state, base arch.Reg, exact bool) *cfi.Row {
	a := r.Arch
	cfa := initial(a.SP)
	if a.LR == arch.NoReg {
		cfa.offset = int64(a.Word)
	}
	offset, ok := cfa.minus(s.regs[base])
	if !ok || offset < 0 {
		return nil
	}
	locate := func(reg arch.Reg) cfi.Rule {
		for _, st := range s.stores {
			slot, inFrame := st.at.minus(cfa)
			height, compared := st.at.minus(s.regs[a.SP])
			if st.value == initial(reg) && inFrame && (!compared || height >= 0) {
				return cfi.Slot(slot)
			}
		}
		if s.regs[reg] == initial(reg) {
			return cfi.Register(reg, 0)
		}
		return cfi.Rule{Kind: cfi.Undefined}
	}
	row := &cfi.Row{CFA: cfi.Register(base, offset), Return: cfi.Slot(-int64(a.Word)), From: stack.ByCode}
	if a.LR != arch.NoReg {
		row.Return = locate(a.LR)
		if row.Return.Kind == cfi.Undefined || row.Return.Kind == cfi.InRegister && !exact {
			return nil
		}
	}
	r.addSaved(row, locate)
	return row
}

func (r Reader) addSaved(row *cfi.Row, locate func(arch.Reg) cfi.Rule) {
	for reg := range arch.Reg(arch.NumRegs) {
		if r.Arch.Preserved.Has(reg) {
			row.Saved = append(row.Saved, cfi.Saved{Reg: reg, Rule: locate(reg)})
		}
	}
}

// ToReturn follows the code from a place to a return, which needs no symbol.
// It gives nil if no path gets there.
func (r Reader) ToReturn(p Place) *cfi.Row {
	a := r.Arch
	var row *cfi.Row
	e := explorer{Reader: r, start: p.Start, end: p.End}
	if !p.Exact && p.End != 0 && !e.inside(p.PC) {
		return nil
	}
	e.returned = func(s *state, to value) bool {
		cfa := s.regs[a.SP]
		base, ok := cfa.register()
		locate := func(v value) cfi.Rule {
			if reg, plain := v.register(); plain {
				return cfi.Register(reg, v.offset)
			}
			if v.loaded && v.origin == cfa.origin {
				return cfi.Slot(v.offset - cfa.offset)
			}
			return cfi.Rule{Kind: cfi.Undefined}
		}
		// A function that makes calls has a frame. Finding none means that the
		// path ran past a call that never returns, into the next function.
		frameless := base == a.SP && cfa.offset <= int64(a.Word) && a.LR == arch.NoReg
		if !ok || locate(to).Kind == cfi.Undefined || frameless && (s.calls > 0 || !p.Exact) {
			return true
		}
		row = &cfi.Row{CFA: cfi.Register(base, cfa.offset), Return: locate(to), From: stack.ByCode}
		r.addSaved(row, func(reg arch.Reg) cfi.Rule { return locate(s.regs[reg]) })
		return false
	}
	e.run(p.PC)
	return row
}
