// Package machine answers questions about a stack by reading machine code:
// how large a function's frame is at some instruction, where its frame pointer
// points, and whether a call could have led to it.
//
// A decoder per instruction set reduces each instruction to a few moves and a
// kind of control flow. One interpreter runs those for all architectures.
// The x86 decoder is x86asm, which delve's Disassemble wraps: the wrapper
// hides the operands that the moves are made from.
package machine

import "gostack/internal/arch"

// A Program is the code of a running process.
type Program interface {
	// Text returns up to n bytes of executable memory at an address.
	Text(addr uint64, n int) []byte
	// Pointer returns the word at an address, to follow jumps through a table.
	Pointer(addr uint64) (uint64, bool)
}

// A Reader reads a program's code. On arm, its addresses carry the Thumb bit.
type Reader struct {
	Arch    *arch.Arch
	Program Program
}

type flow uint8

const (
	flowNext flow = iota
	flowCall
	flowJump
	flowReturn
	flowTrap
)

// scratch is a register of our own, for targets that come from memory.
const scratch = arch.Reg(arch.NumRegs)

type instruction struct {
	size uint64 // 0 if it could not be decoded
	flow flow
	// A call, jump or return goes to target if via is NoReg.
	target      uint64
	via         arch.Reg
	conditional bool
	// block is how many instructions a Thumb IT makes conditional.
	block    uint8
	moves    []move
	clobbers arch.RegSet
}

type moveKind uint8

const (
	moveSet   moveKind = iota // reg = base + offset
	moveLoad                  // reg = [base + offset]
	moveStore                 // [base + offset] = reg
	moveAdd                   // reg += base * offset
)

// A move's base is NoReg for an absolute address or a constant.
type move struct {
	kind      moveKind
	reg, base arch.Reg
	offset    int64
}

func (in *instruction) set(reg, base arch.Reg, offset int64) {
	in.moves = append(in.moves, move{moveSet, reg, base, offset})
}

func (in *instruction) add(reg, other arch.Reg, factor int64) {
	in.moves = append(in.moves, move{moveAdd, reg, other, factor})
}

// transfer loads or stores a register.
func (in *instruction) transfer(load bool, reg, base arch.Reg, offset int64) {
	kind := moveStore
	if load {
		kind = moveLoad
	}
	in.moves = append(in.moves, move{kind, reg, base, offset})
}

func (in *instruction) clobber(reg arch.Reg) { in.clobbers |= 1 << reg }

func (in *instruction) branch(kind flow, target uint64) { in.flow, in.target = kind, target }

func (in *instruction) branchVia(kind flow, reg arch.Reg) { in.flow, in.via = kind, reg }

// longestInstruction is x86's limit.
const longestInstruction = 15

func (r Reader) decode(addr uint64) instruction {
	return r.decodeBytes(r.Program.Text(r.Arch.CodeAddress(addr), longestInstruction), addr)
}

func (r Reader) decodeBytes(code []byte, addr uint64) instruction {
	in := instruction{via: arch.NoReg}
	switch {
	case r.Arch == arch.ARM64:
		in.decodeARM64(code, addr)
	case r.Arch == arch.ARM && addr&1 != 0:
		in.decodeThumb(code, addr)
	case r.Arch == arch.ARM:
		in.decodeARM(code, addr)
	default:
		in.decodeX86(r.Arch, code, addr)
	}
	in.target = r.Arch.Wrap(in.target)
	return in
}

// signed reads the low bits of v as a signed number.
func signed(v uint32, bits uint) int64 { return int64(int32(v<<(32-bits)) >> (32 - bits)) }
