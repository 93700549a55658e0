package leaks

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"gostack/internal/format/decode"
)

// A variable is a stackObject in one frame.
type variable struct {
	start, size, pointerSize uint64
	reached                  bool
}

// scanGoroutine marks from a goroutine that can run.
func (m *marker) scanGoroutine(g *g) {
	structure := m.copied(g.addr, m.g.size)
	m.scan(structure)
	if !m.scanByMaps(g, structure) {
		m.scan(g.stack)
	}
}

// scanByMaps marks from only those words of a stack that its code will still
// use. It returns false if the maps do not cover the stack.
func (m *marker) scanByMaps(g *g, structure []byte) bool {
	// A panic goes on in a frame at another place than its return address.
	if m.at(structure, m.g.panics) != 0 {
		return false
	}
	var whole bool
	if m.frames, whole = m.framesOf(g, m.frames[:0], math.MaxInt); !whole {
		return false
	}
	m.listVariables()
	var inStack []uint64
	note := func(word uint64) {
		if g.bounds.Holds(word) {
			inStack = append(inStack, word)
		} else {
			m.reach(word)
		}
	}
	noteAll := func(data []byte) {
		for word := range m.words(data) {
			note(word)
		}
	}
	noteAll(structure)
	for _, f := range m.frames {
		for word := range m.pointersOf(g, f) {
			note(word)
		}
	}
	if !m.eachDefer(g, m.at(structure, m.g.defers), noteAll) {
		return false
	}
	for len(inStack) > 0 {
		if v := m.variableAt(pop(&inStack)); v != nil && !v.reached {
			v.reached = true
			noteAll(decode.Clip(g.stack, v.start-g.stackStart(), v.pointerSize))
		}
	}
	return true
}

// eachDefer visits the records of a goroutine's deferred calls, which are on
// its stack or in the heap. It returns false if it has not seen them all.
func (m *marker) eachDefer(g *g, record uint64, visit func([]byte)) bool {
	const maxDefers = 1 << 12
	for range maxDefers {
		if record == 0 {
			return true
		}
		data := m.copied(record, m.deferSize)
		if g.bounds.Holds(record) {
			data = decode.Slice(g.stack, record-g.stackStart(), m.deferSize)
		}
		if data == nil {
			return false
		}
		visit(data)
		record = m.at(data, m.deferLink)
	}
	return false
}

// listVariables places the stack objects of the frames, in order of address.
func (m *marker) listVariables() {
	m.addressed = m.addressed[:0]
	for _, f := range m.frames {
		for _, o := range f.objects {
			start := f.argsStart + uint64(o.offset)
			if o.offset < 0 {
				start = f.localsEnd + uint64(o.offset)
			}
			// A function that is still in its prologue has no locals yet.
			if start >= f.sp {
				m.addressed = append(m.addressed, variable{start: start, size: o.size, pointerSize: o.pointerSize})
			}
		}
	}
	slices.SortFunc(m.addressed, func(a, b variable) int { return cmp.Compare(a.start, b.start) })
}

func (m *marker) variableAt(addr uint64) *variable {
	after := sort.Search(len(m.addressed), func(i int) bool { return m.addressed[i].start > addr })
	if after == 0 {
		return nil
	}
	if v := &m.addressed[after-1]; addr-v.start < v.size {
		return v
	}
	return nil
}
