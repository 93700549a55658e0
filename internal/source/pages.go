package source

import (
	"bytes"
	"sync"

	"gostack/internal/format/decode"
)

const (
	pageSize = 4096
	// maxPages bounds what one Pages keeps, to 16 MiB.
	maxPages = 4096
	// maxCString is far longer than any name that a runtime has for its own parts.
	maxCString = 256
)

type page struct {
	data [pageSize]byte
	// size is how much of data could be read.
	size int
}

// sparePages are reused, since touching fresh memory costs more than the read.
var sparePages = sync.Pool{New: func() any { return new(page) }}

// Pages serves many small reads of a process with one read of each page. So it
// shows one moment only, and a second look needs Forget. What cannot be read is
// 0. It is not safe for concurrent use.
type Pages struct {
	read  func(p []byte, addr uint64) int
	known map[uint64]*page
}

// NewPages returns a Pages that has read nothing yet.
func NewPages(read func(p []byte, addr uint64) int) Pages {
	return Pages{read: read, known: map[uint64]*page{}}
}

// Forget drops all that has been read.
func (m Pages) Forget() {
	for _, p := range m.known {
		sparePages.Put(p)
	}
	clear(m.known)
}

// rest returns the bytes from an address to the end of its page, which are valid until the next read.
func (m Pages) rest(addr uint64) []byte {
	start := addr &^ (pageSize - 1)
	if start == 0 {
		return nil
	}
	p := m.known[start]
	if p == nil {
		if len(m.known) == maxPages {
			m.Forget()
		}
		p, _ = sparePages.Get().(*page)
		p.size = m.read(p.data[:], start)
		m.known[start] = p
	}
	return decode.From(p.data[:p.size], addr-start)
}

// Has reports whether an address can be read.
func (m Pages) Has(addr uint64) bool { return len(m.rest(addr)) > 0 }

// Bytes returns a copy of n bytes, or nil if some are not there. The caller bounds n.
func (m Pages) Bytes(addr, n uint64) []byte {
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
func (m Pages) Uint(addr uint64, size int) uint64 {
	data := m.rest(addr)
	if len(data) < size {
		data = m.Bytes(addr, uint64(size))
	}
	return decode.Uint(data, 0, size)
}

// CString reads a name that ends with a zero. It returns "" if the end is not there.
func (m Pages) CString(addr uint64) string {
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
