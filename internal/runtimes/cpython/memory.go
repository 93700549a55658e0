package cpython

import "gostack/internal/source"

// A memory reads an interpreter's objects. It reads each page once, so it shows
// one moment only, and a second look needs another memory. What cannot be read
// is 0, which no reader takes for an object. It is not safe for concurrent use.
type memory struct {
	*installation
	pages source.Pages
	// blobs has the bytes objects that have been copied, and blobBytes their size in all.
	blobs     map[uint64][]byte
	blobBytes uint64
}

func (py *installation) open(read func(p []byte, addr uint64) int) *memory {
	return &memory{installation: py, pages: source.NewPages(read), blobs: map[uint64][]byte{}}
}

// forget drops all that has been read. The memory can still be used.
func (m *memory) forget() {
	m.pages.Forget()
	clear(m.blobs)
	m.blobBytes = 0
}

// unsigned reads a number of some bytes.
func (m *memory) unsigned(addr, size uint64) uint64 { return m.pages.Uint(addr, int(size)) }

func (m *memory) wordAt(addr uint64) uint64 { return m.unsigned(addr, m.word) }

// fitting cuts the length of an array of some words an item to a bound, and to 0
// if its end is not there, so that a wild length costs nothing.
func (m *memory) fitting(array, count, stride uint64) uint64 {
	count = min(count, maxItems)
	if count == 0 || !m.pages.Has(array+count*stride*m.word-1) {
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
