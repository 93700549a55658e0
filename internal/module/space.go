package module

import (
	"bytes"
	"iter"
	"slices"
	"sync/atomic"

	"gostack/internal/cfi"
	"gostack/internal/format/decode"
	"gostack/internal/source"
)

// A Module is a file as one process has loaded it.
type Module struct {
	Path, BuildID string
	Start, End    uint64
	// File is nil if neither the file nor its image in memory can be read.
	File *File
	// Bias is an address in the process less the same address in File.
	Bias uint64

	// header is what memory held at headerAt when the module was identified.
	header   []byte
	headerAt uint64
}

// A Space is the address space of one process image. Only Mappings is safe
// for concurrent use. It implements walk.Code.
type Space struct {
	source   source.Memory
	files    *Files
	mappings atomic.Pointer[source.Mappings]
	// modules has the executable mappings seen so far: nil for generated code.
	modules map[source.Mapping]*Module
	// pages caches code that was read from memory.
	pages map[uint64][]byte
	// changed is set when a mapping has turned out to hold another file.
	changed bool
}

// NewSpace reads a source's mappings.
func NewSpace(src source.Memory, files *Files) (*Space, error) {
	s := &Space{source: src, files: files, modules: map[source.Mapping]*Module{}, pages: map[uint64][]byte{}}
	s.mappings.Store(&source.Mappings{})
	_, err := s.Refresh()
	return s, err
}

// Close lets go of the space's files, after which it holds no code. Drop its
// walkers too, whose rules point into those files. A Module stays good for as
// long as it is kept.
func (s *Space) Close() {
	for _, m := range s.modules {
		if m != nil && m.File != nil {
			s.files.keep(m.File)
		}
	}
	s.mappings.Store(&source.Mappings{})
	clear(s.modules)
	clear(s.pages)
}

// Mappings returns the mappings as last read.
func (s *Space) Mappings() source.Mappings { return *s.mappings.Load() }

// Refresh reads the mappings again, and reports whether the code has changed.
// If so, whatever was learnt about addresses is out of date.
func (s *Space) Refresh() (changed bool, err error) {
	fresh, err := s.source.Mappings()
	if err != nil {
		return false, err
	}
	changed = s.changed || !slices.Equal(executable(s.Mappings()), executable(fresh))
	s.mappings.Store(&fresh)
	for m := range s.modules {
		if now := fresh.Find(m.Start); s.changed || now == nil || *now != m {
			delete(s.modules, m)
		}
	}
	s.changed = false
	return changed, nil
}

func executable(all source.Mappings) (code source.Mappings) {
	for _, m := range all {
		if m.Exec {
			code = append(code, m)
		}
	}
	return code
}

// Intact reports whether modules are still where they were. A library may be
// unloaded, and another loaded at the same address, at any time.
func (s *Space) Intact(modules []*Module) bool {
	for _, m := range modules {
		now := make([]byte, len(m.header))
		if len(now) > 0 && !bytes.Equal(now[:s.source.ReadAt(now, m.headerAt)], m.header) {
			s.changed = true
		}
	}
	clear(s.pages)
	return !s.changed
}

// At returns the module whose code is at an address, or nil.
func (s *Space) At(addr uint64) *Module {
	mappings := s.Mappings()
	i := mappings.Index(addr)
	if i < 0 || !mappings[i].Exec {
		return nil
	}
	m, seen := s.modules[mappings[i]]
	if !seen {
		m = s.identify(mappings, i)
		s.modules[mappings[i]] = m
	}
	// The kernel merges an unpacked image with generated code that follows it.
	if m != nil && m.File != nil && mappings[i].Inode == 0 && (addr < m.Start || addr >= m.End) {
		return nil
	}
	return m
}

// Owner returns the module whose code or data is at an address, or nil.
func (s *Space) Owner(addr uint64) *Module {
	mappings := s.Mappings()
	// Data follows code within a few mappings.
	const maxAfterCode = 5
	last := mappings.Index(addr)
	// lld puts constants just before the code.
	if next := last + 1; last >= 0 && next < len(mappings) && !mappings[last].Exec && mappings[last].Inode == mappings[next].Inode {
		if m := s.At(mappings[next].Start); m != nil && addr >= m.Start {
			return m
		}
	}
	for i := last; i >= max(last-maxAfterCode, 0); i-- {
		if !mappings[i].Exec {
			continue
		}
		if m := s.At(mappings[i].Start); m != nil && addr < m.End {
			return m
		}
		break
	}
	return nil
}

// Executable implements walk.Code.
func (s *Space) Executable(addr uint64) bool {
	m := s.Mappings().Find(addr)
	return m != nil && m.Exec
}

// Spans implements walk.Code.
func (s *Space) Spans() iter.Seq2[uint64, uint64] {
	return func(yield func(start, end uint64) bool) {
		for _, m := range s.Mappings() {
			ofModule := m.Exec && (m.Inode != 0 || m.Path != "[vdso]" && s.At(m.Start) != nil)
			if ofModule && !yield(m.Start, m.End) {
				return
			}
		}
	}
}

// Generated implements walk.Code.
func (s *Space) Generated(addr uint64) bool { return s.At(addr) == nil }

// Row implements walk.Code.
func (s *Space) Row(addr uint64) *cfi.Row {
	if m := s.At(addr); m != nil && m.File != nil {
		return m.File.Row(addr - m.Bias)
	}
	return nil
}

// Function implements walk.Code.
func (s *Space) Function(addr uint64) (name string, start, end uint64) {
	if m := s.At(addr); m != nil && m.File != nil {
		if fn := m.File.Function(addr - m.Bias); fn.End != 0 {
			return fn.Name, fn.Start + m.Bias, fn.End + m.Bias
		}
	}
	// The source knows where the program started, even if its file is gone.
	if entry := s.source.Arch().CodeAddress(s.source.Entry()); entry != 0 && addr-entry < entrySize {
		return "_start", entry, entry + entrySize
	}
	return "", 0, 0
}

// Text implements walk.Code. It prefers the file, which has no breakpoints in it.
func (s *Space) Text(addr uint64, n int) []byte {
	if !s.Executable(addr) {
		return nil
	}
	if m := s.At(addr); m != nil && m.File != nil && m.File.OnDisk() {
		if code := m.File.Code(addr - m.Bias); len(code) > 0 {
			return decode.Clip(code, 0, uint64(n))
		}
	}
	const pageSize, overlap, maxPages = 1024, 32, 4096
	start := addr - addr%pageSize
	page, cached := s.pages[start]
	if !cached {
		if len(s.pages) == maxPages {
			clear(s.pages)
		}
		page = make([]byte, pageSize+overlap)
		page = page[:s.source.ReadAt(page, start)]
		s.pages[start] = page
	}
	return decode.Clip(page, addr-start, uint64(n))
}

// Pointer implements walk.Code.
func (s *Space) Pointer(addr uint64) (uint64, bool) {
	word := make([]byte, s.source.Arch().Word)
	// A variable may have changed since it was called through; the loader's table has not.
	if m := s.Owner(addr); m == nil || m.File == nil || !m.File.InOffsetTable(addr-m.Bias) {
		return 0, false
	}
	n := s.ReadAt(word, addr)
	return decode.Uint(word, 0, len(word)), n == len(word)
}

// ReadAt reads memory, and takes from the mapped file what a core leaves out.
func (s *Space) ReadAt(p []byte, addr uint64) int {
	n := s.source.ReadAt(p, addr)
	if n == len(p) {
		return n
	}
	rest := addr + uint64(n)
	if m := s.Owner(rest); m != nil && m.File != nil && m.File.OnDisk() && !s.Mappings().Find(rest).Write {
		n += copy(p[n:], m.File.Code(rest-m.Bias))
	}
	return n
}
