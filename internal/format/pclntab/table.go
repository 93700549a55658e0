// Package pclntab reads the function table that every Go program carries,
// stripped or not: names, lines, inlined calls and frame sizes. It reads the
// formats of Go 1.18 on, in place. Addresses are link-time addresses.
//
// debug/gosym is not used: it has no inline trees and no frame sizes.
package pclntab

import (
	"bytes"
	"debug/elf"
	"errors"
	"sort"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
	"gostack/internal/format/elffile"
)

const (
	magicGo118 = 0xfffffff0
	magicGo120 = 0xfffffff1
)

// ErrNotGo means that a file holds no Go code.
var ErrNotGo = errors.New("not a Go program")

// A Table is one module's function table. It is safe for concurrent use.
type Table struct {
	Module

	arch    *arch.Arch
	go118   bool
	quantum uint64
	count   int
	// wrapperID is the function id of compiler-made wrappers, which differs
	// between Go versions.
	wrapperID byte

	names, units, files, values, functions, funcdata []byte
}

// Open finds the table of a Go program.
func Open(f *elffile.File) (*Table, error) {
	a := arch.ForELF(f.Machine, f.Word)
	if a == nil || !IsGo(f) {
		return nil, ErrNotGo
	}
	if s := f.Section(".gopclntab"); s != nil {
		return parse(f, a, s.Addr)
	}
	// An external linker merges the table into a section of its own choice.
	for i := range f.Segments {
		s := &f.Segments[i]
		if s.Type != elf.PT_LOAD {
			continue
		}
		data := f.Contents(s)
		for at, tries := 1, 0; at < len(data) && tries < 64; at++ {
			n := bytes.Index(data[at:], []byte{0xff, 0xff, 0xff, 0, 0, byte(instructionSize(a)), byte(a.Word)})
			if n < 0 {
				break
			}
			if at += n; data[at-1]|1 != magicGo120&0xff {
				continue
			}
			if t, err := parse(f, a, s.Addr+uint64(at-1)); err == nil {
				return t, nil
			}
			tries++
		}
	}
	return nil, errors.New("no Go function table found")
}

// IsGo reports whether a file has Go code.
func IsGo(f *elffile.File) bool {
	for _, name := range []string{".gopclntab", ".go.buildinfo", ".note.go.buildid"} {
		if f.Section(name) != nil {
			return true
		}
	}
	for i := range f.Segments {
		if s := &f.Segments[i]; s.Type == elf.PT_NOTE {
			for note := range elffile.Notes(decode.Clip(f.Contents(s), 0, 4096), s.Align) {
				if note.Owner == "Go" {
					return true
				}
			}
		}
	}
	return false
}

func instructionSize(a *arch.Arch) uint64 {
	if a.LR == arch.NoReg {
		return 1
	}
	return 4
}

func parse(f *elffile.File, a *arch.Arch, addr uint64) (*Table, error) {
	data := f.At(addr)
	c := decode.At(data, 0)
	magic := c.Uint(4)
	if magic != magicGo118 && magic != magicGo120 {
		return nil, errors.New("the Go function table is not in a format of Go 1.18 to 1.26")
	}
	c.Bytes(4)
	count := c.Uint(a.Word)
	c.Bytes(2 * uint64(a.Word))
	t := &Table{arch: a, go118: magic == magicGo118, quantum: instructionSize(a)}
	namesAt := decode.Uint(data, c.Offset(), a.Word)
	for _, part := range []*[]byte{&t.names, &t.units, &t.files, &t.values, &t.functions} {
		*part = decode.From(data, c.Uint(a.Word))
	}
	if c.Failed || count == 0 || count >= uint64(len(t.functions))/8 {
		return nil, errors.New("the Go function table is damaged")
	}
	t.count = int(count)
	var found bool
	if t.Module, found = findModule(f, addr, addr+namesAt, t.go118); !found {
		return nil, errors.New("the Go runtime's module data was not found")
	}
	if t.entry(t.count) != t.maxPC {
		return nil, errors.New("the Go function table does not match the text")
	}
	t.funcdata = f.At(t.funcdataAt)
	// The linker marks deferreturn as a wrapper so that tracebacks hide it.
	if fn, ok := t.Named("runtime.deferreturn"); ok {
		t.wrapperID = fn.id()
	}
	return t, nil
}

func (t *Table) entry(i int) uint64 { return t.text + decode.Uint(t.functions, uint64(i)*8, 4) }

func (t *Table) function(i int) Func {
	record := decode.From(t.functions, decode.Uint(t.functions, uint64(i)*8+4, 4))
	return Func{Start: t.entry(i), End: t.entry(i + 1), table: t, record: record}
}

// Find returns the function that holds an address. t may be nil.
func (t *Table) Find(addr uint64) (Func, bool) {
	if t == nil || addr < t.entry(0) || addr >= t.maxPC {
		return Func{}, false
	}
	fn := t.function(sort.Search(t.count-1, func(i int) bool { return t.entry(i+1) > addr }))
	// C code that Go's own linker took in is listed without frame sizes.
	return fn, fn.field(frameSizesField) != 0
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
