package goroutine

import (
	"gostack/internal/arch"
	"gostack/internal/cfi"
	"gostack/internal/format/decode"
	"gostack/internal/format/pclntab"
	"gostack/walk"
)

// A keptSP is the part of a function that has its sp in a register which C
// preserves, while sp itself is aligned or on another stack. The runtime makes
// its quick calls to C like that: to the race detector, the sanitizers and
// libFuzzer, to libc's mmap and sigaction, and to a foreign signal handler.
// Such a call leaves no trace in the goroutine or in the thread.
type keptSP struct {
	register arch.Reg
	// save and restore are the addresses of the instructions that copy sp to
	// the register and back.
	save, restore uint64
}

// findKeptSP reads a function's code, so that it needs no list of such
// functions, nor of the register that each release uses.
func (p *Program) findKeptSP(fn pclntab.Func) (kept keptSP, found bool) {
	// These functions are a few dozen instructions of assembly.
	const maxSize = 1024
	code := decode.Clip(p.File.At(fn.Start), 0, min(fn.End-fn.Start, maxSize))
	step := 1
	if p.Arch.LR != arch.NoReg {
		step = 4
	}
	saved := false
	for at := 0; at < len(code); at += step {
		from, to, isMove := decodeMove(p.Arch, code[at:])
		switch {
		case !isMove:
		case from == p.Arch.SP && p.Arch.Preserved.Has(to):
			kept = keptSP{register: to, save: fn.Start + uint64(at)}
			saved = true
		case to == p.Arch.SP && saved:
			// On arm64 the switch to the other stack is such a move too. On 386
			// sp may come back through a second register, in the last such move.
			kept.restore = fn.Start + uint64(at)
			if from == kept.register {
				return kept, true
			}
		}
	}
	return kept, kept.restore > kept.save
}

// amd64Registers gives the DWARF number for each number in an instruction.
var amd64Registers = [16]arch.Reg{0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15}

// decodeMove decodes a copy between registers, as Go's assembler encodes one
// that involves sp.
func decodeMove(a *arch.Arch, code []byte) (from, to arch.Reg, ok bool) {
	in := decode.Uint(code, 0, 4)
	switch a {
	case arch.AMD64:
		// The prefix has the fourth bit of each register's number.
		from = amd64Registers[in>>19&7|in<<1&8]
		to = amd64Registers[in>>16&7|in<<3&8]
		return from, to, in&0xc0fffa == 0xc08948
	case arch.I386:
		return arch.Reg(in >> 11 & 7), arch.Reg(in >> 8 & 7), in&0xc0ff == 0xc089
	case arch.ARM64:
		// It is an addition of 0.
		return arch.Reg(in >> 5 & 31), arch.Reg(in & 31), in&0xfffffc00 == 0x91000000
	default:
		return arch.Reg(in & 15), arch.Reg(in >> 12 & 15), in&0xffff0ff0 == 0xe1a00000
	}
}

// leaveKeptSP unwinds a function that keeps its sp in a register.
func (r *Runtime) leaveKeptSP(fn pclntab.Func, kept keptSP, regs *arch.Regs) walk.Crossing {
	a := r.Arch
	pc := regs.Value(a.PC) - r.Bias
	if pc <= kept.save {
		return walk.SameFrame
	}
	holder := kept.register
	if pc > kept.restore {
		holder = a.SP
	}
	sp, known := regs.Get(holder)
	atSave := fn.Row(kept.save)
	atPC := fn.Row(min(pc, kept.restore))
	if !known || atSave == nil || atPC == nil {
		return walk.Lost
	}
	if a == arch.ARM64 && atSave.Return.Kind == cfi.InRegister {
		return leaveFrameless(a, sp, pc > kept.save+4, regs)
	}
	// The frame sizes count what the function subtracts from sp after the save,
	// and do not notice that the restore undoes it.
	subtracted := uint64(atPC.CFA.Offset - atSave.CFA.Offset)
	regs.Set(a.SP, sp-subtracted)
	return walk.SameFrame
}

// leaveFrameless unwinds arm64's racecall, which has no frame for its return
// address. The instruction after the save copies that address to x20.
func leaveFrameless(a *arch.Arch, sp uint64, copied bool, regs *arch.Regs) walk.Crossing {
	holder := a.LR
	if copied {
		holder = 20
	}
	pc, known := regs.Get(holder)
	if !known {
		return walk.Lost
	}
	*regs = arch.Regs{}
	regs.Set(a.SP, sp)
	regs.Set(a.PC, pc)
	return walk.CallerFrame
}
