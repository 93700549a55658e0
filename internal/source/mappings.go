package source

import (
	"bytes"
	"sort"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A Mapping is a range of the address space.
type Mapping struct {
	Start, End, Offset uint64
	Read, Write, Exec  bool
	// Device and Inode are 0 for anonymous memory.
	Device, Inode uint64
	Path          string
	Deleted       bool
}

// Mappings are in order of address.
type Mappings []Mapping

// Index returns the position of the mapping that holds an address, or -1.
func (ms Mappings) Index(addr uint64) int {
	i := sort.Search(len(ms), func(i int) bool { return ms[i].End > addr })
	if i == len(ms) || ms[i].Start > addr {
		return -1
	}
	return i
}

// Find returns the mapping that holds an address, or nil.
func (ms Mappings) Find(addr uint64) *Mapping {
	if i := ms.Index(addr); i >= 0 {
		return &ms[i]
	}
	return nil
}

// ParseMaps parses a maps file of /proc. The kernel gives it a page at a time, so in a
// changing process lines may overlap: those that go backwards are dropped.
func ParseMaps(data []byte) Mappings {
	mappings := make(Mappings, 0, bytes.Count(data, []byte("\n")))
	var reached uint64
	for line := range bytes.Lines(data) {
		if m, ok := parseMapping(bytes.TrimSuffix(line, []byte("\n"))); ok && m.Start >= reached {
			mappings, reached = append(mappings, m), m.End
		}
	}
	return mappings
}

func parseMapping(line []byte) (Mapping, bool) {
	ok := true
	field := func(separator byte) (text []byte) {
		text, line, _ = bytes.Cut(line, []byte{separator})
		return text
	}
	number := func(separator byte, base int) uint64 {
		n, err := strconv.ParseUint(string(field(separator)), base, 64)
		ok = ok && err == nil
		return n
	}
	m := Mapping{Start: number('-', 16), End: number(' ', 16)}
	permissions := field(' ')
	m.Offset = number(' ', 16)
	m.Device = unix.Mkdev(uint32(number(':', 16)), uint32(number(' ', 16)))
	m.Inode = number(' ', 10)
	if !ok || len(permissions) != 4 || m.End <= m.Start {
		return m, false
	}
	m.Read, m.Write, m.Exec = permissions[0] == 'r', permissions[1] == 'w', permissions[2] == 'x'
	if path := bytes.TrimLeft(line, " "); len(path) > 0 {
		// A newline is the one byte that the kernel escapes here.
		m.Path, m.Deleted = strings.CutSuffix(strings.ReplaceAll(string(path), `\012`, "\n"), " (deleted)")
	}
	return m, true
}
