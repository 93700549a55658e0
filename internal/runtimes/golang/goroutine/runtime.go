// Package goroutine finds the goroutines of a Go program from outside, without
// DWARF or symbols. It learns the layout of the runtime's structures from the
// type descriptors that every Go program carries. It stops and walks nothing.
package goroutine

import (
	"errors"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
	"gostack/internal/format/elffile"
	"gostack/internal/format/pclntab"
	"gostack/internal/source"
)

// A Program is a module with a Go runtime, loaded in some process.
type Program struct {
	Arch  *arch.Arch
	File  *elffile.File
	Table *pclntab.Table
	Bias  uint64
	// Read reads the process's memory, and returns how many bytes it could.
	Read     func(p []byte, addr uint64) int
	Mappings func() source.Mappings
	// Warn, unless it is nil, is told of a part of the goroutines that cannot
	// be read. It may be told the same many times.
	Warn func(error)
}

// A Runtime is the Go runtime of one process.
type Runtime struct {
	Program
	layout
	// allgs and allm have the addresses of the variables that look like the
	// runtime's lists of goroutines and of threads. A look-alike leads to only
	// part of a list.
	allgs, allm []uint64
	// reasonsAt is the address of the array of wait reasons, or 0.
	reasonsAt uint64
	reasons   map[byte]string
}

// ErrStarting means that the runtime has no goroutine yet.
var ErrStarting = errors.New("its list of goroutines was not found; it may not have started yet")

// Open reads a program's runtime, and refuses one whose structures are not as
// this package reads them. Call it under elffile.Guard.
func Open(p Program) (*Runtime, error) {
	if p.Table.BSS == (pclntab.Span{}) {
		return nil, errors.New("its module data does not list its variables as Go 1.18 to 1.27 do")
	}
	r := &Runtime{Program: p, reasons: map[byte]string{}}
	if err := r.learnLayout(); err != nil {
		return nil, err
	}
	r.findLists()
	if len(r.allgs) == 0 {
		return nil, ErrStarting
	}
	if err := r.learnStates(); err != nil {
		return nil, err
	}
	return r, nil
}

func (p *Program) warn(err error) {
	if p.Warn != nil {
		p.Warn(err)
	}
}

func (p *Program) word() uint64 { return uint64(p.Arch.Word) }

// bytes returns n bytes of memory, or nil.
func (p *Program) bytes(addr, n uint64) []byte {
	data := make([]byte, n)
	if addr == 0 || p.Read(data, addr) < len(data) {
		return nil
	}
	return data
}

// pointer returns the word at an address, or 0.
func (p *Program) pointer(addr uint64) uint64 { return p.at(p.bytes(addr, p.word()), 0) }

// at returns the word at an offset into data, or 0.
func (p *Program) at(data []byte, offset uint64) uint64 {
	return decode.Uint(data, offset, p.Arch.Word)
}

// maxText bounds a wait reason, or a label's key or value.
const maxText = 1024

// text returns the Go string whose header starts data.
func (p *Program) text(header []byte) string {
	return string(p.bytes(p.at(header, 0), min(p.at(header, p.word()), maxText)))
}
