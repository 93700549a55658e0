package vmstructs

import (
	"bytes"
	"sync"

	"gostack/internal/format/decode"
)

// Word is the size of a pointer. Only 64-bit VMs are read.
const Word = 8

const (
	pageSize = 4096
	// maxPages bounds what one Memory keeps, to 16 MiB.
	maxPages = 4096
	// maxCString is far longer than any name that the VM has for its own parts.
	maxCString = 256
)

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

type page struct {
	data [pageSize]byte
	// size is how much of data could be read.
	size int
}

// sparePages are reused, since touching fresh memory costs more than the read.
var sparePages = sync.Pool{New: func() any { return new(page) }}

// A Memory reads each page of a VM once, so a second look needs Forget. What
// cannot be read is 0. It is not safe for concurrent use.
type Memory struct {
	read  Read
	pages map[uint64]*page
}

// NewMemory returns a Memory that has read nothing yet.
func NewMemory(read Read) *Memory { return &Memory{read: read, pages: map[uint64]*page{}} }

// Forget drops all that has been read. The Memory can still be used.
func (m *Memory) Forget() {
	for _, p := range m.pages {
		sparePages.Put(p)
	}
	clear(m.pages)
}

// rest returns the bytes from an address to the end of its page, which are valid until the next read.
func (m *Memory) rest(addr uint64) []byte {
	start := addr &^ (pageSize - 1)
	if start == 0 {
		return nil
	}
	p := m.pages[start]
	if p == nil {
		if len(m.pages) == maxPages {
			m.Forget()
		}
		p, _ = sparePages.Get().(*page)
		p.size = m.read(p.data[:], start)
		m.pages[start] = p
	}
	return decode.From(p.data[:p.size], addr-start)
}

// Bytes returns a copy of n bytes, or nil if some are not there. The caller bounds n.
func (m *Memory) Bytes(addr, n uint64) []byte {
	data := make([]byte, 0, n)
	for uint64(len(data)) < n {
		part := decode.Clip(m.rest(addr+uint64(len(data))), 0, n-uint64(len(data)))
		if len(part) == 0 {
			return nil
		}
		data = append(data, part...)
	}
	return data
}

// Uint reads a number of 1, 2, 4 or 8 bytes.
func (m *Memory) Uint(addr uint64, size int) uint64 {
	data := m.rest(addr)
	if len(data) < size {
		data = m.Bytes(addr, uint64(size))
	}
	return decode.Uint(data, 0, size)
}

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

// CString reads a name that ends with a zero, or returns "".
func (m *Memory) CString(addr uint64) string {
	var text []byte
	for len(text) < maxCString {
		part := m.rest(addr + uint64(len(text)))
		if len(part) == 0 {
			break
		}
		if end := bytes.IndexByte(part, 0); end >= 0 {
			return string(text) + string(part[:end])
		}
		text = append(text, part...)
	}
	return ""
}
