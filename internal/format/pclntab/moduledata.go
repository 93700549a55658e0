package pclntab

import (
	"bytes"
	"debug/elf"
	"encoding/binary"

	"gostack/internal/format/decode"
	"gostack/internal/format/elffile"
)

// A Span is a range of link-time addresses.
type Span struct{ Start, End uint64 }

// A Module holds the parts of runtime.moduledata that lead to the runtime's
// variables and types.
type Module struct {
	// Data and BSS hold the variables with pointers. They are empty if
	// moduledata does not have them where they have always been.
	Data, BSS Span
	// Types lists the places where the type descriptors may lie, the likeliest
	// first. Only finding a known descriptor tells which place is right.
	Types []Span
}

// moduledata is the start of runtime.moduledata, as words. The table's header
// cannot replace it, because that has no text address from Go 1.26 on.
type moduledata [64]uint64

// These positions in moduledata have held since Go 1.18. Releases insert fields
// after them, so what comes later is searched for.
const (
	namesWord       = 1
	minPCWord       = 20
	maxPCWord       = 21
	textWord        = 22
	dataWord        = 26
	bssWord         = 28
	firstMovingWord = 32
)

// findModuledata recognises moduledata by its first two words, which point at
// the table and at the table's names.
func findModuledata(f *elffile.File, table, names uint64) (moduledata, bool) {
	if m, found := storedModuledata(f, table, names); found {
		return m, true
	}
	m := relocatedModuledata(f, table)
	return m, m[namesWord] == names
}

func storedModuledata(f *elffile.File, table, names uint64) (m moduledata, found bool) {
	start := binary.LittleEndian.AppendUint64(nil, table)[:f.Word]
	start = binary.LittleEndian.AppendUint64(start, names)[:2*f.Word]
	for i := range f.Segments {
		segment := &f.Segments[i]
		if segment.Type != elf.PT_LOAD || segment.Flags&elf.PF_W == 0 {
			continue
		}
		data := f.Contents(segment)
		at := bytes.Index(data, start)
		if at < 0 {
			continue
		}
		c := decode.At(data, uint64(at))
		for word := range m {
			m[word] = c.Uint(f.Word)
		}
		return m, true
	}
	return m, false
}

// relocatedModuledata reads moduledata from the relocations of a
// position-independent file whose linker left its pointers zero.
func relocatedModuledata(f *elffile.File, table uint64) (m moduledata) {
	var start uint64
	for r := range f.Relocations() {
		if r.Addend == table {
			start = r.Addr
			break
		}
	}
	for r := range f.Relocations() {
		if word := (r.Addr - start) / uint64(f.Word); word < uint64(len(m)) {
			m[word] = r.Addend
		}
	}
	return m
}

func (m *moduledata) module(f *elffile.File, go118 bool) Module {
	module := Module{Types: m.typePlaces(f, go118)}
	data := Span{m[dataWord], m[dataWord+1]}
	bss := Span{m[bssWord], m[bssWord+1]}
	if data.End <= bss.Start && mayHoldVariables(f, data) && mayHoldVariables(f, bss) {
		module.Data = data
		module.BSS = bss
	}
	return module
}

// mayHoldVariables tells a section of variables from the padding between two.
func mayHoldVariables(f *elffile.File, span Span) bool {
	// The runtime's own variables take more than this in either section.
	const minSize = 1 << 10
	return isLoaded(f, span, elf.PF_W) && span.End-span.Start >= minSize
}

func (m *moduledata) typePlaces(f *elffile.File, go118 bool) []Span {
	usualWord := 37
	if go118 {
		usualWord = 35
	}
	var usual, others []Span
	for word := firstMovingWord; word+2 < len(m); word++ {
		// Go 1.27 has a length between the start and the end.
		place := Span{m[word], max(m[word+1], m[word+2])}
		switch {
		case place.Start == 0 || place.End <= place.Start || len(f.At(place.Start)) == 0:
		case word == usualWord:
			usual = append(usual, place)
		default:
			others = append(others, place)
		}
	}
	return append(usual, others...)
}

// isLoaded reports whether both ends of a span lie in segments that have a permission.
func isLoaded(f *elffile.File, span Span, permission elf.ProgFlag) bool {
	loaded := func(addr uint64) bool {
		for i := range f.Segments {
			s := &f.Segments[i]
			if s.Holds(addr) && s.Flags&permission != 0 {
				return true
			}
		}
		return false
	}
	return span.Start < span.End && loaded(span.Start) && loaded(span.End-1)
}
