package module

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"strings"

	"gostack/internal/format/decode"
	"gostack/internal/format/elffile"
	"gostack/internal/source"
)

// identify finds the module of an executable mapping, or returns nil for
// generated code.
func (s *Space) identify(mappings source.Mappings, i int) *Module {
	m := &mappings[i]
	if m.Path == "[vdso]" {
		return s.vdso(m)
	}
	var module *Module
	if m.Inode != 0 {
		if module = s.fromFile(mappings, i); module != nil && module.File != nil {
			return module
		}
	}
	// Text that was moved to huge pages lies between its file's other segments.
	for _, neighbour := range []int{i - 1, i + 1} {
		if neighbour >= 0 && neighbour < len(mappings) && mappings[neighbour].Inode != 0 && mappings[neighbour].Inode != m.Inode {
			if moved := s.movedText(mappings, neighbour, m); moved != nil {
				return moved
			}
		}
	}
	return module
}

// A mortal is a source that can end while it is read.
type mortal interface{ Dead() bool }

const headerSize = 4096

// header returns the first bytes of the file behind a mapping, as they are in
// memory, and their address.
func (s *Space) header(mappings source.Mappings, i int) ([]byte, uint64) {
	const maxSegments = 16
	for j := i; j >= 0 && j > i-maxSegments; j-- {
		if m := &mappings[j]; m.Inode == mappings[i].Inode && m.Device == mappings[i].Device && m.Offset == 0 {
			if strings.HasPrefix(m.Path, "/dev/") && !strings.HasPrefix(m.Path, "/dev/shm/") {
				break // reading a device's memory may have effects
			}
			data := make([]byte, headerSize)
			return data[:s.source.ReadAt(data, m.Start)], m.Start
		}
	}
	return nil, 0
}

func (s *Space) fromFile(mappings source.Mappings, i int) *Module {
	m := &mappings[i]
	header, headerAt := s.header(mappings, i)
	loaded, err := elffile.Parse(header)
	if len(header) > 0 && errors.Is(err, elffile.ErrNotELF) {
		return nil // a JIT's code cache in a shared file
	}
	module := &Module{Path: m.Path, Start: m.Start - m.Offset, End: m.End, headerAt: headerAt}
	if err == nil {
		module.BuildID, module.Start = loaded.BuildID(), headerAt
		module.header = fixedPart(loaded)
	}
	file, problem := s.open(m, module)
	if file == nil {
		file = s.files.Find(m.Path, module.BuildID)
	}
	// A debug file has no unwind tables, and the image may.
	if (file == nil || file.DebugOnly) && loaded != nil {
		if image := s.image(loaded, module); image != nil {
			file = image
		}
	}
	// The files of a process that has just ended are no problem of their own.
	if live, ok := s.source.(mortal); (file == nil || file.Handle == nil) && (!ok || !live.Dead()) {
		s.files.Warn(fmt.Sprintf("%s: %s", m.Path, problem))
	}
	if file != nil {
		module.place(file, m)
	}
	return module
}

// fixedPart returns the start of a loaded file up to the end of its notes.
// What follows may be data that changes.
func fixedPart(loaded *elffile.File) []byte {
	end := uint64(64 + 32*len(loaded.Segments))
	for _, s := range loaded.Segments {
		if s.Type == elf.PT_NOTE && s.Offset < headerSize {
			end = max(end, s.Offset+s.FileSize)
		}
	}
	return decode.Clip(loaded.Data, 0, end)
}

// open finds the file behind a mapping, or says why it could not.
func (s *Space) open(m *source.Mapping, module *Module) (found *File, problem string) {
	problem = "cannot open it; pass --sysroot or --debug-dir with a copy"
	if m.Deleted {
		problem = "it was deleted or replaced, and only root can open the old file; run as root, or pass --debug-dir with a copy"
	}
	try := func(c source.Candidate) bool {
		f, err := s.files.load(c.File, m.Path, s.source.Root())
		switch {
		case err != nil:
			problem = "cannot read it: " + err.Error()
		case module.BuildID != "" && f.BuildID == module.BuildID,
			module.BuildID == "" && (c.Same || f.BuildID == "" && sameHeader(f, module.header)):
			found = f
		case c.Same && f.BuildID != "":
			s.changed = true // memory no longer holds what the mappings say
		case len(module.header) == 0 && module.BuildID == "":
			problem = "its first page cannot be read, so nothing shows that the file at this path is the one that was loaded"
		case !m.Deleted:
			problem = "the file at this path is not the one that was loaded; pass --sysroot or --debug-dir with the right one"
		}
		return found != nil
	}
	if handle, err := s.files.Sysroot.Open(m.Path); err == nil && try(source.Candidate{File: handle}) {
		return found, ""
	}
	for candidate := range s.source.Files(m) {
		if try(candidate) {
			break
		}
	}
	return found, problem
}

// sameHeader is the best test of a file without a build id: its header holds
// the size of every segment and the position of the section table.
func sameHeader(f *File, header []byte) bool {
	return len(header) > 0 && bytes.HasPrefix(f.Data, header)
}

// place works out the load bias from the segment that a mapping holds. The
// offset alone is not enough: lld puts several segments in one page.
func (module *Module) place(f *File, m *source.Mapping) {
	// A debug file's segments have addresses, but no place in the file.
	if start, _ := f.Extent(); f.DebugOnly {
		module.load(f, module.headerAt-start)
		return
	}
	for _, segment := range f.Segments {
		if bias, ok := biasOf(segment, m); ok && segment.Flags&elf.PF_X != 0 {
			module.load(f, bias)
			return
		}
	}
}

// biasOf returns the load bias, if a mapping holds part of a segment.
func biasOf(segment elffile.Segment, m *source.Mapping) (uint64, bool) {
	overlaps := segment.Offset < m.Offset+(m.End-m.Start) && m.Offset < segment.Offset+segment.FileSize
	return m.Start - m.Offset + segment.Offset - segment.Addr, overlaps && segment.Type == elf.PT_LOAD
}

func (module *Module) load(f *File, bias uint64) {
	start, end := f.Extent()
	module.File, module.BuildID, module.Bias = f, f.BuildID, bias
	module.Start, module.End = start+bias, end+bias
}

// movedText tests whether anonymous code is a copy of a neighbour's text.
func (s *Space) movedText(mappings source.Mappings, neighbour int, code *source.Mapping) *Module {
	m := &mappings[neighbour]
	if m.End != code.Start && m.Start != code.End && code.End-code.Start < 2<<20 {
		return nil
	}
	module := &Module{Path: m.Path}
	header, _ := s.header(mappings, neighbour)
	if loaded, err := elffile.Parse(header); err == nil {
		module.BuildID = loaded.BuildID()
	} else if len(header) > 0 {
		return nil
	}
	f, _ := s.open(m, module)
	if f == nil {
		return nil
	}
	for _, holder := range f.Segments {
		if bias, ok := biasOf(holder, m); ok && s.holdsText(f, bias, code) {
			module.load(f, bias)
			return module
		}
	}
	return nil
}

func (s *Space) holdsText(f *File, bias uint64, code *source.Mapping) bool {
	for _, text := range f.Segments {
		start, end := max(text.Addr+bias, code.Start), min(text.Addr+text.FileSize+bias, code.End)
		if text.Type == elf.PT_LOAD && text.Flags&elf.PF_X != 0 && start < end {
			sample := make([]byte, min(end-start, 1024))
			return s.source.ReadAt(sample, start) == len(sample) && bytes.HasPrefix(f.At(start-bias), sample)
		}
	}
	return false
}
