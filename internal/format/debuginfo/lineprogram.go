package debuginfo

import (
	"math"

	"gostack/internal/format/decode"
)

// A row is the state of the line program. It holds from its address to the next row's.
type row struct {
	addr, file, line uint64
	// next is the offset of the instruction that follows.
	next uint64
	// ends marks the first address after a sequence.
	ends bool
}

// The instructions of a line program that change what we read.
const (
	opExtended       = 0
	opCopy           = 1
	opAdvancePC      = 2
	opAdvanceLine    = 3
	opSetFile        = 4
	opConstAddPC     = 8
	opFixedAdvancePC = 9

	extendedEndSequence = 1
	extendedSetAddress  = 2
)

// A step is what an opcode does, if that depends on no operand. Opcodes come in
// no order that a processor can predict, so a table is much quicker than a switch.
type step struct {
	addr uint16
	line int16
	// rows is 1 if the instruction completes a row.
	rows uint8
	// size is that of the instruction if its operand takes one byte. It is 0
	// for an opcode that this table cannot describe.
	size uint8
	// longOperand is the bit that says that the operand goes on, if there is an operand.
	longOperand uint8
}

func (t *lineTable) prepareSteps() {
	addrStep := func(op byte) uint16 {
		return uint16((op-t.firstSpecial)/t.lineRange) * uint16(t.instructionSize)
	}
	for i := range t.steps {
		switch op := byte(i); {
		case op >= t.firstSpecial:
			line := int16(t.lineBase) + int16((op-t.firstSpecial)%t.lineRange)
			t.steps[op] = step{size: 1, rows: 1, addr: addrStep(op), line: line}
		case op == opCopy:
			t.steps[op] = step{size: 1, rows: 1}
		case op == opConstAddPC:
			t.steps[op] = step{size: 1, addr: addrStep(math.MaxUint8)}
		case op <= opSetFile || op == opFixedAdvancePC:
		case t.operandCounts[op-1] == 0:
			t.steps[op] = step{size: 1}
		case t.operandCounts[op-1] == 1:
			t.steps[op] = step{size: 2, longOperand: 0x80}
		}
	}
}

// advance runs the program for a number of rows, or to the end of the sequence.
// It returns false if the program ends first.
func (t *lineTable) advance(r *row, rows int) bool {
	program, next := t.program, r.next
	for rows > 0 && !r.ends {
		// An instruction that ends the sequence must still follow, so one more byte must.
		if next+1 >= uint64(len(program)) {
			return false
		}
		s := &t.steps[program[next]]
		if s.size == 0 || program[next+1]&s.longOperand != 0 {
			next = t.execute(r, next)
			continue
		}
		r.addr += uint64(s.addr)
		r.line += uint64(s.line)
		rows -= int(s.rows)
		next += uint64(s.size)
	}
	r.next = next
	return true
}

// execute runs an instruction that has no step, and returns the offset of the next.
func (t *lineTable) execute(r *row, offset uint64) uint64 {
	c := decode.At(t.program, offset)
	switch op := c.Byte(); op {
	case opAdvancePC:
		r.addr += c.ULEB() * t.instructionSize
	case opAdvanceLine:
		r.line += uint64(c.SLEB())
	case opSetFile:
		r.file = c.ULEB()
	case opFixedAdvancePC:
		r.addr += c.Uint(2)
	case opExtended:
		instruction := c.Bytes(c.ULEB())
		switch decode.Uint(instruction, 0, 1) {
		case extendedEndSequence:
			r.ends = true
		case extendedSetAddress:
			r.addr = decode.Uint(instruction, 1, len(instruction)-1)
		}
	default:
		for range t.operandCounts[op-1] {
			c.ULEB()
		}
	}
	return c.Offset()
}
