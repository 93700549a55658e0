package v8

import (
	"gostack/internal/arch"
	"gostack/internal/format/machine"
)

// Many builtins never make a frame, and no code has one at its very start and
// end. The stack cannot tell, since a frame has stale return addresses in it.
// So the code is read from the pc on, until an instruction tells.

// maxInstructions bounds that reading. Code that has not told by then has a frame.
const maxInstructions = 200

// A path is one way through the code.
type path struct {
	pc uint64
	// moved is how far sp has gone up along it.
	moved int64
}

// A finding is what an instruction tells.
type finding uint8

const (
	nothingYet finding = iota
	// deadEnd means that the path will tell nothing.
	deadEnd
	framed
	// frameless means that the return address was the path's moved above sp.
	frameless
)

func (e *engine) decode(pc uint64) machine.Instruction {
	const longestInstruction = 15
	space := e.process.Space()
	return machine.Reader{Arch: arch.AMD64, Program: space}.Decode(space.Text(pc, longestInstruction), pc)
}

// returnSlot reports whether the code at a pc has no frame, and if so how far above sp its return address is.
func (e *engine) returnSlot(pc uint64, kind codeKind) (slot uint64, found bool) {
	if kind == generatedCode && e.beforeSparkplugFrame(pc) {
		return 0, true
	}
	paths := []path{{pc: pc}}
	seen := make(map[uint64]bool, 16)
	for len(seen) < maxInstructions && len(paths) > 0 {
		p := &paths[len(paths)-1]
		if seen[p.pc] {
			paths = paths[:len(paths)-1]
			continue
		}
		seen[p.pc] = true
		in := e.decode(p.pc)
		switch p.judge(&in, kind) {
		case framed:
			return 0, false
		case frameless:
			return uint64(p.moved), p.moved >= 0
		case deadEnd:
			paths = paths[:len(paths)-1]
			continue
		case nothingYet:
		}
		next := path{pc: p.pc + in.Size, moved: p.moved}
		switch {
		case in.Flow != machine.FlowJump:
			*p = next
		case in.Conditional:
			p.pc = in.Target
			paths = append(paths, next)
		default:
			p.pc = in.Target
		}
	}
	return 0, false
}

// judge follows one instruction's effect on sp.
func (p *path) judge(in *machine.Instruction, kind codeKind) finding {
	a := arch.AMD64
	indirectJump := in.Flow == machine.FlowJump && !in.Direct
	switch {
	// A builtin jumps to the next one in that way. In generated code it is a switch.
	case in.Flow == machine.FlowReturn, indirectJump && kind == builtinCode:
		return frameless
	// To push or drop arguments, code pops its return address and then moves sp freely.
	case in.Clobbers.Has(a.SP) && p.moved == word:
		p.moved = 0
		return frameless
	case in.Size == 0, in.Flow == machine.FlowCall, in.Flow == machine.FlowTrap, indirectJump, in.Clobbers.Has(a.SP):
		return deadEnd
	}
	for _, m := range in.Moves {
		switch {
		case m.Kind == machine.MoveStore && m.Reg == a.FP && m.Base == a.SP:
			return frameless
		case m.Kind == machine.MoveSet && m.Reg == a.FP && m.Base == a.SP:
			p.moved += word
			return frameless
		case m.Kind == machine.MoveSet && m.Reg == a.SP && m.Base == a.SP:
			p.moved += m.Offset
		case m.Kind == machine.MoveLoad && m.Reg == a.FP, m.Reg == a.SP && m.Base == a.FP:
			return framed
		// This goes only for generated code, since the interpreter's handlers use the frame of their caller.
		case m.Base == a.FP && kind == generatedCode:
			return framed
		}
	}
	return nothingYet
}

// beforeSparkplugFrame reports whether a pc is at the start of Sparkplug's
// code, whose first call is of the builtin that makes its frame.
func (e *engine) beforeSparkplugFrame(pc uint64) bool {
	const longestPrologue = 32
	// WebAssembly has no Code, so a full search would read megabytes of it for each sample.
	c, found := e.codeWithin(pc, longestPrologue)
	if !found || !e.isSparkplug(c) || pc-c.start > longestPrologue {
		return false
	}
	for at := c.start; at < pc; {
		in := e.decode(at)
		if in.Size == 0 || in.Flow == machine.FlowCall {
			return false
		}
		at += in.Size
	}
	return true
}
