package cpython

import (
	"slices"
	"strings"
)

// managers returns the objects whose with statements a frame is inside. Each
// has its exit method on the value stack, which must be read only as far as the
// current exception handler keeps it: above that lie the remains of statements
// that have ended, and the method of one that is still being entered.
func (m *memory) managers(f *frame) []uint64 {
	kept := m.references(m.valueStack(f.addr), m.keptDepth(f))
	var found []uint64
	for i, object := range kept {
		self := m.bound(object)
		// From 3.14 a method lies beside its object, and is not bound to it.
		if self == 0 && m.minor >= 14 && i+1 < len(kept) {
			self = kept[i+1]
		}
		if self != 0 && m.isExit(object) {
			found = append(found, self)
		}
	}
	return found
}

func (m *memory) keptDepth(f *frame) uint64 {
	if m.minor >= 11 {
		return handlerDepth(m.blob(m.pointer(m.codeObject(f.addr), codeHandlers)), f.offset)
	}
	blocks := m.integer(f.addr, frameBlockCount)
	if blocks <= 0 {
		return 0
	}
	return uint64(m.integer(f.addr+uint64(blocks-1)*m.size(frameBlockSize), frameBlockLevel))
}

// isExit reports whether a callable is an __exit__ or __aexit__.
func (m *memory) isExit(callable uint64) bool {
	if m.is(callable, m.types.method) {
		callable = m.pointer(callable, methodFunction)
	}
	var name string
	switch {
	case m.is(callable, m.types.function):
		name, _ = m.text(m.pointer(callable, functionName))
	case m.is(callable, m.types.descriptor):
		name, _ = m.text(m.pointer(callable, descriptorName))
	case m.bound(callable) != 0:
		name = m.pages.CString(m.wordAt(m.pointer(callable, builtinDefinition)))
	}
	return strings.HasSuffix(name, "__exit__") || strings.HasSuffix(name, "__aexit__")
}

// heldLocks returns the objects that a stack has entered with with statements
// and still holds. A condition variable stands for its lock, which it lets go
// of while it waits. file is the module that has the class Condition.
func (m *memory) heldLocks(frames []frame, file string) []uint64 {
	var held, released []uint64
	for i := range frames {
		f := &frames[i]
		if f.in(file, "wait") {
			released = append(released, m.attribute(m.self(f.addr), "_lock"))
		}
		managers := m.managers(f)
		if len(managers) > 0 && m.mayHaveReleased(frames[:i+1]) {
			continue
		}
		for _, manager := range managers {
			if m.className(manager) == "Condition" {
				manager = m.attribute(manager, "_lock")
			}
			held = append(held, manager)
		}
	}
	return slices.DeleteFunc(held, func(lock uint64) bool { return slices.Contains(released, lock) })
}

// mayHaveReleased reports whether the last of some frames may have let go of a
// lock inside its with statement: its code mentions release, or that of a
// function of the same file which it has called.
func (m *memory) mayHaveReleased(frames []frame) bool {
	file := frames[len(frames)-1].code.file
	// A recursion may have thousands of frames, each with a with statement.
	const nearest = 16
	for _, f := range frames[max(len(frames)-nearest, 0):] {
		if f.code.file != file {
			continue
		}
		for name := range m.items(m.pointer(m.codeObject(f.addr), codeNames)) {
			if m.isText(name, "release") {
				return true
			}
		}
	}
	return false
}
