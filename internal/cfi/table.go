package cfi

import (
	"cmp"
	"slices"
	"sort"
	"sync"

	"gostack/internal/format/decode"
)

// A Table is one .eh_frame or .debug_frame section. Addresses are link-time
// addresses. It is safe for concurrent use.
type Table struct {
	data []byte
	addr uint64
	word int
	// debug selects .debug_frame's encoding of pointers and CIE references.
	debug bool

	// search is .eh_frame_hdr's sorted table, of offsets from searchBase.
	search     []byte
	searchBase uint64

	once  sync.Once
	index []indexEntry // built only if there is no search table
}

type indexEntry struct{ start, offset uint64 }

// FromHeader opens the .eh_frame that an .eh_frame_hdr at addr points to, or
// returns nil. at gives the file's bytes from an address on.
func FromHeader(addr uint64, word int, at func(addr uint64) []byte) *Table {
	header := Table{data: at(addr), addr: addr, word: word}
	c := decode.At(header.data, 0)
	version, frameEncoding, countEncoding, tableEncoding := c.Byte(), c.Byte(), c.Byte(), c.Byte()
	frame := header.pointer(&c, frameEncoding)
	if version != 1 || c.Failed {
		return nil
	}
	t := EHFrame(at(frame), frame, word)
	if tableEncoding == dataRelative|signed4 && countEncoding != omitted {
		count := header.pointer(&c, countEncoding)
		t.search = decode.Clip(header.data, c.Offset(), 8*count)
		t.searchBase = addr
	}
	return t
}

// EHFrame opens an .eh_frame that is linked at addr.
func EHFrame(data []byte, addr uint64, word int) *Table {
	return &Table{data: data, addr: addr, word: word}
}

// DebugFrame opens a .debug_frame.
func DebugFrame(data []byte, word int) *Table {
	return &Table{data: data, word: word, debug: true}
}

// Row returns the rules at an address, or nil if the table has none that can
// be read. t may be nil.
func (t *Table) Row(addr uint64) *Row {
	f, ok := t.find(addr)
	if !ok {
		return nil
	}
	return t.interpret(&f, addr)
}

// Bounds returns the range of the entry that covers an address. t may be nil.
func (t *Table) Bounds(addr uint64) (start, end uint64, ok bool) {
	f, ok := t.find(addr)
	return f.start, f.start + f.size, ok
}

func (t *Table) find(addr uint64) (fde, bool) {
	if t == nil {
		return fde{}, false
	}
	count := len(t.search) / 8
	entry := t.searchEntry
	if count == 0 {
		t.once.Do(t.buildIndex)
		count = len(t.index)
		entry = func(i int) indexEntry { return t.index[i] }
	}
	i := sort.Search(count, func(i int) bool { return entry(i).start > addr })
	if i == 0 {
		return fde{}, false
	}
	f, ok := t.readFDE(entry(i - 1).offset)
	return f, ok && addr-f.start < f.size
}

func (t *Table) searchEntry(i int) indexEntry {
	c := decode.At(t.search, uint64(i)*8)
	start := t.wrap(t.searchBase + uint64(c.Int(4)))
	return indexEntry{start, t.wrap(t.searchBase + uint64(c.Int(4)) - t.addr)}
}

// maxEntries bounds an index that we build ourselves.
const maxEntries = 4 << 20

func (t *Table) buildIndex() {
	for c := decode.At(t.data, 0); c.More() && len(t.index) < maxEntries; {
		offset := c.Offset()
		length, _ := c.Length()
		c.Bytes(length)
		if length == 0 && !t.debug {
			break // An empty entry ends an .eh_frame.
		}
		// Linkers leave the entries of discarded functions at address zero.
		if f, ok := t.readFDE(offset); ok && f.size > 0 && f.start != 0 {
			t.index = append(t.index, indexEntry{f.start, offset})
		}
	}
	slices.SortFunc(t.index, func(a, b indexEntry) int { return cmp.Compare(a.start, b.start) })
}

func (t *Table) wrap(addr uint64) uint64 {
	if t.word == 4 {
		return addr & 0xffffffff
	}
	return addr
}
