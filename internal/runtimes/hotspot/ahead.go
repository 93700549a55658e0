package hotspot

import (
	"cmp"

	"gostack/internal/arch"
	"gostack/internal/format/machine"
	"gostack/internal/source"
)

// The VM has no tables for a thread that is in the middle of building a frame or
// of taking it down. This file runs its next instructions on paper, until the
// frame is whole or gone.

const (
	// shortRun is more instructions than a prologue or an epilogue has.
	shortRun = 32
	// longRun also gets past the saving and restoring of all registers.
	longRun = 256
)

// An ending says why a run ended.
type ending uint8

const (
	// stopped is at a call, an instruction that is not known, or the bound.
	stopped ending = iota
	// jumped is out of the code, or to an address in a register.
	jumped
	returned
)

type value struct {
	bits  uint64
	known bool
}

// A run is a thread's registers and stack after some instructions. It implements words.
type run struct {
	arch   *arch.Arch
	regs   [machine.Scratch + 1]value
	stack  words
	stores map[uint64]value
	ending ending
	// target is where it returned or jumped to, if that was in a register. direct is set if not.
	target uint64
	direct bool
	// floor is the last sp that was known.
	floor uint64
	// extended is set once it has been given more steps.
	extended bool
}

// standing returns the run of no instructions.
func (u *unwinder) standing(regs *arch.Regs) *run {
	r := &run{arch: u.arch, stack: u.stack}
	for reg := range arch.Reg(arch.NumRegs) {
		r.regs[reg].bits, r.regs[reg].known = regs.Get(reg)
	}
	return r
}

// runAhead runs one path through some code. It takes no conditional branch, since all paths agree about the frame.
func (u *unwinder) runAhead(regs *arch.Regs, code source.Span, steps int) *run {
	r := u.standing(regs)
	r.stores = map[uint64]value{}
	pc := regs.Value(u.arch.PC)
	for ; steps > 0 && code.Holds(pc); steps-- {
		in := u.decode(pc)
		if in.Size == 0 || in.Flow == machine.FlowTrap || in.Flow == machine.FlowCall && !u.callsLeaf(pc+in.Size) {
			break
		}
		sp := r.regs[u.arch.SP]
		r.execute(&in)
		if u.alignsSP(pc) {
			r.regs[u.arch.SP] = value{sp.bits &^ 15, sp.known}
		}
		// An epilogue is never left half done.
		if steps == 1 && r.value(u.arch.SP) > regs.Value(u.arch.SP) && !r.extended {
			r.extended = true
			steps += shortRun
		}
		switch {
		case in.Flow == machine.FlowNext || in.Flow == machine.FlowCall || in.Conditional:
			pc += in.Size
		case in.Direct && code.Holds(in.Target):
			pc = in.Target
		default:
			r.leave(&in)
			return r
		}
	}
	return r
}

// callsLeaf reports whether the call before an address is one that compiled code
// makes without a description. Registers may have been pushed around it.
func (u *unwinder) callsLeaf(ret uint64) bool {
	s := u.siteAt(ret)
	return s != nil && s.kind == compiledCode && !s.described && ret < u.code.stubs.in(s.header, s.Start)
}

func (r *run) leave(in *machine.Instruction) {
	r.ending = jumped
	if in.Flow == machine.FlowReturn {
		r.ending = returned
	}
	r.direct = in.Direct
	if !in.Direct {
		r.target = r.value(in.Via)
	}
}

func (r *run) get(reg arch.Reg) value {
	if reg > machine.Scratch {
		return value{}
	}
	return r.regs[reg]
}

// value returns a register, or 0 if it is not known.
func (r *run) value(reg arch.Reg) uint64 {
	if v := r.get(reg); v.known {
		return v.bits
	}
	return 0
}

func (r *run) execute(in *machine.Instruction) {
	if in.Flow == machine.FlowCall {
		in.Clobbers = ^(r.arch.Preserved | arch.SetOf(r.arch.SP))
	}
	for _, move := range in.Moves {
		base := r.get(move.Base)
		addr := value{base.bits + uint64(move.Offset), base.known || move.Base == arch.NoReg}
		// Any other register may point anywhere, and asking for that would have the thread captured again.
		onStack := addr.known && (move.Base == r.arch.SP || move.Base == r.arch.FP) && addr.bits-r.value(r.arch.SP)+maxFrameSize < 2*maxFrameSize
		switch move.Kind {
		case machine.MoveSet:
			r.regs[move.Reg] = addr
		case machine.MoveLoad:
			r.regs[move.Reg] = value{}
			if onStack {
				r.regs[move.Reg].bits, r.regs[move.Reg].known = r.Word(addr.bits)
			}
		case machine.MoveStore:
			if onStack {
				r.stores[addr.bits] = r.get(move.Reg)
			}
		case machine.MoveAdd:
			sum := &r.regs[move.Reg]
			*sum = value{sum.bits + base.bits*uint64(move.Offset), sum.known && base.known}
		}
	}
	for reg := range r.regs {
		if in.Clobbers.Has(arch.Reg(reg)) {
			r.regs[reg] = value{}
		}
	}
	r.floor = cmp.Or(r.value(r.arch.SP), r.floor)
}

// Word implements words.
func (r *run) Word(addr uint64) (uint64, bool) {
	stored, found := r.stores[addr]
	if !found {
		return r.stack.Word(addr)
	}
	if !stored.known {
		return 0, false
	}
	return stored.bits, true
}

// wrote reports whether the run stored to any of some addresses.
func (r *run) wrote(from, to uint64) bool {
	for addr := range r.stores {
		if addr >= from && addr < to {
			return true
		}
	}
	return false
}

// position returns sp and fp at the end of the run.
func (r *run) position() position { return position{sp: r.value(r.arch.SP), fp: r.value(r.arch.FP)} }

// jumpedTo returns the caller, if the run's last jump was the way back to that.
func (u *unwinder) jumpedTo(r *run) position {
	caller := r.position()
	caller.pc = r.target
	// The interpreter finds its frame by fp, so any lower sp will do.
	if u.interpreter.Holds(caller.pc) {
		caller.sp = r.floor
	}
	return caller
}
