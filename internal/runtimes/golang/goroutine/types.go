package goroutine

import (
	"bytes"
	"encoding/binary"
	"slices"

	"gostack/internal/format/decode"
	"gostack/internal/format/pclntab"
)

// These are kinds of type, as package reflect numbers them.
const (
	kindMap    = 21
	kindSlice  = 23
	kindString = 24
	kindStruct = 25
	kindMask   = 31
)

// Every type descriptor starts with the type's size, another word, eight bytes
// that end in the kind, two more words, and the offset of the type's name. What
// is particular to the kind comes after those common fields.
func (p *Program) kindOffset() uint64 { return 2*p.word() + 7 }
func (p *Program) nameOffset() uint64 { return 4*p.word() + 8 }
func (p *Program) commonSize() uint64 { return 4*p.word() + 16 }

func (p *Program) sizeOf(descriptor uint64) uint64 { return p.pointer(descriptor) }

func (p *Program) kindOf(descriptor uint64) uint64 {
	return decode.Uint(p.bytes(descriptor, p.commonSize()), p.kindOffset(), 1) & kindMask
}

// elementOf returns the descriptor of what a pointer or a slice refers to.
func (p *Program) elementOf(descriptor uint64) uint64 { return p.pointer(descriptor + p.commonSize()) }

// findType returns the address of the descriptor of a named type of some kind,
// or 0. It searches the file, where names and their offsets are as in memory.
func (p *Program) findType(place pclntab.Span, name string, kinds ...uint64) uint64 {
	types := decode.Clip(p.File.At(place.Start), 0, place.End-place.Start)
	// A name is a byte of flags, a length and the text. A type shares it with
	// its pointer type, so the text starts with a star.
	lengthAt := bytes.Index(types, append([]byte{byte(len(name) + 1), '*'}, name...))
	if lengthAt < 1 {
		return 0
	}
	reference := binary.LittleEndian.AppendUint32(nil, uint32(lengthAt-1))
	for from := 0; ; from++ {
		skipped := bytes.Index(types[from:], reference)
		if skipped < 0 {
			return 0
		}
		from += skipped
		start := uint64(from) - p.nameOffset()
		kind := decode.Uint(types, start+p.kindOffset(), 1) & kindMask
		if start%p.word() == 0 && slices.Contains(kinds, kind) {
			return place.Start + start + p.Bias
		}
	}
}

// A field is one field of a struct, with the address of its type's descriptor.
type field struct {
	name               string
	offset, descriptor uint64
}

// fieldsOf returns the fields of a struct type, in order.
func (p *Program) fieldsOf(descriptor uint64) []field {
	const maxFields, maxName = 512, 62
	if p.kindOf(descriptor) != kindStruct {
		return nil
	}
	// The package's path comes first, and then a slice of three words a field.
	slice := p.bytes(descriptor+p.commonSize()+p.word(), 2*p.word())
	count := min(p.at(slice, p.word()), maxFields)
	c := decode.At(p.bytes(p.at(slice, 0), 3*p.word()*count), 0)
	var fields []field
	for c.More() {
		var name [2 + maxName]byte
		p.Read(name[:], c.Uint(p.Arch.Word))
		f := field{name: string(decode.Clip(name[:], 2, uint64(name[1])))}
		f.descriptor = c.Uint(p.Arch.Word)
		f.offset = c.Uint(p.Arch.Word)
		fields = append(fields, f)
	}
	return fields
}
