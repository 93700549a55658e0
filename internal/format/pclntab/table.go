// Package pclntab reads the function table that every Go program carries,
// stripped or not: names, lines, inlined calls and frame sizes. It reads the
// formats of Go 1.18 on, in place, and never looks at a version number or at a
// running process. Addresses are link-time addresses.
//
// debug/gosym is not used: it has no inline trees and no frame sizes.
package pclntab

import (
	"bytes"
	"sort"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
)

// A Table is one module's function table. It is safe for concurrent use.
type Table struct {
	Module

	arch *arch.Arch
	// go118 is set for the format of Go 1.18 and 1.19.
	go118 bool
	// quantum is the unit in which pc tables count addresses.
	quantum uint64
	text    uint64
	count   int
	// wrapperID is the function id of compiler-made wrappers, which differs
	// between Go versions.
	wrapperID byte
	// hasLines is set if the lines and the inline trees passed their checks.
	hasLines bool
	// hasStackMaps is set if the stack maps did.
	hasStackMaps bool

	names, units, files, values, functions, funcdata []byte
}

// The functions start with an index, sorted by address. An entry of it has two
// offsets: that of the code in the text, and that of the function's record.
const indexEntrySize = 8

// entry returns the address of a function. For t.count it is the end of the last.
func (t *Table) entry(i int) uint64 {
	return t.text + decode.Uint(t.functions, uint64(i)*indexEntrySize, 4)
}

func (t *Table) function(i int) Func {
	record := decode.From(t.functions, decode.Uint(t.functions, uint64(i)*indexEntrySize+4, 4))
	return Func{Start: t.entry(i), End: t.entry(i + 1), table: t, record: record}
}

func (t *Table) isWrapper(id byte) bool { return id != 0 && id == t.wrapperID }

// Find returns the Go function that holds an address. t may be nil.
func (t *Table) Find(addr uint64) (Func, bool) {
	if t == nil || addr < t.entry(0) || addr >= t.entry(t.count) {
		return Func{}, false
	}
	fn := t.function(sort.Search(t.count-1, func(i int) bool { return t.entry(i+1) > addr }))
	return fn, fn.isGo()
}

// Named returns the first function of a name.
func (t *Table) Named(name string) (Func, bool) {
	want := append([]byte(name), 0)
	for i := range t.count {
		if fn := t.function(i); bytes.HasPrefix(decode.From(t.names, fn.field(nameField)), want) {
			return fn, true
		}
	}
	return Func{}, false
}
