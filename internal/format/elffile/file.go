// Package elffile reads an ELF file in place, from a memory mapping, so that
// opening one costs the same whatever its size. It reads as much of a damaged
// file as is there. It knows nothing of processes or DWARF.
package elffile

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"gostack/internal/format/decode"
)

// ErrNotELF means that the data does not start like an ELF file.
var ErrNotELF = errors.New("not an ELF file")

// A File is a little-endian ELF file.
type File struct {
	Data     []byte
	Word     int
	Type     elf.Type
	Machine  elf.Machine
	Entry    uint64
	Segments []Segment
	Sections []Section
	// DebugOnly is set for a debug file, which has headers for code but no code.
	DebugOnly bool

	mapped bool
}

// A Segment is a program header.
type Segment struct {
	Type                            elf.ProgType
	Flags                           elf.ProgFlag
	Offset, Addr, FileSize, MemSize uint64
	Align                           uint64
}

// Holds reports whether the segment is loaded at an address.
func (s *Segment) Holds(addr uint64) bool { return s.Type == elf.PT_LOAD && addr-s.Addr < s.MemSize }

// A Section is a section header.
type Section struct {
	Name               string
	Type               elf.SectionType
	Flags              elf.SectionFlag
	Addr, Offset, Size uint64
	Link               uint64
}

// Map maps a file and parses its headers. The caller may close f afterwards.
// Run every later use of the file under Guard.
func Map(f *os.File) (*File, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	size := int(info.Size())
	if size == 0 {
		return nil, ErrNotELF
	}
	if int64(size) != info.Size() {
		return nil, errors.New("too large for a 32-bit gostack")
	}
	data, err := unix.Mmap(int(f.Fd()), 0, size, unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return nil, fmt.Errorf("mmap: %w", err)
	}
	var file *File
	fault := Guard(func() { file, err = Parse(data) })
	if fault != nil || err != nil {
		_ = unix.Munmap(data)
		return nil, errors.Join(fault, err)
	}
	file.mapped = true
	return file, nil
}

// Close unmaps the file. Nothing read from it may be used afterwards.
func (f *File) Close() {
	if f.mapped {
		_ = unix.Munmap(f.Data)
	}
	f.Data, f.mapped = nil, false
}

// Parse parses the headers of the ELF file in data, which it keeps.
func Parse(data []byte) (*File, error) {
	if !bytes.HasPrefix(data, []byte(elf.ELFMAG)) {
		return nil, ErrNotELF
	}
	c := decode.At(data, elf.EI_CLASS)
	class, order := elf.Class(c.Byte()), elf.Data(c.Byte())
	if class != elf.ELFCLASS32 && class != elf.ELFCLASS64 || order != elf.ELFDATA2LSB {
		return nil, errors.New("not a little-endian ELF file of 32 or 64 bits")
	}
	f := &File{Data: data, Word: 4 * int(class)}
	c = decode.At(data, elf.EI_NIDENT)
	f.Type = elf.Type(c.Uint(2))
	f.Machine = elf.Machine(c.Uint(2))
	c.Skip(4) // the version
	f.Entry = c.Uint(f.Word)
	segmentsAt := c.Uint(f.Word)
	sectionsAt := c.Uint(f.Word)
	c.Skip(8) // the flags, and the sizes of this header and of a segment's
	segments := c.Uint(2)
	c.Skip(2) // the size of a section's header
	sections := c.Uint(2)
	names := c.Uint(2)
	if c.Failed {
		return nil, errors.New("the ELF header is cut short")
	}
	if sectionsAt != 0 {
		// Counts that overflow their fields are kept in section 0.
		first := decode.At(data, sectionsAt)
		zero, _, info := f.readSection(&first)
		if sections == 0 {
			sections = zero.Size
		}
		if names == uint64(elf.SHN_XINDEX) {
			names = zero.Link
		}
		const manySegments = 0xffff
		if segments == manySegments && info != 0 {
			segments = info
		}
		f.readSections(sectionsAt, sections, names)
	}
	f.readSegments(segmentsAt, segments)
	return f, nil
}

// maxHeaders bounds the segments and the sections of one file.
const maxHeaders = 1 << 20

func (f *File) readSegments(offset, count uint64) {
	c := decode.At(f.Data, offset)
	for range min(count, maxHeaders) {
		s := Segment{Type: elf.ProgType(c.Uint(4))}
		if f.Word == 8 {
			s.Flags = elf.ProgFlag(c.Uint(4))
		}
		s.Offset, s.Addr = c.Uint(f.Word), c.Uint(f.Word)
		c.Skip(uint64(f.Word)) // the physical address
		s.FileSize, s.MemSize = c.Uint(f.Word), c.Uint(f.Word)
		if f.Word == 4 {
			s.Flags = elf.ProgFlag(c.Uint(4))
		}
		s.Align = c.Uint(f.Word)
		if c.Failed {
			return
		}
		f.Segments = append(f.Segments, s)
	}
}

func (f *File) readSection(c *decode.Cursor) (s Section, name, info uint64) {
	name = c.Uint(4)
	s.Type = elf.SectionType(c.Uint(4))
	s.Flags = elf.SectionFlag(c.Uint(f.Word))
	s.Addr, s.Offset, s.Size = c.Uint(f.Word), c.Uint(f.Word), c.Uint(f.Word)
	s.Link, info = c.Uint(4), c.Uint(4)
	c.Skip(2 * uint64(f.Word)) // the alignment, and the size of an entry
	return s, name, info
}

func (f *File) readSections(offset, count, namesIndex uint64) {
	c := decode.At(f.Data, offset)
	var nameOffsets []uint64
	for range min(count, maxHeaders) {
		s, name, _ := f.readSection(&c)
		if c.Failed {
			break
		}
		f.Sections = append(f.Sections, s)
		if s.Type == elf.SHT_NOBITS && s.Flags&elf.SHF_EXECINSTR != 0 {
			f.DebugOnly = true
		}
		nameOffsets = append(nameOffsets, name)
	}
	if namesIndex >= uint64(len(f.Sections)) {
		return
	}
	names := f.Bytes(&f.Sections[namesIndex])
	for i, at := range nameOffsets {
		const longestName = 64 // no section that we look for has a longer one
		f.Sections[i].Name = decode.String(decode.Clip(names, at, longestName), 0)
	}
}

// Section returns the first section of that name that has contents, or nil.
func (f *File) Section(name string) *Section {
	for i := range f.Sections {
		if s := &f.Sections[i]; s.Name == name && s.Type != elf.SHT_NOBITS {
			return s
		}
	}
	return nil
}

// Bytes returns as much of a section as the file holds, still compressed if
// it is. The section may be nil.
func (f *File) Bytes(s *Section) []byte {
	if s == nil || s.Type == elf.SHT_NOBITS {
		return nil
	}
	return decode.Clip(f.Data, s.Offset, s.Size)
}

// Segment returns the first segment of a type, or nil.
func (f *File) Segment(kind elf.ProgType) *Segment {
	for i := range f.Segments {
		if f.Segments[i].Type == kind {
			return &f.Segments[i]
		}
	}
	return nil
}

// Contents returns as much of a segment as the file holds.
func (f *File) Contents(s *Segment) []byte { return decode.Clip(f.Data, s.Offset, s.FileSize) }

// At returns the file's bytes from a link-time address to the end of its segment.
func (f *File) At(addr uint64) []byte {
	for i := range f.Segments {
		if s := &f.Segments[i]; s.Holds(addr) {
			return decode.From(f.Contents(s), addr-s.Addr)
		}
	}
	return nil
}

// Code is At for instructions, which a debug file lacks.
func (f *File) Code(addr uint64) []byte {
	if f.DebugOnly {
		return nil
	}
	return f.At(addr)
}

// Extent returns the link-time addresses of the file's first loaded page and
// of the end of its last segment.
func (f *File) Extent() (start, end uint64) {
	first := f.Segment(elf.PT_LOAD)
	if first == nil {
		return 0, 0
	}
	for _, s := range f.Segments {
		if s.Type == elf.PT_LOAD {
			end = max(end, s.Addr+s.MemSize)
		}
	}
	return first.Addr &^ 0xfff, end
}
