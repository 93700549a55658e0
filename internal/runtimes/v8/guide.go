package v8

import (
	"strings"

	"gostack/internal/arch"
	"gostack/walk"
)

// guide implements walk.Guide for x86-64. V8's code keeps the chain of frame
// records wherever it makes a call, so only the innermost frame needs thought.
func (e *engine) guide(regs *arch.Regs, exact bool, mem walk.Memory) walk.Crossing {
	a := arch.AMD64
	pc := regs.Value(a.PC)
	sp, haveSP := regs.Get(a.SP)
	fp, haveFP := regs.Get(a.FP)
	kind := e.kindOf(lookup(pc, exact))
	if kind == foreignCode || !haveSP || !haveFP {
		return walk.NotMine
	}
	if exact {
		if slot, frameless := e.returnSlot(pc, kind); frameless && e.returnBy(regs, mem, sp+slot, fp) {
			return walk.CallerFrame
		}
	}
	previous, _ := mem.Word(fp)
	if fp >= sp && e.returnBy(regs, mem, fp+word, previous) {
		return walk.CallerFrame
	}
	// The deoptimiser has taken its frame apart, and a search of the stack would
	// take long and find nothing. Other code may lack a table too, such as OpenSSL's assembly.
	if name, _, _ := e.process.Space().Function(lookup(pc, exact)); strings.HasPrefix(name, "Builtins_") {
		return walk.Lost
	}
	return walk.NotMine
}

// lookup returns an address inside the instruction that a frame is at.
func lookup(pc uint64, exact bool) uint64 {
	if exact {
		return pc
	}
	return pc - 1
}

// returnBy makes regs those of the caller, if a stack slot has a return address.
func (e *engine) returnBy(regs *arch.Regs, mem walk.Memory, slot, fp uint64) bool {
	pc, _ := mem.Word(slot)
	if !e.process.Space().Executable(pc) {
		return false
	}
	*regs = arch.Regs{}
	regs.Set(arch.AMD64.PC, pc)
	regs.Set(arch.AMD64.SP, slot+word)
	regs.Set(arch.AMD64.FP, fp)
	return true
}
