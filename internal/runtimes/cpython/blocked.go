package cpython

import (
	"slices"
	"strings"

	"gostack/internal/format/decode"
	"gostack/internal/source"
)

// blocked is what tells a thread's wait, as it was while the thread was held.
type blocked struct {
	// futex is the word that the thread sleeps on, or 0.
	futex uint64
	timed bool
	// parked is the address that the thread waits for, if the futex is in a
	// record on its own stack, as it is for a PyMutex or a PyEvent from 3.13.
	parked uint64
	// slots are those of the innermost frame. One has the object whose method is waiting.
	slots []uint64
	// running is set for a thread that is in no system call.
	running bool
	gil     gil
}

func (m *memory) readBlocked(t *source.Thread, state threadState, frames []frame) blocked {
	if state.addr == 0 {
		return blocked{}
	}
	b := blocked{gil: m.readGIL(state.interp), running: t.Call.Name == ""}
	if t.Call.Name != "futex" {
		return b
	}
	b.futex = t.Call.Args[0]
	b.timed = t.Call.Args[3] != 0
	if m.minor >= 13 {
		b.parked = decode.Uint(t.Stack.Bytes(b.futex-m.word, m.word), 0, int(m.word))
	}
	if len(frames) > 0 {
		b.slots = m.slots(frames[0].addr)
	}
	return b
}

// isOn reports whether the thread waits on something in some bytes of memory,
// or on a semaphore or mutex that they point to.
func (b *blocked) isOn(m *memory, start, size uint64) bool {
	if b.parked != 0 && b.parked-start < size {
		return true
	}
	for i := range size / m.word {
		if word := m.slot(start, i); word != 0 && (word == b.futex || word == b.parked) {
			return true
		}
	}
	return false
}

// isOnObject is isOn for the fields of an object that is written in C.
func (b *blocked) isOnObject(m *memory, object uint64) bool {
	const maxSize = 256
	size := min(m.pointer(m.typeOf(object), typeBasicSize), maxSize)
	return size > m.size(objectSize) && b.isOn(m, object+m.size(objectSize), size-m.size(objectSize))
}

// in reports whether a frame is in a file of the standard library, such as
// "asyncio/locks.py", and in one of some functions, if any are given.
func (f *frame) in(file string, functions ...string) bool {
	return strings.HasSuffix(f.code.file, "/"+file) && (len(functions) == 0 || slices.Contains(functions, f.code.shortName()))
}

// samePlace reports whether two readings of a stack have it at the same instructions.
func samePlace(a, b []frame) bool {
	return slices.EqualFunc(a, b, func(a, b frame) bool {
		return a.addr == b.addr && a.offset == b.offset && a.code.name == b.code.name
	})
}
