package goroutine

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"

	"gostack/internal/format/decode"
)

// A Kind is a kind of type, as package reflect numbers them.
type Kind uint8

// These are the kinds that we tell apart.
const (
	KindArray     Kind = 17
	KindChan      Kind = 18
	KindFunc      Kind = 19
	KindInterface Kind = 20
	KindMap       Kind = 21
	KindPointer   Kind = 22
	KindSlice     Kind = 23
	KindString    Kind = 24
	KindStruct    Kind = 25

	kindMask = 31
)

// A Type is a type descriptor. Each method reads the program's memory, and
// gives a zero value if Addr is 0 or cannot be read.
type Type struct {
	Addr    uint64
	runtime *Runtime
}

// Every type descriptor starts with the type's size, the size of its part with
// pointers, a hash, four bytes from the flags to the kind, two more words, and
// the offset of the type's name. What is particular to the kind comes next.
func (p *Program) flagsOffset() uint64 { return 2*p.word() + 4 }
func (p *Program) kindOffset() uint64  { return 2*p.word() + 7 }
func (p *Program) nameOffset() uint64  { return 4*p.word() + 8 }
func (p *Program) commonSize() uint64  { return 4*p.word() + 16 }

// TypeAt returns the type whose descriptor is at an address.
func (r *Runtime) TypeAt(addr uint64) Type { return Type{Addr: addr, runtime: r} }

func (t Type) common() []byte { return t.runtime.bytes(t.Addr, t.runtime.commonSize()) }

// Size returns the size of a value.
func (t Type) Size() uint64 { return t.runtime.pointer(t.Addr) }

// PointerBytes returns the size of the start of a value that has all its pointers.
func (t Type) PointerBytes() uint64 { return t.runtime.at(t.common(), t.runtime.word()) }

// Kind returns the type's kind.
func (t Type) Kind() Kind { return Kind(decode.Uint(t.common(), t.runtime.kindOffset(), 1) & kindMask) }

// Elem returns the element of an array, a channel, a pointer or a slice.
func (t Type) Elem() Type {
	if t.Addr == 0 {
		return t
	}
	return t.runtime.TypeAt(t.runtime.pointer(t.Addr + t.runtime.commonSize()))
}

// Name returns the type as package reflect prints it. It is "" for a type that
// was made at run time or that a plugin brought, whose name is kept elsewhere.
func (t Type) Name() string {
	// With this flag, the type shares its name with its pointer type.
	const extraStar = 1 << 1
	r := t.runtime
	if link := t.Addr - r.Bias; link < r.types.Start || link >= r.types.End {
		return ""
	}
	common := t.common()
	name := r.name(r.types.Start + r.Bias + decode.Uint(common, r.nameOffset(), 4))
	if name != "" && decode.Uint(common, r.flagsOffset(), 1)&extraStar != 0 {
		return name[1:]
	}
	return name
}

// name reads a byte of flags, a length and the text, which is cut if it is long.
func (p *Program) name(addr uint64) string {
	var data [256]byte
	c := decode.At(data[:p.Read(data[:], addr)], 1)
	length := c.ULEB()
	return string(decode.Clip(data[:], c.Offset(), length))
}

// A Field is one field of a struct.
type Field struct {
	Name   string
	Offset uint64
	Type   Type
}

// Fields returns the fields of a struct type, in order.
func (t Type) Fields() []Field {
	const maxFields = 512
	r := t.runtime
	if t.Kind() != KindStruct {
		return nil
	}
	// The package's path comes first, and then a slice of three words a field.
	slice := r.bytes(t.Addr+r.commonSize()+r.word(), 2*r.word())
	count := min(r.at(slice, r.word()), maxFields)
	var fields []Field
	for c := decode.At(r.bytes(r.at(slice, 0), 3*r.word()*count), 0); c.More(); {
		f := Field{Name: r.name(c.Uint(r.Arch.Word))}
		f.Type = r.TypeAt(c.Uint(r.Arch.Word))
		f.Offset = c.Uint(r.Arch.Word) >> r.offsetShift
		fields = append(fields, f)
	}
	return fields
}

// TypeNamed returns the first type of TypesNamed. Its Addr is 0 if there is none.
func (r *Runtime) TypeNamed(name string, kinds ...Kind) Type {
	for t := range r.TypesNamed(name, kinds...) {
		return t
	}
	return r.TypeAt(0)
}

// TypesNamed iterates over the types of some kinds that have a name such as
// "runtime.g". Packages may share a name, as sync and internal/sync do. It
// searches all descriptors in the file, so call it under elffile.Guard, and once.
func (r *Runtime) TypesNamed(name string, kinds ...Kind) iter.Seq[Type] {
	types := decode.Clip(r.File.At(r.types.Start), 0, r.types.End-r.types.Start)
	// A type shares its name with its pointer type, so the text starts with a star.
	text := append([]byte{byte(len(name) + 1), '*'}, name...)
	return func(yield func(Type) bool) {
		for lengthAt := range occurrences(types, text) {
			reference := binary.LittleEndian.AppendUint32(nil, uint32(lengthAt-1))
			for at := range occurrences(types, reference) {
				start := at - r.nameOffset()
				kind := Kind(decode.Uint(types, start+r.kindOffset(), 1) & kindMask)
				if start%r.word() == 0 && slices.Contains(kinds, kind) && !yield(r.TypeAt(r.types.Start+start+r.Bias)) {
					return
				}
			}
		}
	}
}

// occurrences iterates over the offsets at which data has a pattern.
func occurrences(data, pattern []byte) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for from := 0; ; from++ {
			skipped := bytes.Index(data[from:], pattern)
			from += skipped
			if skipped < 0 || !yield(uint64(from)) {
				return
			}
		}
	}
}
