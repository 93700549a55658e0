package module

import (
	"bytes"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"gostack/internal/format/elffile"
	"gostack/internal/source"
)

// The reasons why the file behind a mapping is not used. Each completes "PATH: ".
var (
	errMissing   = errors.New("cannot open it; pass --sysroot or --debug-dir with a copy")
	errDeleted   = errors.New("it was deleted or replaced, and only root can open the old file; run as root, or pass --debug-dir with a copy")
	errOther     = errors.New("the file at this path is not the one that was loaded; pass --sysroot or --debug-dir with the right one")
	errNoHeader  = errors.New("its first page cannot be read, so nothing shows that the file at this path is the one that was loaded")
	errUnchecked = errors.New("it could not be checked, since its first page cannot be read; its layout fits, but if it is another build, its names are wrong")
	// errHoldsNoELF is for a JIT's code cache in a shared file, and is not shown.
	errHoldsNoELF = errors.New("it holds no ELF file")
)

// An opening is the search for the file behind one mapping.
type opening struct {
	*Space
	mappings source.Mappings
	index    int
	// header is what the file must match. It is nil if memory does not show it.
	header *header

	found *File
	// offset is where found starts in the file behind the mapping.
	offset  uint64
	problem error
}

// open returns the ELF file behind the mapping at i and the offset at which it
// starts there, or says why it cannot.
func (s *Space) open(mappings source.Mappings, i int, h *header) (file *File, offset uint64, problem error) {
	o := &opening{Space: s, mappings: mappings, index: i, header: h, problem: errMissing}
	if mappings[i].Deleted {
		o.problem = errDeleted
	}
	if err := s.files.withDescriptors(o.search); err != nil {
		return nil, 0, err
	}
	return o.found, o.offset, o.problem
}

// search tries each candidate. It fails only for want of descriptors.
func (o *opening) search() (shortage error) {
	m := &o.mappings[o.index]
	accept := func(c source.Candidate) bool {
		if outOfDescriptors(c.Err) {
			shortage = c.Err
		}
		return c.Err == nil && o.try(c)
	}
	handle, err := o.files.Sysroot.Open(m.Path)
	if accept(source.Candidate{File: handle, Err: err, Presumed: true}) {
		return nil
	}
	for candidate := range o.source.Files(m) {
		if accept(candidate) {
			return nil
		}
	}
	return shortage
}

// try judges a candidate, closes it, and reports whether the search is over.
func (o *opening) try(c source.Candidate) bool {
	defer c.File.Close()
	m := &o.mappings[o.index]
	f, offset, err := o.load(c)
	switch {
	case o.header == nil && c.Same && errors.Is(err, elffile.ErrNotELF):
		o.problem = errHoldsNoELF
		return true
	case err != nil:
		o.problem = fmt.Errorf("cannot read it: %w", err)
	case o.header == nil && c.Same, o.header != nil && (o.holdsMovedID(f) || o.header.matches(f, c.Same && m.SameFile(o.header.mapping))):
		o.found, o.offset, o.problem = f, offset, nil
	case o.header == nil && o.recorded() != nil:
		o.problem = errOther
	case o.header == nil && !c.Presumed:
		o.problem = errNoHeader
	case o.header == nil && o.mappings.Fits(o.index, f.File, offset, o.source.ReadAt):
		o.found, o.offset, o.problem = f, offset, nil
		o.files.warnf(m.Path, "%v", errUnchecked)
	case c.Same && f.BuildID != "" && m.SameFile(o.header.mapping):
		// Memory no longer holds what the mappings say.
		o.changed = true
	case !m.Deleted:
		o.problem = errOther
	}
	return o.found != nil
}

// load loads the ELF file in a candidate. Without a header in memory, only the
// candidate itself can tell which of the mappings starts that file.
func (o *opening) load(c source.Candidate) (f *File, offset uint64, err error) {
	m := &o.mappings[o.index]
	if o.header == nil {
		_, offset = o.mappings.HeaderIn(c.File, o.index)
	} else if m.SameFile(o.header.mapping) {
		offset = o.header.mapping.Offset
	}
	f, err = o.files.load(c.File, offset, m.Path, o.source.Root())
	return f, offset, err
}

// matches reports whether a file is the one that the header came from. Without
// a build id the best test is the header itself, which holds the size of every
// segment and the position of the section table. mapped says that the file is
// known to be the one that the header is mapped from.
func (h *header) matches(f *File, mapped bool) bool {
	if id := h.BuildID(); id != "" {
		return f.BuildID == id
	}
	return mapped || f.BuildID == "" && bytes.HasPrefix(f.Data, h.fixedPart())
}

// holdsMovedID reports whether memory has a file's build id where the file has it. patchelf
// moves that out of the first page, and into a segment that the loader writes to, which a core keeps.
func (o *opening) holdsMovedID(f *File) bool {
	const mostNotes = 64 << 10
	if f.BuildID == "" || o.header.BuildID() != "" || !bytes.HasPrefix(f.Data, o.header.fixedPart()) {
		return false
	}
	id, _ := hex.DecodeString(f.BuildID) // It was made by encoding.
	return slices.ContainsFunc(o.header.Segments, func(s elffile.Segment) bool {
		if s.Type != elf.PT_NOTE {
			return false
		}
		notes := make([]byte, min(s.FileSize, mostNotes))
		return bytes.Contains(notes[:o.source.ReadAt(notes, s.Addr+o.header.bias())], id)
	})
}
