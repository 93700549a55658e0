package core

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
)

// maxSegments is sixteen times the mappings that Linux allows by default.
const maxSegments = 1 << 20

var errHeadersCut = errors.New("it is cut short within its headers, and holds no thread's registers")

// A segment is a program header.
type segment struct {
	kind                            elf.ProgType
	flags                           elf.ProgFlag
	offset, addr, fileSize, memSize uint64
}

func (s segment) span() (start, end uint64) { return s.addr, s.addr + s.memSize }

// A layout says what is where in the file.
type layout struct {
	arch *arch.Arch
	// loads are in order of address, and do not overlap.
	loads, noteSegments []segment
	// end is the size that the file needs to hold all its segments.
	end uint64
}

// read returns as many of n bytes at an offset as the file has.
func read(file io.ReaderAt, offset, n uint64) []byte {
	data := make([]byte, n)
	return data[:readInto(data, file, offset)]
}

func readInto(p []byte, file io.ReaderAt, offset uint64) int {
	if offset > math.MaxInt64-uint64(len(p)) {
		return 0
	}
	// The count is enough, since every caller reports what is missing.
	n, _ := file.ReadAt(p, int64(offset))
	return n
}

// readLayout reads the ELF headers. Package elffile wants a whole file in the
// address space, which a 32-bit gostack lacks for a large core.
func readLayout(file io.ReaderAt) (layout, error) {
	head := read(file, 0, sniffSize)
	a, err := coreArch(head)
	if err != nil {
		return layout{}, err
	}
	c := decode.At(head, 24+uint64(a.Word))
	segmentsAt, sectionsAt := c.Uint(a.Word), c.Uint(a.Word)
	c.Bytes(6)
	entrySize, count := c.Uint(2), c.Uint(2)
	if c.Failed {
		return layout{}, errHeadersCut
	}
	if want := 8 + 6*uint64(a.Word); entrySize != want {
		return layout{}, fmt.Errorf("it is damaged: its program headers take %d bytes each, not %d", entrySize, want)
	}
	if count == 0xffff {
		count = largeCount(file, a.Word, segmentsAt, sectionsAt, entrySize)
	}
	if count > maxSegments {
		return layout{}, fmt.Errorf("it has %d segments, past the limit of %d", count, maxSegments)
	}
	table := read(file, segmentsAt, count*entrySize)
	if uint64(len(table)) < count*entrySize {
		return layout{}, errHeadersCut
	}
	l := layout{arch: a}
	for entry := range slices.Chunk(table, int(entrySize)) {
		if err := l.add(parseSegment(entry, a.Word)); err != nil {
			return layout{}, err
		}
	}
	// A kernel may write the smallest segments first (core_sort_vma).
	l.loads = inOrder(l.loads)
	return l, nil
}

// largeCount finds a number of segments that does not fit the ELF header. It is
// in a section header at the very end, so a core that is cut short has only the
// start of the notes, which follow the table, to tell.
func largeCount(file io.ReaderAt, word int, segmentsAt, sectionsAt, entrySize uint64) uint64 {
	if count := decode.Uint(read(file, sectionsAt+12+4*uint64(word), 4), 0, 4); sectionsAt != 0 && count != 0 {
		return count
	}
	first := parseSegment(read(file, segmentsAt, entrySize), word)
	if first.kind == elf.PT_NOTE && first.offset > segmentsAt {
		return (first.offset - segmentsAt) / entrySize
	}
	return 0xffff
}

func parseSegment(entry []byte, word int) segment {
	c := decode.At(entry, 0)
	s := segment{kind: elf.ProgType(c.Uint(4))}
	if word == 8 {
		s.flags = elf.ProgFlag(c.Uint(4))
	}
	s.offset, s.addr = c.Uint(word), c.Uint(word)
	c.Uint(word)
	s.fileSize, s.memSize = c.Uint(word), c.Uint(word)
	if word == 4 {
		s.flags = elf.ProgFlag(c.Uint(4))
	}
	return s
}

func (l *layout) add(s segment) error {
	if s.kind != elf.PT_LOAD && s.kind != elf.PT_NOTE {
		return nil
	}
	if s.offset > math.MaxInt64 || s.fileSize > math.MaxInt64-s.offset {
		return fmt.Errorf("it is damaged: no file can hold a segment of %#x bytes at offset %#x", s.fileSize, s.offset)
	}
	if s.fileSize > 0 {
		l.end = max(l.end, s.offset+s.fileSize)
	}
	if s.kind == elf.PT_NOTE {
		l.noteSegments = append(l.noteSegments, s)
	} else {
		s.fileSize = min(s.fileSize, s.memSize)
		l.loads = append(l.loads, s)
	}
	return nil
}

// A spanner covers a range of addresses.
type spanner interface{ span() (start, end uint64) }

// inOrder sorts ranges, and drops those that are empty, wrap around or overlap
// an earlier one.
func inOrder[T spanner](all []T) []T {
	slices.SortStableFunc(all, func(a, b T) int {
		x, _ := a.span()
		y, _ := b.span()
		return cmp.Compare(x, y)
	})
	kept, reached := all[:0], uint64(0)
	for _, item := range all {
		if start, end := item.span(); start >= reached && end > start {
			kept = append(kept, item)
			reached = end
		}
	}
	return kept
}

// holder returns the one of some ordered ranges that holds an address, or nil.
func holder[T spanner](ordered []T, addr uint64) *T {
	i, found := slices.BinarySearchFunc(ordered, addr, func(item T, addr uint64) int {
		switch start, end := item.span(); {
		case end <= addr:
			return -1
		case start > addr:
			return 1
		}
		return 0
	})
	if !found {
		return nil
	}
	return &ordered[i]
}
