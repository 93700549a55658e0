package cpython

import (
	"sync"

	"gostack/internal/format/decode"
)

const (
	pageSize = 4096
	// maxPages bounds what one memory keeps, to 16 MiB.
	maxPages = 4096
)

type page struct {
	data [pageSize]byte
	// size is how much of data could be read.
	size int
}

// pages are reused, since touching fresh memory would lengthen a thread's hold.
var pages = sync.Pool{New: func() any { return new(page) }}

// A memory reads an interpreter's objects. It reads each page once, so it shows
// one moment only, and a second look needs another memory. What cannot be read
// is 0, which no reader takes for an object. It is not safe for concurrent use.
type memory struct {
	*installation
	read  func(p []byte, addr uint64) int
	pages map[uint64]*page
	// blobs has the bytes objects that have been copied, and blobBytes their size in all.
	blobs     map[uint64][]byte
	blobBytes uint64
}

func (py *installation) open(read func(p []byte, addr uint64) int) *memory {
	return &memory{installation: py, read: read, pages: map[uint64]*page{}, blobs: map[uint64][]byte{}}
}

// forget drops all that has been read. The memory can still be used.
func (m *memory) forget() {
	m.dropPages()
	clear(m.blobs)
	m.blobBytes = 0
}

func (m *memory) dropPages() {
	for _, p := range m.pages {
		pages.Put(p)
	}
	clear(m.pages)
}

// rest returns the bytes from an address to the end of its page, which are valid until the next read.
func (m *memory) rest(addr uint64) []byte {
	start := addr &^ (pageSize - 1)
	if start == 0 {
		return nil
	}
	p := m.pages[start]
	if p == nil {
		if len(m.pages) == maxPages {
			m.dropPages()
		}
		p, _ = pages.Get().(*page)
		p.size = m.read(p.data[:], start)
		m.pages[start] = p
	}
	return decode.From(p.data[:p.size], addr-start)
}

// copyOf returns n bytes, or nil if some are not there. The caller bounds n.
func (m *memory) copyOf(addr, n uint64) []byte {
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

// unsigned reads a number of some bytes.
func (m *memory) unsigned(addr, size uint64) uint64 {
	data := m.rest(addr)
	if uint64(len(data)) < size {
		data = m.copyOf(addr, size)
	}
	return decode.Uint(data, 0, int(size))
}

func (m *memory) wordAt(addr uint64) uint64 { return m.unsigned(addr, m.word) }

// fitting cuts the length of an array of some words an item to a bound, and to 0
// if its end is not there, so that a wild length costs nothing.
func (m *memory) fitting(array, count, stride uint64) uint64 {
	count = min(count, maxItems)
	if count == 0 || len(m.rest(array+count*stride*m.word-1)) == 0 {
		return 0
	}
	return count
}

// slot reads item i of an array of words.
func (m *memory) slot(array, i uint64) uint64 { return m.wordAt(array + i*m.word) }

// member reads a field of some bytes. All the fields of a null pointer are 0.
func (m *memory) member(base uint64, f field, size uint64) uint64 {
	if base == 0 {
		return 0
	}
	return m.unsigned(base+m.size(f), size)
}

// pointer reads a field that is a word.
func (m *memory) pointer(base uint64, f field) uint64 { return m.member(base, f, m.word) }

// integer reads a field that is a C int.
func (m *memory) integer(base uint64, f field) int { return int(int32(m.member(base, f, 4))) }

// tiny reads a field that is a signed byte.
func (m *memory) tiny(base uint64, f field) int32 { return int32(int8(m.member(base, f, 1))) }

// cString reads a name that ends with a zero.
func (m *memory) cString(addr uint64) string {
	const longest = 256
	var text []byte
	for len(text) < longest {
		b := byte(m.unsigned(addr+uint64(len(text)), 1))
		if b == 0 {
			break
		}
		text = append(text, b)
	}
	return string(text)
}
