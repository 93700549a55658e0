package cpython

import "gostack/internal/format/decode"

// unitSize is the size of an instruction, and of each cache entry after one.
const unitSize = 2

// noLine is the line of an instruction that the compiler made up.
const noLine = 0

// lineAt returns the line of the instruction at a byte offset, from a version's table of lines.
func lineAt(minor int, table []byte, first, offset int) int {
	switch {
	case offset < 0:
		return first
	case minor <= 9:
		return lineFromSteps(table, first, offset)
	case minor == 10:
		return lineFromRanges(table, first, offset)
	}
	return lineFromLocations(table, first, offset)
}

// lineFromSteps reads pairs that say how far on the next line starts, and how much later it is.
func lineFromSteps(table []byte, line, offset int) int {
	for ; len(table) >= 2 && offset >= int(table[0]); table = table[2:] {
		offset -= int(table[0])
		line += int(int8(table[1]))
	}
	return line
}

// lineFromRanges reads pairs that say how long a range is, and how much later its line.
func lineFromRanges(table []byte, line, offset int) int {
	const withoutLine = -128
	for ; len(table) >= 2; table = table[2:] {
		delta := int(int8(table[1]))
		if delta != withoutLine {
			line += delta
		}
		offset -= int(table[0])
		switch {
		case offset >= 0:
		case delta == withoutLine:
			return noLine
		default:
			return line
		}
	}
	return noLine
}

// The forms of an entry in a table of locations. Those below sameLine also stay on the line.
const (
	sameLine     = 10
	noColumns    = 13
	longForm     = 14
	withoutPlace = 15
)

// lineFromLocations reads entries whose first byte alone has its top bit set,
// and gives the form and the number of instructions.
func lineFromLocations(table []byte, line, offset int) int {
	for i, head := range table {
		if head&0x80 == 0 {
			continue
		}
		form := int(head >> 3 & 15)
		switch {
		case form == noColumns, form == longForm:
			line += signedVarint(table[i+1:])
		case form > sameLine && form < noColumns:
			line += form - sameLine
		}
		offset -= unitSize * int(head&7+1)
		switch {
		case offset >= 0:
		case form == withoutPlace:
			return noLine
		default:
			return line
		}
	}
	return noLine
}

// Both tables of 3.11 have numbers of six bits a byte, with a bit that says that more follow.
const (
	varintBits = 6
	varintMore = 1 << varintBits
	// maxVarint is enough bytes for 30 bits.
	maxVarint = 5
)

// signedVarint reads a number whose low bits come first, and whose lowest is its sign.
func signedVarint(data []byte) int {
	value := 0
	for i, b := range decode.Clip(data, 0, maxVarint) {
		value |= int(b%varintMore) << (i * varintBits)
		if b&varintMore == 0 {
			break
		}
	}
	if value&1 != 0 {
		return -(value >> 1)
	}
	return value >> 1
}

// handlerDepth returns how much of the value stack the exception handler of an
// instruction keeps, or 0 if it has none.
func handlerDepth(table []byte, offset int) uint64 {
	c := decode.At(table, 0)
	// Here the high bits of a number come first.
	next := func() int {
		value := 0
		for range maxVarint {
			b := c.Byte()
			value = value<<varintBits | int(b%varintMore)
			if b&varintMore == 0 {
				break
			}
		}
		return value
	}
	for c.More() {
		start := next()
		length := next()
		next() // the handler
		depth := next() >> 1
		if unit := offset / unitSize; unit >= start && unit < start+length {
			return uint64(depth)
		}
	}
	return 0
}
