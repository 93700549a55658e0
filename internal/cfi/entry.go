package cfi

import (
	"strings"

	"gostack/internal/format/decode"
)

// Pointer encodings (DW_EH_PE_*): a format in the low bits, a base in the high.
const (
	absolute     = 0x00
	unsignedLEB  = 0x01
	unsigned2    = 0x02
	unsigned4    = 0x03
	unsigned8    = 0x04
	signedLEB    = 0x09
	signed2      = 0x0a
	signed4      = 0x0b
	signed8      = 0x0c
	pcRelative   = 0x10
	dataRelative = 0x30
	omitted      = 0xff
)

// A cie, or common information entry, holds what many functions' entries share.
type cie struct {
	codeAlign uint64
	dataAlign int64
	returnReg uint64
	encoding  byte
	augmented bool
	signal    bool
	program   decode.Cursor
}

// An fde, or frame description entry, describes one function.
type fde struct {
	cie
	start, size uint64
	body        decode.Cursor
}

// maxEntrySize bounds the work for one address. Real entries stay under 100 KiB.
const maxEntrySize = 1 << 20

// entry opens the CIE or FDE at an offset. The cursor ends where the entry
// does, but counts from the start of the section, as relative pointers need.
func (t *Table) entry(offset uint64) (body decode.Cursor, cieOffset uint64, isCIE bool) {
	c := decode.At(t.data, offset)
	length, idSize := c.Length()
	idAt := c.Offset()
	c.Bytes(length)
	if c.Failed || length > maxEntrySize {
		return decode.Cursor{Failed: true}, 0, false
	}
	body = decode.At(t.data[:c.Offset()], idAt)
	if t.debug {
		id := body.Int(idSize)
		return body, uint64(id), id == -1
	}
	id := body.Uint(4)
	return body, idAt - id, id == 0
}

func (t *Table) readFDE(offset uint64) (fde, bool) {
	c, cieOffset, isCIE := t.entry(offset)
	if isCIE || c.Failed {
		return fde{}, false
	}
	common, ok := t.readCIE(cieOffset)
	f := fde{cie: common}
	f.start = t.pointer(&c, f.encoding)
	f.size = t.pointer(&c, f.encoding&0x0f)
	if f.augmented {
		c.Bytes(c.ULEB()) // This data serves only exception handling.
	}
	f.body = c
	return f, ok && !c.Failed
}

func (t *Table) readCIE(offset uint64) (cie, bool) {
	c, _, isCIE := t.entry(offset)
	version := c.Byte()
	augmentation := c.CString()
	if !isCIE || version == 0 || version > 5 || len(augmentation) > 16 {
		return cie{}, false
	}
	if version >= 4 {
		c.Bytes(2) // The sizes of an address and a segment are not needed.
	}
	e := cie{codeAlign: c.ULEB(), dataAlign: c.SLEB()}
	if version == 1 {
		e.returnReg = uint64(c.Byte())
	} else {
		e.returnReg = c.ULEB()
	}
	letters, augmented := strings.CutPrefix(augmentation, "z")
	var data decode.Cursor
	e.augmented = augmented
	if augmented {
		data = decode.At(c.Bytes(c.ULEB()), 0)
	}
	for _, letter := range letters {
		switch letter {
		case 'R':
			e.encoding = data.Byte()
		case 'P':
			t.pointer(&data, data.Byte()&0x0f)
		case 'L':
			data.Byte()
		case 'S':
			e.signal = true
		case 'B', 'G':
			// arm64's second signing key and tagged stacks have no data, and change no rule.
		default:
			return cie{}, false
		}
	}
	e.program = c
	return e, !c.Failed && !data.Failed
}

// pointer reads an address in one of the pointer encodings.
func (t *Table) pointer(c *decode.Cursor, encoding byte) uint64 {
	var value uint64
	switch encoding & 0xf0 {
	case absolute:
	case pcRelative:
		value = t.addr + c.Offset()
	case dataRelative:
		value = t.addr
	default:
		c.Failed = true
	}
	switch format := encoding & 0x0f; format {
	case absolute:
		value += c.Uint(t.word)
	case unsignedLEB:
		value += c.ULEB()
	case signedLEB:
		value += uint64(c.SLEB())
	case unsigned2, unsigned4, unsigned8:
		value += c.Uint(2 << (format - unsigned2))
	case signed2, signed4, signed8:
		value += uint64(c.Int(2 << (format - signed2)))
	default:
		c.Failed = true
	}
	return t.wrap(value)
}
