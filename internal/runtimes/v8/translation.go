package v8

import "gostack/internal/format/decode"

// A translation tells V8 how to rebuild the interpreter's frames from one of
// optimised code. It lists the frames, outermost first, each followed by its
// values. To save room it may repeat runs of an earlier one, its basis.

// A translatedFrame is one call in a translation.
type translatedFrame struct {
	// literal is the number of its function, and offset its place in the bytecode.
	literal, offset int
	// closure is the number of its first value, if that is a literal, or else -1.
	closure int
	// inBuiltin is set for a builtin that calls back, such as forEach. Maglev
	// gives that the literal of its caller, so only the closure names it.
	inBuiltin bool
}

// An operation is an opcode with the first of its operands.
type operation struct {
	opcode   byte
	operands [3]uint64
}

// maxOperations bounds one translation.
const maxOperations = 1 << 16

// next reads an operation. Any byte above the last opcode is short for that
// opcode, with the excess as its operand.
func (t *opcodes) next(c *decode.Cursor) operation {
	op := operation{opcode: c.Byte()}
	if last := t.repeat(); op.opcode > last {
		return operation{opcode: last, operands: [3]uint64{uint64(op.opcode - last - 1)}}
	}
	for i := range int(t.operands[op.opcode] - '0') {
		if operand := c.ULEB(); i < len(op.operands) {
			op.operands[i] = operand
		}
	}
	return op
}

func (t *opcodes) repeat() byte { return byte(len(t.operands) - 1) }

func (t *opcodes) isLiteral(op operation) bool { return op.opcode == t.repeat()-6 }

func (t *opcodes) begins(op operation) bool { return op.opcode-t.begin < 2 }

func (t *opcodes) isFrame(op operation) bool { return op.opcode-t.firstFrame < 4 }

// signed decodes an operand that has its sign in the lowest bit.
func signed(operand uint64) int {
	magnitude := int(int32(operand >> 1))
	if operand&1 != 0 {
		return -magnitude
	}
	return magnitude
}

// frames returns the JavaScript frames of the translation at an offset, or nil if it is broken.
func (t *opcodes) frames(data []byte, start int) []translatedFrame {
	own := decode.At(data, uint64(start))
	header := t.next(&own)
	distance, count := header.operands[0], signed(header.operands[2])
	if !t.begins(header) || count > maxInlined {
		return nil
	}
	// The basis is read in step, so that a repeat finds it at the same operation.
	basis := decode.At(data, uint64(start)-distance)
	t.next(&basis)

	var frames []translatedFrame
	var repeats uint64
	afterFrame := false
	for read := 0; len(frames) < count || afterFrame; read++ {
		var op operation
		if repeats == 0 {
			op = t.next(&own)
		}
		if repeats == 0 && op.opcode == t.repeat() {
			repeats = max(op.operands[0], 1)
		}
		if earlier := t.next(&basis); repeats > 0 {
			op = earlier
			repeats--
		}
		if own.Failed || t.begins(op) || read == maxOperations {
			return nil
		}
		if afterFrame && t.isLiteral(op) {
			frames[len(frames)-1].closure = signed(op.operands[0])
		}
		afterFrame = t.isFrame(op)
		if afterFrame {
			frames = append(frames, translatedFrame{
				offset: signed(op.operands[0]), literal: signed(op.operands[1]), closure: -1, inBuiltin: op.opcode-t.firstFrame >= 2,
			})
		}
	}
	return frames
}
