package v8

import "gostack/internal/format/decode"

// Offsets that stand for the ends of any bytecode.
const (
	functionEntry = -1
	lastBytecode  = maxArray
)

// A position is V8's SourcePosition: a place in a script, and the inlined call
// that it is in. Both are stored one higher, so that the zero value is unknown.
type position uint64

// or returns the place in the script, or a default if that is unknown.
func (p position) or(otherwise int) int {
	const external, placeBits = 1, 30
	place := int(p >> 1 & (1<<placeBits - 1))
	if p&external != 0 || place == 0 {
		return otherwise
	}
	return place - 1
}

// inlining returns the number of the inlined call, or -1.
func (p position) inlining() int { return int(uint16(p>>31)) - 1 }

// positionAt returns the last position at or before an offset in some code or
// bytecode. Each entry of the table is the difference from the one before.
func (r *release) positionAt(table []byte, offset int) position {
	var found position
	at := int64(functionEntry)
	for c := decode.At(table, 0); c.More(); {
		if r.flaggedOffsets {
			at += int64(c.ULEB() >> 2)
		} else {
			at += int64(c.ULEB() >> 1)
		}
		if at > int64(offset) {
			break
		}
		zigzag := c.ULEB()
		found += position(zigzag>>1 ^ -(zigzag & 1))
	}
	return found
}
