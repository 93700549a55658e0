package vmstructs

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

type names struct{ symbolLength, symbolBody, klassName Field }

func findNames(need *Needs) names {
	return names{need.Field("Symbol::_length"), need.Field("Symbol::_body"), need.Field("Klass::_name")}
}

// Symbol returns the text of a Symbol, or "" if that is no text.
func (t *Tables) Symbol(m *Memory, symbol uint64) string {
	// The constant pools of Java 8 keep a mark in the lowest bit.
	symbol &^= 1
	length := uint16(m.Get(symbol, t.names.symbolLength))
	return fromModifiedUTF8(m.Bytes(symbol+t.names.symbolBody.Offset, uint64(length)))
}

// KlassName returns a class's name as Java writes it, such as "java.util.Map$Entry", or "".
func (t *Tables) KlassName(m *Memory, klass uint64) string {
	name := strings.ReplaceAll(t.Symbol(m, m.Get(klass, t.names.klassName)), "/", ".")
	// The VM appends its address to the name of a hidden class, such as a lambda's.
	return strings.Replace(name, "+0x", "/0x", 1)
}

// fromModifiedUTF8 decodes the text of class files, in which each half of a
// surrogate pair is encoded by itself. It returns "" for anything else.
func fromModifiedUTF8(text []byte) string {
	if utf8.Valid(text) {
		return string(text)
	}
	var units []uint16
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if len(text) >= 3 && text[0] == 0xed {
			r, size = 0xd000|rune(text[1]&0x3f)<<6|rune(text[2]&0x3f), 3
		} else if r == utf8.RuneError {
			return ""
		}
		units = append(units, uint16(r))
		text = text[size:]
	}
	return string(utf16.Decode(units))
}
