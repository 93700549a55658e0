package cxx

import (
	"strconv"
	"strings"

	"gostack/internal/format/decode"
	"gostack/symbols"
)

// Mangled names of types.
const (
	cString        = "PKc"
	stdString      = "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
	integer        = "i"
	runtimeError   = "St13runtime_error"
	logicError     = "St11logic_error"
	singleBaseInfo = "N10__cxxabiv120__si_class_type_infoE"
	manyBasesInfo  = "N10__cxxabiv121__vmi_class_type_infoE"
)

// typeName returns the mangled name in a std::type_info, or "".
func (r reader) typeName(typeInfo uint64) string {
	name, cut := r.CText(r.Word(typeInfo + r.WordSize()))
	if cut {
		return ""
	}
	// A star marks a type that is local to one file.
	return strings.TrimPrefix(name, "*")
}

func readableType(mangled string) string {
	if name, demangled := symbols.TypeName(mangled); demangled {
		return name
	}
	return mangled
}

// message returns the text that was thrown, or that a standard exception was given.
func (r reader) message(e exception) (text string, cut bool) {
	switch r.typeName(e.typeInfo) {
	case cString:
		return r.CText(r.Word(e.object))
	case stdString:
		return r.Text(r.Word(e.object), r.Word(e.object+r.WordSize()))
	case integer:
		value := decode.At(r.Bytes(e.object, 4), 0)
		n := value.Int(4)
		if !value.Failed {
			return strconv.FormatInt(n, 10), false
		}
		return "", false
	}
	// A damaged type may be its own base.
	const mostBases = 64
	parts := []part{{address: e.object, typeInfo: e.typeInfo}}
	for i := 0; i < min(len(parts), mostBases); i++ {
		if name := r.typeName(parts[i].typeInfo); name == runtimeError || name == logicError {
			// Both hold a pointer to their text, after that to their virtual table.
			return r.CText(r.Word(parts[i].address + r.WordSize()))
		}
		parts = append(parts, r.bases(parts[i])...)
	}
	return "", false
}

// A part is an object, or one of its base classes.
type part struct{ address, typeInfo uint64 }

// bases returns the direct bases of a part. The class of its type_info says how they are listed.
func (r reader) bases(p part) []part {
	word := r.WordSize()
	classOfInfo := r.Word(r.Word(p.typeInfo) - word)
	details := p.typeInfo + 2*word
	switch r.typeName(classOfInfo) {
	case singleBaseInfo:
		return []part{{address: p.address, typeInfo: r.Word(details)}}
	case manyBasesInfo:
		return r.listedBases(p.address, details)
	}
	return nil
}

// listedBases reads flags, a count, and then a type and a place for each base.
func (r reader) listedBases(object, list uint64) []part {
	const most, virtual, offsetShift = 16, 1, 8
	c := decode.At(r.Bytes(list, 8+most*2*r.WordSize()), 4)
	var bases []part
	for range min(c.Uint(4), most) {
		typeInfo := c.Uint(r.Arch.Word)
		place := c.Int(r.Arch.Word)
		offset := uint64(place >> offsetShift)
		if place&virtual != 0 {
			// The offset is then that of the real one, in the virtual table.
			offset = r.Word(r.Arch.Wrap(r.Word(object) + offset))
		}
		bases = append(bases, part{address: r.Arch.Wrap(object + offset), typeInfo: typeInfo})
	}
	return bases
}
