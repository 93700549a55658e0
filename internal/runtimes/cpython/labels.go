package cpython

import (
	"strings"
	"unicode"

	"gostack/stack"
)

// labels finds the name of the variable that has an object. The zero value is ready.
type labels struct {
	// byOwner has the name of each value, for each dict that has been looked at.
	byOwner map[dict]map[uint64]uint64
}

// resource describes an object that a stack waits on.
func (l *labels) resource(m *memory, kind stack.WaitKind, class string, object uint64, frames []frame) stack.Resource {
	return stack.Resource{Kind: kind, Type: class, Address: stack.Address(object), Variable: l.of(m, object, frames)}
}

// of returns a name such as "orders" for a global, or "Pool.lock" for an
// attribute, or "". Local names are not used: each caller has its own.
func (l *labels) of(m *memory, object uint64, frames []frame) string {
	const nearFrames = 8
	frames = frames[:min(len(frames), nearFrames)]
	for i := range frames {
		if name := l.keyOf(m, m.asDict(m.pointer(frames[i].addr, frameGlobals)), object); name != "" {
			return name
		}
	}
	for i := range frames {
		self := m.self(frames[i].addr)
		if name := l.keyOf(m, m.attributes(self), object); name != "" {
			return m.className(self) + "." + name
		}
	}
	return ""
}

func (l *labels) keyOf(m *memory, d dict, object uint64) string {
	keys, known := l.byOwner[d]
	if !known {
		keys = map[uint64]uint64{}
		for key, value := range m.entries(d) {
			if keys[value] == 0 {
				keys[value] = key
			}
		}
		if l.byOwner == nil {
			l.byOwner = map[dict]map[uint64]uint64{}
		}
		l.byOwner[d] = keys
	}
	name, _ := m.text(keys[object])
	// A program can put any key into these dicts, and data must not be shown.
	if strings.ContainsFunc(name, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		return ""
	}
	return name
}
