package vmstructs

import (
	"gostack/internal/format/decode"
	"gostack/internal/source"
)

// Word is the size of a pointer. Only 64-bit VMs are read.
const Word = 8

// A Read reads a process's memory, and returns how many bytes it could.
type Read func(p []byte, addr uint64) int

// Bytes returns n bytes, or nil if some are not there. The caller bounds n.
func (read Read) Bytes(addr, n uint64) []byte {
	data := make([]byte, n)
	if n == 0 || read(data, addr) != len(data) {
		return nil
	}
	return data
}

// Get is Memory.Get for a value that is read alone, or that must be fresh.
func (read Read) Get(base uint64, f Field) uint64 {
	if base == 0 {
		return 0
	}
	f.Offset += base
	return read.Static(f)
}

// Static is Memory.Static for a value that is read alone, or that must be fresh.
func (read Read) Static(f Field) uint64 {
	return decode.Uint(read.Bytes(f.Offset, uint64(f.Size)), 0, f.Size)
}

// A Memory reads the fields of a VM's structures, from pages that it reads once.
type Memory struct{ source.Pages }

// NewMemory returns a Memory that has read nothing yet.
func NewMemory(read Read) *Memory { return &Memory{source.NewPages(read)} }

// Word reads a pointer.
func (m *Memory) Word(addr uint64) uint64 { return m.Uint(addr, Word) }

// Get reads a field of a structure. It is 0 for a null pointer, or a field that the VM lacks.
func (m *Memory) Get(base uint64, f Field) uint64 {
	if base == 0 || !f.Found {
		return 0
	}
	return m.Uint(base+f.Offset, f.Size)
}

// Int is Get for a signed field.
func (m *Memory) Int(base uint64, f Field) int64 { return f.signed(m.Get(base, f)) }

// Static reads a static field, or a flag. It is 0 for one that the VM lacks.
func (m *Memory) Static(f Field) uint64 {
	if !f.Found {
		return 0
	}
	return m.Uint(f.Offset, f.Size)
}
