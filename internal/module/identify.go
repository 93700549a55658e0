package module

import (
	"bytes"
	"debug/elf"
	"errors"
	"slices"

	"gostack/internal/format/decode"
	"gostack/internal/format/elffile"
	"gostack/internal/source"
)

// identify finds the module of an executable mapping, or returns nil for
// generated code.
func (s *Space) identify(mappings source.Mappings, i int) *Module {
	code := &mappings[i]
	if code.Path == "[vdso]" {
		return s.vdso(code)
	}
	var hidden bool
	if code.Inode != 0 {
		var h *header
		h, hidden = s.headerInFile(mappings, i)
		if h != nil && !isPiece(mappings, h) {
			return s.fromFile(mappings, i, h)
		}
	}
	if h := s.headerByAddress(mappings, i); h != nil {
		if module := s.fromCopy(mappings, i, h); module != nil {
			return module
		}
	}
	if hidden {
		return s.fromFile(mappings, i, nil)
	}
	return nil
}

// isPiece reports whether a header is in a memfd that holds only one segment of
// its image. Some unpackers make one for each.
func isPiece(mappings source.Mappings, h *header) bool {
	return h.mapping.IsMemoryFile() && slices.ContainsFunc(h.Segments, func(segment elffile.Segment) bool {
		if segment.Type != elf.PT_LOAD || segment.FileSize == 0 || segment.Offset < headerSize {
			return false
		}
		m := mappings.Find(segment.Addr + h.bias())
		return m != nil && m.Offset == 0 && m != h.mapping
	})
}

// fromFile identifies code that is mapped from its own file. The header is nil
// if memory does not show it.
func (s *Space) fromFile(mappings source.Mappings, i int, h *header) *Module {
	code := &mappings[i]
	module := &Module{Path: code.Path, Start: code.Start - code.Offset, End: code.End}
	if h != nil {
		module = h.module(code.Path, code)
	}
	file, offset, problem := s.open(mappings, i, h)
	if errors.Is(problem, errHoldsNoELF) {
		return nil
	}
	if file == nil && h == nil && s.recorded() != nil {
		s.loadRecorded(module, code, problem)
		return module
	}
	if file == nil {
		file = s.substitute(module, h)
		if file == nil || !file.OnDisk() {
			s.warnUnlessEnded(code.Path, problem)
		}
	}
	if file == nil {
		return module
	}
	// A debug file's segments have addresses, but no place in the file.
	layout := file.File
	if h != nil {
		offset = h.mapping.Offset
		if file.DebugOnly {
			layout = h.File
		}
	}
	bias, fits := code.CodeBias(layout, offset)
	if !fits {
		return module
	}
	module.load(file, bias)
	// Of a second mapping of some code, as V8 makes, the rest of the file is absent.
	if h != nil && bias != h.bias() {
		module.End = min(module.End, code.End)
	}
	return module
}

// fromCopy identifies code that was copied to where its image wants it: moved
// onto huge pages, or unpacked. It returns nil if the code is not the image's.
func (s *Space) fromCopy(mappings source.Mappings, i int, h *header) *Module {
	code := &mappings[i]
	file, path := s.original(mappings, h)
	module := h.module(path, code)
	if file == nil {
		file = s.substitute(module, h)
	}
	if file == nil {
		return module
	}
	if file.OnDisk() && !file.DebugOnly && !s.holdsCode(file, h.bias(), h.codeIn(mappings, code), code) {
		return nil
	}
	module.load(file, h.bias())
	return module
}

// unpackedPath stands for the path of a library that no file is known to hold.
const unpackedPath = "[unpacked]"

// original finds the file that an image was copied from, or nil, and the path
// by which to show the image. What was not copied is still mapped from the file,
// and a program that was copied whole is still the process's executable.
func (s *Space) original(mappings source.Mappings, h *header) (*File, string) {
	_, end := h.Extent()
	path := unpackedPath
	for i := mappings.Index(h.mapping.Start); i < len(mappings) && mappings[i].Start < end+h.bias(); i++ {
		m := &mappings[i]
		if m.Inode == 0 || m.IsMemoryFile() {
			continue
		}
		if file, _, _ := s.open(mappings, i, h); file != nil {
			return file, m.Path
		}
		if m == h.mapping {
			path = m.Path
		}
	}
	if path != unpackedPath {
		return nil, path
	}
	program := source.Mappings{{Path: s.source.Program()}}
	if program[0].Path == "" {
		return nil, path
	}
	file, _, _ := s.open(program, 0, h)
	if file != nil || isProgram(h.File) {
		return file, program[0].Path
	}
	return nil, path
}

// isProgram tells a program from a library by its first page alone.
func isProgram(f *elffile.File) bool {
	return f.Type == elf.ET_EXEC || f.Segment(elf.PT_INTERP) != nil
}

// holdsCode compares the start of some code in memory with the file's. A
// core may lack the code, and then the header is all that there is to go by.
func (s *Space) holdsCode(f *File, bias uint64, segment *elffile.Segment, code *source.Mapping) bool {
	const sampleSize = 1024
	start := max(segment.Addr+bias, code.Start)
	want := decode.Clip(f.At(start-bias), 0, min(code.End-start, sampleSize))
	sample := make([]byte, len(want))
	return len(want) > 0 && bytes.HasPrefix(want, sample[:s.source.ReadAt(sample, start)])
}

// substitute finds what can stand for a file that cannot be opened: a copy with
// the same build id, else its image in memory, else its debug file.
func (s *Space) substitute(module *Module, h *header) *File {
	if h == nil {
		return nil
	}
	file := s.files.Find(module.Path, module.BuildID)
	if file != nil && !file.DebugOnly {
		return file
	}
	// A debug file has no unwind tables, and the image may.
	if image := s.image(h, module.Path); image != nil {
		return image
	}
	return file
}

// warnUnlessEnded reports a file, unless its process has just ended: that is no
// problem of the file's. An ended source has no mappings to give.
func (s *Space) warnUnlessEnded(path string, problem error) {
	if _, err := s.source.Mappings(); err == nil || errors.Is(problem, errNoDescriptor) {
		s.files.warnf(path, "%v", problem)
	}
}

func (module *Module) load(f *File, bias uint64) {
	start, end := f.Extent()
	module.File, module.BuildID, module.Bias = f, f.BuildID, bias
	module.Start, module.End = start+bias, end+bias
}
