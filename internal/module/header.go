package module

import (
	"cmp"
	"debug/elf"
	"strings"

	"gostack/internal/format/decode"
	"gostack/internal/format/elffile"
	"gostack/internal/source"
)

// A header is the first page of an ELF file, as it is in memory.
type header struct {
	*elffile.File
	// mapping starts with the header. Inside an archive its offset is not 0.
	mapping *source.Mapping
}

// headerSize is the least that a core keeps of a mapped ELF file.
const headerSize = 4096

// readHeader returns the header at the start of a mapping, or nil. It also
// reports whether that memory could be read at all.
func (s *Space) readHeader(m *source.Mapping) (h *header, readable bool) {
	// Reading a device's memory may have effects.
	if strings.HasPrefix(m.Path, "/dev/") && !strings.HasPrefix(m.Path, "/dev/shm/") && m.Path != "/dev/zero" {
		return nil, false
	}
	data := make([]byte, headerSize)
	n := s.source.ReadAt(data, m.Start)
	file, err := elffile.Parse(data[:n])
	if err != nil {
		return nil, n > 0
	}
	return &header{file, m}, true
}

// headerInFile finds the header of the ELF file that the mapping at i is a part
// of. It returns nil if there is none in memory, and then says whether one may
// be missing only because memory cannot be read, as in a core.
func (s *Space) headerInFile(mappings source.Mappings, i int) (found *header, hidden bool) {
	code := &mappings[i]
	var elsewhere, fileStart *header
	sawFileStart := false
	for m := range mappings.Starts(i) {
		h, readable := s.readHeader(m)
		// A JIT reserves much of its memfd without access, which hides no header.
		hidden = hidden || !readable && !m.IsMemoryFile()
		sawFileStart = sawFileStart || m.Offset == 0 && readable
		if h == nil {
			continue
		}
		bias, holds := code.CodeBias(h.File, m.Offset)
		switch {
		case holds && bias == h.bias():
			return h, false
		case holds:
			// The code may be a second mapping, far from its header. And lld
			// has several segments map the first page, of which the lowest counts.
			if elsewhere == nil || elsewhere.mapping.Start == m.End {
				elsewhere = h
			}
		case m.Offset == 0 && fileStart == nil:
			// Program headers may lie past the first page, as patchelf leaves them.
			fileStart = h
		}
	}
	return cmp.Or(elsewhere, fileStart), hidden || !sawFileStart
}

// headerByAddress finds the header of an image that has its code at the
// addresses of the mapping at i, whatever file is or is not behind the two.
func (s *Space) headerByAddress(mappings source.Mappings, i int) *header {
	// An image has a few segments before its code, and may have gaps between them.
	const maxBefore = 8
	for j := i; j >= max(i-maxBefore, 0); j-- {
		m := &mappings[j]
		// A heap may be served by userfaultfd, where a read waits for the process.
		if !m.Read || m.Write && !m.Exec {
			continue
		}
		if h, _ := s.readHeader(m); h != nil && h.codeIn(mappings, &mappings[i]) != nil {
			return h
		}
	}
	return nil
}

// bias is the load bias of the image that starts with the header.
func (h *header) bias() uint64 {
	start, _ := h.Extent()
	return h.mapping.Start - start
}

// codeIn returns the image's segment of code that overlaps a mapping, or nil.
// It must be executable at both ends, which tells an image that was loaded from
// a file that only happens to be mapped nearby.
func (h *header) codeIn(mappings source.Mappings, code *source.Mapping) *elffile.Segment {
	for i, segment := range h.Segments {
		start := segment.Addr + h.bias()
		end := start + segment.FileSize
		if segment.Type != elf.PT_LOAD || segment.Flags&elf.PF_X == 0 || start >= code.End || end <= code.Start {
			continue
		}
		first, last := mappings.Find(start), mappings.Find(end-1)
		if first != nil && first.Exec && last != nil && last.Exec {
			return &h.Segments[i]
		}
	}
	return nil
}

// fixedPart returns the header up to the end of its notes. What follows may be
// data that changes.
func (h *header) fixedPart() []byte {
	end := uint64(64 + 32*len(h.Segments))
	for _, s := range h.Segments {
		if s.Type == elf.PT_NOTE && s.Offset < headerSize {
			end = max(end, s.Offset+s.FileSize)
		}
	}
	return decode.Clip(h.Data, 0, end)
}

// module returns what the header alone says of a module.
func (h *header) module(path string, code *source.Mapping) *Module {
	return &Module{
		Path: path, BuildID: h.BuildID(), Start: h.mapping.Start, End: code.End,
		header: h.fixedPart(), headerAt: h.mapping.Start,
	}
}
