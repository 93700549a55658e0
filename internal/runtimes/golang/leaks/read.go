package leaks

import (
	"iter"
	"slices"

	"gostack/internal/source"
)

// A reader reads the process's memory, and returns how many bytes it could.
type reader func(p []byte, addr uint64) int

// bytes returns n bytes of memory, or nil.
func (read reader) bytes(addr, n uint64) []byte {
	data := make([]byte, n)
	if read(data, addr) < len(data) {
		return nil
	}
	return data
}

// batchSize is how many structures to read at once, which bounds the scratch memory.
const batchSize = 4096

// readEach iterates over the bytes at some addresses, with the index of each.
// Those that cannot be read are nil.
func (s *search) readEach(read reader, addrs []uint64, size uint64) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		index := 0
		var spans []source.Span
		for batch := range slices.Chunk(addrs, batchSize) {
			spans = spans[:0]
			for _, addr := range batch {
				spans = append(spans, source.Span{Start: addr, End: addr + min(size, ^addr)})
			}
			for _, data := range s.Gather(read, spans) {
				if !yield(index, data) {
					return
				}
				index++
			}
		}
	}
}

// words iterates over the words of data.
func (s *search) words(data []byte) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for at := uint64(0); at+s.word <= uint64(len(data)); at += s.word {
			if !yield(s.at(data, at)) {
				return
			}
		}
	}
}

// readPointers returns the elements of a slice variable, unless they are more
// than a limit or cannot be read.
func (s *search) readPointers(variable, limit uint64) ([]uint64, bool) {
	read := reader(s.Read)
	header := read.bytes(variable, 2*s.word)
	length := s.at(header, s.word)
	if length == 0 || length > limit {
		return nil, false
	}
	array := read.bytes(s.at(header, 0), length*s.word)
	return slices.Collect(s.words(array)), array != nil
}

// isAnonymous reports whether an address is aligned, and in memory that the
// runtime may have allocated. Reading any other could wait for a file.
func (s *search) isAnonymous(addr uint64, mappings source.Mappings) bool {
	if addr%s.word != 0 {
		return false
	}
	m := mappings.Find(addr)
	return m != nil && m.Write && m.Inode == 0
}
