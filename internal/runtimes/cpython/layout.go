package cpython

import (
	"errors"
	"fmt"

	"gostack/internal/format/decode"
)

// A field is one number of a layout: an offset, a size or a constant.
type field uint8

// offsets has the value of each field. One that a version lacks is 0.
type offsets [fieldCount]int32

// A build is what decides a layout.
type build struct {
	arch         string
	minor        int
	freeThreaded bool
}

// A table is what the headers of a build say. From 3.13 an interpreter has a
// table of its own, and ours has only where to look in that, and what it leaves out.
type table struct {
	build
	offsets
}

// A layout is how one interpreter lays out its structures.
type layout struct {
	build
	at   offsets
	word uint64
}

// The start of the interpreter's own table.
const (
	cookie         = "xdebugpy"
	versionAt      = 8
	freeThreadedAt = 16
	// ownTableSize is more than any version's table takes.
	ownTableSize = 2048
)

// firstSelfDescribing is the first version whose _PyRuntime starts with a table.
const firstSelfDescribing = 13

// newLayout returns the layout of a version. own is the start of _PyRuntime.
func newLayout(arch string, word int, minor int, own []byte) (*layout, error) {
	l := &layout{build: build{arch: arch, minor: minor}, word: uint64(word)}
	if minor >= firstSelfDescribing {
		if string(decode.Clip(own, 0, uint64(len(cookie)))) != cookie || int(decode.Uint(own, versionAt+2, 1)) != minor {
			return nil, errors.New("its table of offsets cannot be read")
		}
		l.freeThreaded = decode.Uint(own, freeThreadedAt, 8) != 0
	}
	for i := range tables {
		if tables[i].build == l.build {
			l.at = tables[i].offsets
			return l, l.complete(own)
		}
	}
	return nil, fmt.Errorf("no layout is known for %s", arch)
}

// complete takes from the interpreter's own table all that it gives.
func (l *layout) complete(own []byte) error {
	// The largest structure, an interpreter's state, has about 200 kB.
	const maxOffset = 16 << 20
	for f, value := range l.at {
		if value < told {
			continue
		}
		given := decode.Slice(own, uint64(value-told), 8)
		if given == nil || decode.Uint(given, 0, 8) > maxOffset {
			return errors.New("its table of offsets is damaged")
		}
		l.at[f] = int32(decode.Uint(given, 0, 8))
	}
	// It gives these within the interpreter's state, but a GIL may be another interpreter's.
	l.at[gilLocked] -= l.at[gilStart]
	l.at[gilHolder] -= l.at[gilStart]
	return nil
}

// size returns a field as a distance. One that is negative wraps round, and so can still be added.
func (l *layout) size(f field) uint64 { return uint64(l.at[f]) }

// A fact is a size that a type of the interpreter records, and that a layout must agree with.
type fact struct {
	typeName string
	at       uint64
	size     uint64
}

// check compares the layout with what the interpreter's types say of themselves.
func (m *memory) check() error {
	facts := []fact{
		{"code", m.types.code, m.size(codeSize)},
		{"tuple", m.types.tuple, m.size(tupleItems)},
		{"bytes", m.types.bytes, m.size(bytesData) + 1},
		{"str", m.types.str, m.size(strWide) + m.word},
	}
	if m.minor <= 10 {
		facts = append(facts, fact{"frame", m.types.frame, m.size(frameSize)})
	}
	for _, f := range facts {
		if m.nameOfType(f.at) != f.typeName || m.pointer(f.at, typeBasicSize) != f.size {
			return fmt.Errorf("its %s objects are not laid out as that version's are", f.typeName)
		}
	}
	return nil
}
