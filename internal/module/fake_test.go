package module

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"gostack/internal/arch"
	"gostack/internal/source"
	"gostack/internal/source/rootfs"
)

const page = 0x1000

// library returns an ELF file of three pages, for its header, its code and its
// dynamic segment. Its build id is four times a byte, as is all of its code.
func library(id byte) []byte {
	const noteAt = 64 + 5*56
	segment := func(kind elf.ProgType, flags elf.ProgFlag, at, size uint64) elf.Prog64 {
		return elf.Prog64{Type: uint32(kind), Flags: uint32(flags), Off: at, Vaddr: at, Filesz: size, Memsz: size}
	}
	header := elf.Header64{Type: uint16(elf.ET_DYN), Machine: uint16(elf.EM_X86_64), Phoff: 64, Phnum: 5}
	copy(header.Ident[:], "\x7fELF\x02\x01")
	data := slices.Concat(make([]byte, page), bytes.Repeat([]byte{id}, page), make([]byte, page))
	put := func(at int, value any) {
		if _, err := binary.Encode(data[at:], binary.LittleEndian, value); err != nil {
			panic(err)
		}
	}
	put(0, header)
	put(64, []elf.Prog64{
		segment(elf.PT_LOAD, elf.PF_R, 0, page),
		segment(elf.PT_LOAD, elf.PF_R|elf.PF_X, page, page),
		segment(elf.PT_LOAD, elf.PF_R|elf.PF_W, 2*page, page),
		segment(elf.PT_NOTE, elf.PF_R, noteAt, 20),
		segment(elf.PT_DYNAMIC, elf.PF_R, 2*page, 32),
	})
	put(noteAt, []byte{4, 0, 0, 0, 4, 0, 0, 0, 3, 0, 0, 0, 'G', 'N', 'U', 0, id, id, id, id})
	put(2*page, elf.Dyn64{Tag: int64(elf.DT_FINI), Val: page + uint64(id)})
	return data
}

func write(t *testing.T, data ...[]byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, slices.Concat(data...), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// A fake is a process image made of literal pages.
type fake struct {
	mappings source.Mappings
	pages    map[uint64][]byte
	entry    uint64
	// presumed and openErr go into every candidate.
	presumed bool
	openErr  error
	ended    bool
}

// load maps the three pages of a library at an address, from an offset of a
// file. With no path they are anonymous.
func (f *fake) load(addr uint64, contents []byte, path string, offset uint64) *fake {
	for i := range uint64(3) {
		f.add(source.Mapping{Start: addr + i*page, Offset: offset + i*page, Exec: i == 1, Write: i == 2, Path: path}, contents[i*page:][:page])
	}
	return f
}

// add maps one page in place of any that is there.
func (f *fake) add(m source.Mapping, contents []byte) {
	m.End, m.Read = m.Start+page, true
	var info syscall.Stat_t
	if syscall.Stat(m.Path, &info) == nil {
		m.Inode = info.Ino
	} else {
		m.Offset = 0
	}
	f.mappings = slices.DeleteFunc(slices.Clone(f.mappings), func(old source.Mapping) bool { return old.Start == m.Start })
	f.mappings = append(f.mappings, m)
	slices.SortFunc(f.mappings, func(a, b source.Mapping) int { return cmp.Compare(a.Start, b.Start) })
	if f.pages == nil {
		f.pages = map[uint64][]byte{}
	}
	f.pages[m.Start] = contents
}

func (f *fake) Arch() *arch.Arch   { return arch.AMD64 }
func (f *fake) Entry() uint64      { return f.entry }
func (f *fake) Program() string    { return "" }
func (f *fake) Root() *rootfs.Root { return rootfs.Host() }

func (f *fake) Mappings() (source.Mappings, error) {
	if f.ended {
		return nil, errors.New("it has exited")
	}
	return f.mappings, nil
}

func (f *fake) ReadAt(p []byte, addr uint64) (n int) {
	for ; n < len(p) && f.pages[addr-addr%page] != nil; addr += page - addr%page {
		n += copy(p[n:], f.pages[addr-addr%page][addr%page:])
	}
	return n
}

func (f *fake) Files(m *source.Mapping) iter.Seq[source.Candidate] {
	return func(yield func(source.Candidate) bool) {
		if f.openErr != nil {
			yield(source.Candidate{Err: f.openErr})
			return
		}
		file, err := os.Open(m.Path)
		yield(source.Candidate{File: file, Err: err, Presumed: f.presumed})
	}
}

// A session is a set of files with its warnings.
type session struct {
	*Files
	mu       sync.Mutex
	warnings []string
}

func newSession() *session {
	s := &session{}
	s.Files = NewFiles(Search{Warn: func(message string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.warnings = append(s.warnings, message)
	}})
	return s
}

func (s *session) space(t *testing.T, process *fake) *Space {
	t.Helper()
	space, err := NewSpace(process, s.Files)
	if err != nil {
		t.Fatal(err)
	}
	return space
}

// wantWarning wants just one warning with a text, or none for "".
func (s *session) wantWarning(t *testing.T, text string) {
	t.Helper()
	if text == "" && len(s.warnings) == 0 || text != "" && len(s.warnings) == 1 && strings.Contains(s.warnings[0], text) {
		return
	}
	t.Errorf("want the warning %q, got %q", text, s.warnings)
}
