package machine

import "gostack/internal/arch"

// An Instruction is a decoded instruction, for interpreters outside this
// package. It has only what moves whole words: a store of anything else is
// left out.
type Instruction struct {
	// Size is 0 if it could not be decoded.
	Size uint64
	Flow Flow
	// Target is where a Direct call or jump goes.
	Target              uint64
	Direct, Conditional bool
	// Via is the register that has the target of any other, after the moves.
	Via   arch.Reg
	Moves []Move
	// Clobbers are the registers that get values that the moves do not tell.
	Clobbers arch.RegSet
}

// A Flow says where execution goes after an instruction.
type Flow uint8

// The flows.
const (
	FlowNext   = Flow(flowNext)
	FlowCall   = Flow(flowCall)
	FlowJump   = Flow(flowJump)
	FlowReturn = Flow(flowReturn)
	FlowTrap   = Flow(flowTrap)
)

// A Move is one effect of an instruction. Base is NoReg for an absolute
// address or a constant. A register is at most Scratch.
type Move struct {
	Kind      MoveKind
	Reg, Base arch.Reg
	Offset    int64
}

// Scratch is a register that no machine has, for values that pass through memory.
const Scratch = scratch

// A MoveKind says what a Move does.
type MoveKind uint8

// The kinds of Move.
const (
	MoveSet   = MoveKind(moveSet)   // Reg = Base + Offset
	MoveLoad  = MoveKind(moveLoad)  // Reg = [Base + Offset]
	MoveStore = MoveKind(moveStore) // [Base + Offset] = Reg
	MoveAdd   = MoveKind(moveAdd)   // Reg += Base * Offset
)

// Decode decodes the instruction that starts code, which is at an address.
func (r Reader) Decode(code []byte, addr uint64) Instruction {
	in := r.decodeBytes(code, addr)
	decoded := Instruction{
		Size: in.size, Flow: Flow(in.flow), Target: in.target, Direct: in.via == arch.NoReg, Via: in.via,
		Conditional: in.conditional, Clobbers: in.clobbers,
	}
	for _, m := range in.moves {
		decoded.Moves = append(decoded.Moves, Move{Kind: MoveKind(m.kind), Reg: m.reg, Base: m.base, Offset: m.offset})
	}
	return decoded
}
