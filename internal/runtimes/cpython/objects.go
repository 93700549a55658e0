package cpython

import (
	"iter"
	"unicode/utf8"

	"gostack/internal/format/decode"
)

// Bounds on what is read of one object.
const (
	maxText  = 4096
	maxBytes = 16 << 20
	maxItems = 1 << 22
)

// maxBlobBytes bounds the bytes objects that one memory copies, in all.
const maxBlobBytes = 64 << 20

// Bits of a type's flags.
const (
	inlineValuesFlag = 1 << 2
	managedDictFlag  = 1 << 4
	heapTypeFlag     = 1 << 9
	strFlag          = 1 << 28
	dictFlag         = 1 << 29
	typeFlag         = 1 << 31
)

func (m *memory) typeOf(object uint64) uint64 { return m.pointer(object, objectType) }

// is reports whether an object has exactly some type.
func (m *memory) is(object, kind uint64) bool { return kind != 0 && m.typeOf(object) == kind }

// has reports whether an object's type has a flag.
func (m *memory) has(object, flag uint64) bool {
	return m.pointer(m.typeOf(object), typeFlags)&flag != 0
}

func (m *memory) nameOfType(kind uint64) string { return m.pages.CString(m.pointer(kind, typeName)) }

// className returns the name of an object's type. That of a type written in C has its module before it.
func (m *memory) className(object uint64) string { return m.nameOfType(m.typeOf(object)) }

// bases iterates over a class and those that it extends, in the order in which Python searches them.
func (m *memory) bases(class uint64) iter.Seq[uint64] {
	const maxBases = 64
	order := m.pointer(class, typeBases)
	if m.pointer(order, objectLength) > maxBases {
		order = 0
	}
	return m.items(order)
}

// untag turns a reference in a frame into the object's address. From 3.14 its
// low bits say how it is counted, or that it is a small integer and no object.
func (m *memory) untag(reference uint64) uint64 {
	const tagBits, integerTag = 3, 3
	if m.minor < 14 {
		return reference
	}
	if reference&tagBits == integerTag {
		return 0
	}
	return reference &^ tagBits
}

// text reads a str, or returns false. A long one is cut.
func (m *memory) text(object uint64) (string, bool) {
	if !m.has(object, strFlag) {
		return "", false
	}
	// The state starts with how the string is interned, in two bits or in a byte.
	state := m.member(object, strState, 4) >> 2
	if m.freeThreaded && m.minor >= 14 {
		state >>= 6
	}
	width := state & 7
	compact := state&8 != 0
	ascii := state&16 != 0
	if width != 1 && width != 2 && width != 4 {
		return "", false
	}
	start := object + m.size(strWide)
	switch {
	case !compact:
		start = m.wordAt(start)
	case ascii:
		start = object + m.size(strASCII)
	}
	data := m.pages.Bytes(start, width*min(m.pointer(object, strLength), maxText))
	if ascii {
		return string(data), data != nil
	}
	return fromCodePoints(data, int(width)), data != nil
}

func fromCodePoints(data []byte, width int) string {
	// Python keeps each byte of a path that is not UTF-8 as a lone surrogate.
	const firstEscape, lastEscape = 0xdc80, 0xdcff
	var text []byte
	for c := decode.At(data, 0); c.More(); {
		point := rune(c.Uint(width))
		if point >= firstEscape && point <= lastEscape {
			text = append(text, byte(point))
		} else {
			text = utf8.AppendRune(text, point)
		}
	}
	return string(text)
}

// isText reports whether an object is a str with some ASCII text.
func (m *memory) isText(object uint64, want string) bool {
	if m.pointer(object, strLength) != uint64(len(want)) {
		return false
	}
	got, _ := m.text(object)
	return got == want
}

// blob reads a bytes object, or returns nil. It copies each only once, since
// all the frames of a recursion lead to the same tables.
func (m *memory) blob(object uint64) []byte {
	if data, copied := m.blobs[object]; copied {
		return data
	}
	size := m.pointer(object, objectLength)
	if !m.is(object, m.types.bytes) || size > maxBytes || m.blobBytes+size > maxBlobBytes {
		return nil
	}
	m.blobBytes += size
	m.blobs[object] = m.pages.Bytes(object+m.size(bytesData), size)
	return m.blobs[object]
}

// natural reads an int from 0 up to what a word holds, or returns false.
func (m *memory) natural(object uint64) (uint64, bool) {
	const maxDigits, signBits, negative = 5, 3, 2
	digits := m.pointer(object, intTag)
	if m.minor >= 12 {
		if digits&3 == negative {
			return 0, false
		}
		digits >>= signBits
	}
	if !m.is(object, m.types.integer) || digits > maxDigits {
		return 0, false
	}
	// A digit has 30 bits in four bytes, or 15 in two.
	width := min(m.pointer(m.types.integer, typeItemSize), 4)
	var value uint64
	for i := range digits {
		value |= m.unsigned(object+m.size(intDigits)+i*width, width) << (i * width * 15 / 2)
	}
	return value, true
}

// items iterates over a tuple, a list or a set. Anything else has none.
func (m *memory) items(object uint64) iter.Seq[uint64] {
	var array, count uint64
	stride := uint64(1)
	switch {
	case m.is(object, m.types.tuple):
		array = object + m.size(tupleItems)
		count = m.pointer(object, objectLength)
	case m.is(object, m.types.list):
		array = m.pointer(object, listItems)
		count = m.pointer(object, objectLength)
	case m.is(object, m.types.set):
		// Each entry has a key and its hash.
		stride = 2
		array = m.pointer(object, setTable)
		count = m.pointer(object, setMask) + 1
	}
	return func(yield func(uint64) bool) {
		for i := range m.fitting(array, count, stride) {
			if item := m.slot(array, i*stride); item != 0 && !yield(item) {
				return
			}
		}
	}
}

// unwrapped returns what a cell holds, or any other object itself.
func (m *memory) unwrapped(object uint64) uint64 {
	if m.is(object, m.types.cell) {
		return m.pointer(object, cellValue)
	}
	return object
}

// bound returns the object that a method is bound to, or 0 if it is no bound method.
func (m *memory) bound(callable uint64) uint64 {
	switch {
	case m.is(callable, m.types.builtin), m.is(callable, m.types.methodWithClass):
		return m.pointer(callable, builtinSelf)
	case m.is(callable, m.types.method):
		return m.pointer(callable, methodSelf)
	}
	return 0
}
