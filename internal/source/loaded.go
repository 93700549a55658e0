package source

import (
	"debug/elf"
	"io"
	"iter"
	"strings"

	"gostack/internal/format/decode"
	"gostack/internal/format/elffile"
)

// This file relates mappings to the ELF files that were loaded through them.
// Such a file need not start where the mapped file does: its base is its offset
// in an archive.

// SameFile reports whether two mappings are of one file.
func (m *Mapping) SameFile(other *Mapping) bool {
	return m.Inode != 0 && m.Inode == other.Inode && m.Device == other.Device
}

// IsMemoryFile reports whether the file behind a mapping never had a path.
func (m *Mapping) IsMemoryFile() bool {
	return strings.HasPrefix(m.Path, "/memfd:") || m.Path == "/anon_hugepage" || m.Path == "/dev/zero"
}

// CodeBias returns the load bias, if the mapping holds code of the ELF file at
// a base. Only a segment of code will do: lld puts several segments in one page.
func (m *Mapping) CodeBias(f *elffile.File, base uint64) (bias uint64, holds bool) {
	for _, s := range f.Segments {
		offset := base + s.Offset
		overlaps := offset < m.Offset+(m.End-m.Start) && m.Offset < offset+s.FileSize
		if overlaps && s.Type == elf.PT_LOAD && s.Flags&elf.PF_X != 0 {
			return m.Start - m.Offset + offset - s.Addr, true
		}
	}
	return 0, false
}

// Starts iterates over the mappings that may begin with the header of the ELF
// file that the mapping at i is a part of, the likeliest first. A loader puts
// the header just below, but a second mapping of some code can be anywhere.
func (ms Mappings) Starts(i int) iter.Seq[*Mapping] {
	// A JIT may map thousands of pieces of one file.
	const maxStarts = 64
	return func(yield func(*Mapping) bool) {
		offered := 0
		for step := 0; step < len(ms) && offered < maxStarts; step++ {
			m := &ms[(i-step+len(ms))%len(ms)]
			if !m.SameFile(&ms[i]) || m.Offset > ms[i].Offset {
				continue
			}
			if !yield(m) {
				return
			}
			offered++
		}
	}
}

// HeaderIn is for a mapping whose header cannot be read from memory. It reads
// the mapped file to find the ELF file whose code the mapping at i holds, and
// returns the headers and the base of that, or nil and 0.
func (ms Mappings) HeaderIn(file io.ReaderAt, i int) (header *elffile.File, base uint64) {
	page := make([]byte, 4096)
	for m := range ms.Starts(i) {
		// A page that cannot be read is no header.
		n, _ := file.ReadAt(page, int64(m.Offset))
		header, err := elffile.Parse(page[:n])
		if err != nil {
			continue
		}
		if _, holds := ms[i].CodeBias(header, m.Offset); holds {
			return header, m.Offset
		}
	}
	return nil, 0
}

// Fits is the test of an ELF file whose header cannot be read from memory. It
// reports whether the file behind the mapping at i is loaded just as f would be,
// and with the same dynamic segment as far as that can be read. A rebuild that
// moves no table and leaves the size of the code as it was passes.
func (ms Mappings) Fits(i int, f *elffile.File, base uint64, read func(p []byte, addr uint64) int) bool {
	for bias := range ms.Loads(i, f, base) {
		if sameDynamic(f, bias, read) {
			return true
		}
	}
	return false
}

// Loads iterates over the load biases at which the file behind the mapping at i
// is mapped just as a loader would map f from a base in it.
func (ms Mappings) Loads(i int, f *elffile.File, base uint64) iter.Seq[uint64] {
	return func(yield func(bias uint64) bool) {
		first, _ := f.Extent()
		for start := range ms.Starts(i) {
			bias := start.Start - first
			if start.Offset == base && ms.holdSegments(start, f, bias) && !yield(bias) {
				return
			}
		}
	}
}

// holdSegments reports whether both ends of each segment of f are mapped from
// the right place of the file whose first mapping is start.
func (ms Mappings) holdSegments(start *Mapping, f *elffile.File, bias uint64) bool {
	for _, s := range f.Segments {
		if s.Type != elf.PT_LOAD || s.FileSize == 0 {
			continue
		}
		for _, at := range []uint64{0, s.FileSize - 1} {
			addr := bias + s.Addr + at
			m := ms.Find(addr)
			if m == nil || !m.SameFile(start) || m.Offset+(addr-m.Start) != start.Offset+s.Offset+at {
				return false
			}
		}
	}
	return f.Segment(elf.PT_LOAD) != nil
}

// sameDynamic compares the dynamic segment, which has the end of the code and
// the place and size of many tables. The loader writes to it, so cores keep it.
func sameDynamic(f *elffile.File, bias uint64, read func(p []byte, addr uint64) int) bool {
	segment := f.Segment(elf.PT_DYNAMIC)
	if segment == nil {
		return true
	}
	inMemory := make([]byte, min(segment.FileSize, 64<<10))
	loaded := decode.At(inMemory[:read(inMemory, segment.Addr+bias)], 0)
	for tag, stored := range f.DynamicEntries() {
		loadedTag, value := elf.DynTag(loaded.Int(f.Word)), loaded.Uint(f.Word)
		if loaded.Failed {
			break
		}
		want := decode.Uint(stored, 0, f.Word)
		if loadedTag != tag || tag != elf.DT_DEBUG && value != want && value != want+bias {
			return false
		}
	}
	return true
}
