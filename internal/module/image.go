package module

import (
	"bytes"
	"debug/elf"
	"encoding/binary"

	"gostack/internal/format/decode"
	"gostack/internal/format/elffile"
	"gostack/internal/source"
)

// vdso reads the kernel's library, which has no file but is whole in memory.
func (s *Space) vdso(m *source.Mapping) *Module {
	module := &Module{Path: m.Path, Start: m.Start, End: m.End}
	data := make([]byte, min(m.End-m.Start, 1<<20))
	if image, err := elffile.Parse(data[:s.source.ReadAt(data, m.Start)]); err == nil {
		start, _ := image.Extent()
		module.load(s.fromMemory(image, m.Path), m.Start-start)
	}
	return module
}

func (s *Space) fromMemory(image *elffile.File, path string) *File {
	f := s.files.newFile(&Object{File: image, BuildID: image.BuildID()}, path, s.source.Root())
	if f.BuildID == "" {
		return f
	}
	return s.files.remember(identity{buildID: f.BuildID, image: true}, f)
}

// maxImage bounds what is copied out of the target for one library.
const maxImage = 256 << 20

// image rebuilds a file that cannot be opened from what is loaded of it. That
// has the unwind tables, the exported names and the build id.
func (s *Space) image(h *header, path string) *File {
	var size uint64
	for _, segment := range h.Segments {
		if segment.Type == elf.PT_LOAD {
			size = max(size, min(segment.Offset, maxImage)+min(segment.FileSize, maxImage))
		}
	}
	const smallestHeader = 64
	if size > maxImage || size < smallestHeader {
		return nil
	}
	if id := h.BuildID(); id != "" {
		if f := s.files.known(identity{buildID: id, image: true}); f != nil {
			return f
		}
	}
	data := make([]byte, size)
	tables := h.Segment(elf.PT_GNU_EH_FRAME)
	for _, segment := range h.Segments {
		// Reading code would page all of it in, and Text reads it where needed.
		onlyCode := segment.Flags&elf.PF_X != 0 && segment.Offset != 0 && (tables == nil || !segment.Holds(tables.Addr))
		if segment.Type != elf.PT_LOAD || onlyCode {
			continue
		}
		part := decode.Clip(data, segment.Offset, segment.FileSize)
		// A core keeps only the first page, which may end within a name.
		if n := s.source.ReadAt(part, segment.Addr+h.bias()); n < len(part) {
			clear(part[bytes.LastIndexByte(part[:n], 0)+1 : n])
		}
	}
	image, err := elffile.Parse(data)
	if err != nil {
		return nil
	}
	// Section headers are not loaded.
	image.Sections, image.DebugOnly = nil, false
	unrelocate(image, h.bias())
	return s.fromMemory(image, path)
}

// unrelocate undoes glibc's rewriting of the addresses in the dynamic segment.
func unrelocate(image *elffile.File, bias uint64) {
	start, end := image.Extent()
	for _, value := range image.DynamicEntries() {
		if addr := decode.Uint(value, 0, image.Word) - bias; bias != 0 && addr >= start && addr < end {
			copy(value, binary.LittleEndian.AppendUint64(nil, addr))
		}
	}
}
