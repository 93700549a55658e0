package heap

import (
	"encoding/binary"
	"strings"
	"unicode/utf16"
)

// elements returns where those of an array start, and how many it has.
func (v *View) elements(array Object) (start, length uint64) {
	c := v.ClassOf(array)
	if c == nil || c.elementsAt == 0 {
		return 0, 0
	}
	return uint64(array) + c.elementsAt, v.Uint(uint64(array)+v.heap.header.size, 4)
}

// Length returns that of an array.
func (v *View) Length(array Object) uint64 {
	_, length := v.elements(array)
	return length
}

// Element reads one of an array of references.
func (v *View) Element(array Object, index uint64) Object {
	start, length := v.elements(array)
	if index >= length || !strings.HasPrefix(v.ClassOf(array).Name, "[L") {
		return 0
	}
	return v.reference(start + index*v.heap.referenceSize())
}

// Text returns the start of a String or of an array of chars, or "" for anything else.
func (v *View) Text(o Object) string {
	const (
		class   = "java.lang.String"
		longest = 1024
	)
	array := o
	if v.ClassOf(o).Is(class) {
		array = v.Ref(o, class, "value")
	}
	start, length := v.elements(array)
	switch c := v.ClassOf(array); {
	case c.Is("[C"):
		return fromUTF16(v.Bytes(start, 2*min(length, longest)))
	case !c.Is("[B") || array == o:
		return ""
	case v.Number(o, class, "coder") != 0:
		return fromUTF16(v.Bytes(start, min(length, 2*longest)))
	}
	var latin1 strings.Builder
	for _, b := range v.Bytes(start, min(length, longest)) {
		latin1.WriteRune(rune(b))
	}
	return latin1.String()
}

func fromUTF16(data []byte) string {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = binary.LittleEndian.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}
