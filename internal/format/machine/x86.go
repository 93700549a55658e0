package machine

import (
	"bytes"

	"golang.org/x/arch/x86/x86asm"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
)

// isEndBranch matches endbr32 and endbr64.
func isEndBranch(code []byte) bool {
	return len(code) >= 4 && bytes.HasPrefix(code, []byte{0xf3, 0x0f, 0x1e}) && code[3]|1 == 0xfb
}

type x86 struct {
	*instruction
	arch *arch.Arch
	// next is the address after the instruction.
	next uint64
	// following is the byte at next.
	following byte
}

func (in *instruction) decodeX86(a *arch.Arch, code []byte, addr uint64) {
	if isEndBranch(code) {
		in.size = 4
		return
	}
	// x86asm knows syscall only in 64-bit code, but AMD's 32-bit vdso has it.
	if bytes.HasPrefix(code, []byte{0x0f, 0x05}) {
		in.size = 2
		return
	}
	inst, err := decodeX86Safely(code, 8*a.Word)
	if err != nil || inst.Op == 0 {
		return
	}
	in.size = uint64(inst.Len)
	x := x86{in, a, addr + in.size, byte(decode.Uint(code, in.size, 1))}
	if !x.control(&inst) && !x.stack(&inst) && !x.data(&inst) {
		x.other(&inst)
	}
}

// decodeX86Safely pads the code, because x86asm panics on bytes that end within a prefix.
func decodeX86Safely(code []byte, mode int) (x86asm.Inst, error) {
	var padded [2 * longestInstruction]byte
	n := copy(padded[:longestInstruction], code)
	inst, err := x86asm.Decode(padded[:], mode)
	if err == nil && inst.Len > n {
		err = x86asm.ErrTruncated
	}
	return inst, err
}

// amd64Numbers gives the DWARF numbers of the registers, in the order of their encoding.
var amd64Numbers = [16]arch.Reg{0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15}

// register returns the register that an operand is part of, and whether it is all of it.
func (x x86) register(operand x86asm.Arg) (reg arch.Reg, whole bool) {
	r, _ := operand.(x86asm.Reg)
	var index x86asm.Reg
	switch {
	case r >= x86asm.RAX && r <= x86asm.R15:
		index, whole = r-x86asm.RAX, true
	case r >= x86asm.EAX && r <= x86asm.R15L:
		index, whole = r-x86asm.EAX, x.arch.Word == 4
	case r >= x86asm.AX && r <= x86asm.R15W:
		index = r - x86asm.AX
	case r >= x86asm.AH && r <= x86asm.R15B:
		index = r - x86asm.AH
	case r >= x86asm.AL && r <= x86asm.BL:
		index = r - x86asm.AL
	default:
		return arch.NoReg, false
	}
	if x.arch.Word == 8 {
		return amd64Numbers[index], whole
	}
	return arch.Reg(index), whole
}

// address understands memory operands of the form base plus offset.
func (x x86) address(operand x86asm.Arg) (base arch.Reg, offset int64, ok bool) {
	m, isMemory := operand.(x86asm.Mem)
	if !isMemory || m.Index != 0 || m.Segment == x86asm.FS || m.Segment == x86asm.GS {
		return 0, 0, false
	}
	offset = int64(int32(m.Disp))
	switch m.Base {
	case 0:
		return arch.NoReg, offset, true
	case x86asm.RIP:
		return arch.NoReg, int64(x.next) + offset, true
	}
	base, ok = x.register(m.Base)
	return base, offset, ok
}

// control decodes a branch. Like stack and data, it returns false for an
// instruction that is not of its kind.
func (x x86) control(inst *x86asm.Inst) bool {
	kind := flowJump
	rel, direct := inst.Args[0].(x86asm.Rel)
	switch inst.Op {
	case x86asm.RET:
		x.pop(scratch)
		x.branchVia(flowReturn, scratch)
		return true
	case x86asm.HLT, x86asm.UD1, x86asm.UD2:
		x.flow = flowTrap
		return true
	case x86asm.CALL:
		// i386 code learns its own address by calling the next instruction, which
		// is then a pop or an add. Such a call only pushes a word.
		if direct && rel == 0 && x.arch.Word == 4 && (x.following&0xf8 == 0x58 || x.following == 0x81) {
			x.push(arch.NoReg)
			return true
		}
		kind = flowCall
	case x86asm.JMP:
	default:
		// Every other instruction with a relative operand is a conditional jump.
		if !direct {
			return false
		}
		x.conditional = true
	}
	if direct {
		x.branch(kind, x.next+uint64(int64(rel)))
		return true
	}
	if reg, whole := x.register(inst.Args[0]); whole {
		x.branchVia(kind, reg)
		return true
	}
	x.branchVia(kind, scratch)
	if !x.load(scratch, inst.Args[0]) {
		x.clobber(scratch)
	}
	return true
}

func (x x86) load(reg arch.Reg, operand x86asm.Arg) bool {
	base, offset, ok := x.address(operand)
	if ok {
		x.transfer(true, reg, base, offset)
	}
	return ok
}

func (x x86) push(reg arch.Reg) {
	x.transfer(false, reg, x.arch.SP, -int64(x.arch.Word))
	x.set(x.arch.SP, x.arch.SP, -int64(x.arch.Word))
}

func (x x86) pop(reg arch.Reg) {
	x.transfer(true, reg, x.arch.SP, 0)
	x.set(x.arch.SP, x.arch.SP, int64(x.arch.Word))
}

func (x x86) stack(inst *x86asm.Inst) bool {
	reg, _ := x.register(inst.Args[0])
	switch inst.Op {
	case x86asm.PUSH, x86asm.PUSHF, x86asm.PUSHFD, x86asm.PUSHFQ:
		// A function that realigns its stack pushes a copy of its return address.
		if x.load(scratch, inst.Args[0]) {
			reg = scratch
		}
		x.push(reg)
	case x86asm.POP, x86asm.POPF, x86asm.POPFD, x86asm.POPFQ:
		x.pop(min(reg, scratch))
	case x86asm.LEAVE:
		x.set(x.arch.SP, x.arch.FP, 0)
		x.pop(x.arch.FP)
	case x86asm.ENTER, x86asm.PUSHA, x86asm.PUSHAD, x86asm.POPA, x86asm.POPAD:
		x.clobbers = arch.SetOf(x.arch.SP, x.arch.FP)
	default:
		return false
	}
	return true
}

func (x x86) data(inst *x86asm.Inst) bool {
	to, toWhole := x.register(inst.Args[0])
	from, fromWhole := x.register(inst.Args[1])
	imm, isImm := inst.Args[1].(x86asm.Imm)
	op := inst.Op
	switch {
	case op == x86asm.MOV && toWhole && fromWhole:
		x.set(to, from, 0)
	case op == x86asm.MOV && toWhole:
		return x.load(to, inst.Args[1])
	case op == x86asm.MOV && fromWhole:
		if base, offset, ok := x.address(inst.Args[0]); ok {
			x.transfer(false, from, base, offset)
		}
	case op == x86asm.LEA && toWhole:
		base, offset, ok := x.address(inst.Args[1])
		if ok {
			x.set(to, base, offset)
		}
		return ok
	case op == x86asm.ADD && toWhole && isImm:
		x.set(to, to, int64(int32(imm)))
	case op == x86asm.SUB && toWhole && isImm:
		x.set(to, to, -int64(int32(imm)))
	default:
		return false
	}
	return true
}

// other forgets what an instruction may write. It leaves out implicit writes
// to registers that a callee need not keep, since no frame is found from those.
func (x x86) other(inst *x86asm.Inst) {
	written := inst.Args[:1]
	switch inst.Op {
	case x86asm.CMP, x86asm.TEST, x86asm.BT, x86asm.NOP, x86asm.MUL, x86asm.DIV, x86asm.IDIV:
		return
	case x86asm.INT:
		if inst.Args[0] == x86asm.Imm(3) {
			x.flow = flowTrap
		}
	case x86asm.XCHG, x86asm.XADD:
		written = inst.Args[:2]
	case x86asm.CPUID:
		written = []x86asm.Arg{x86asm.EBX}
	}
	for _, operand := range written {
		reg, _ := x.register(operand)
		x.clobber(reg)
	}
}
