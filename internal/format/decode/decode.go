// Package decode reads little-endian fields out of bytes that cannot be
// trusted. A read past the end gives zero and sets a flag; it never panics.
package decode

import (
	"bytes"
	"encoding/binary"
)

// A Cursor reads fields one after another.
type Cursor struct {
	data []byte
	pos  int
	// Failed is set once a read has run past the end.
	Failed bool
}

// At returns a cursor at an offset into data.
func At(data []byte, offset uint64) Cursor {
	if offset > uint64(len(data)) {
		return Cursor{data: data, pos: len(data), Failed: true}
	}
	return Cursor{data: data, pos: int(offset)}
}

// Offset returns the position of the next read.
func (c *Cursor) Offset() uint64 { return uint64(c.pos) }

// More reports whether any bytes are left.
func (c *Cursor) More() bool { return c.pos < len(c.data) }

// Bytes returns the next n bytes without copying them.
func (c *Cursor) Bytes(n uint64) []byte {
	if n > uint64(len(c.data)-c.pos) {
		c.fail()
		return nil
	}
	start := c.pos
	c.pos += int(n)
	return c.data[start:c.pos:c.pos]
}

// Skip passes n bytes.
func (c *Cursor) Skip(n uint64) {
	if n > uint64(len(c.data)-c.pos) {
		c.fail()
		return
	}
	c.pos += int(n)
}

// Align passes the padding up to the next multiple of n.
func (c *Cursor) Align(n uint64) { c.Skip((n - c.Offset()%n) % n) }

func (c *Cursor) fail() {
	c.pos = len(c.data)
	c.Failed = true
}

// Uint reads an unsigned integer of 1, 2, 4 or 8 bytes.
func (c *Cursor) Uint(size int) uint64 { return Uint(c.Bytes(uint64(size)), 0, size) }

// Int reads a signed integer of 1, 2, 4 or 8 bytes.
func (c *Cursor) Int(size int) int64 {
	shift := 64 - 8*size
	return int64(c.Uint(size)<<shift) >> shift
}

// Byte reads one byte.
func (c *Cursor) Byte() byte {
	if c.pos >= len(c.data) {
		c.Failed = true
		return 0
	}
	c.pos++
	return c.data[c.pos-1]
}

// ULEB reads an unsigned LEB128 number.
func (c *Cursor) ULEB() uint64 {
	value, _ := c.leb()
	return value
}

// SLEB reads a signed LEB128 number.
func (c *Cursor) SLEB() int64 {
	value, bits := c.leb()
	if bits >= 64 {
		return int64(value)
	}
	return int64(value<<(64-bits)) >> (64 - bits)
}

// leb returns a LEB128 number, and how many bits it was written with.
func (c *Cursor) leb() (value uint64, bits uint) {
	for i, b := range c.data[c.pos:] {
		value |= uint64(b&0x7f) << bits
		bits += 7
		if b < 0x80 {
			c.pos += i + 1
			return value, bits
		}
	}
	c.fail()
	return 0, 0
}

// CString reads text up to and including a zero byte.
func (c *Cursor) CString() string {
	start := c.pos
	return string(c.data[start : start+c.SkipCString()])
}

// SkipCString passes what CString would read, and returns the length of the text.
func (c *Cursor) SkipCString() int {
	n := bytes.IndexByte(c.data[c.pos:], 0)
	if n < 0 {
		c.fail()
		return 0
	}
	c.pos += n + 1
	return n
}

// Length reads a DWARF initial length, and tells whether the offsets that
// follow it are 4 or 8 bytes.
func (c *Cursor) Length() (length uint64, offsetSize int) {
	const longFormFollows = 0xffffffff
	length = c.Uint(4)
	if length == longFormFollows {
		return c.Uint(8), 8
	}
	return length, 4
}

// Uint returns the integer of 1, 2, 4 or 8 bytes at an offset, or 0.
func Uint(data []byte, offset uint64, size int) uint64 {
	b := Slice(data, offset, uint64(size))
	switch len(b) {
	case 8:
		return binary.LittleEndian.Uint64(b)
	case 4:
		return uint64(binary.LittleEndian.Uint32(b))
	case 2:
		return uint64(binary.LittleEndian.Uint16(b))
	case 1:
		return uint64(b[0])
	}
	return 0
}

// Slice returns n bytes at an offset, or nil unless all of them are there.
func Slice(data []byte, offset, n uint64) []byte {
	if offset > uint64(len(data)) || n > uint64(len(data))-offset {
		return nil
	}
	return data[offset : offset+n]
}

// Clip returns as many of the n bytes at an offset as there are.
func Clip(data []byte, offset, n uint64) []byte {
	if offset > uint64(len(data)) {
		return nil
	}
	return data[offset : offset+min(n, uint64(len(data))-offset)]
}

// From returns the bytes from an offset on, or nil.
func From(data []byte, offset uint64) []byte { return Clip(data, offset, uint64(len(data))) }

// MaxString is the longest name that String returns. Mangled C++ names reach
// tens of kilobytes.
const MaxString = 64 << 10

// String returns a copy of the zero-terminated text at an offset, or "".
func String(data []byte, offset uint64) string {
	c := At(Clip(data, offset, MaxString), 0)
	return c.CString()
}
