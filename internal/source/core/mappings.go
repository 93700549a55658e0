package core

import (
	"debug/elf"
	"slices"
	"strings"

	"gostack/internal/format/elffile"
	"gostack/internal/source"
)

// headerSize is the least that a core keeps of a mapped ELF file.
const headerSize = 4096

// buildMappings lays the list of files over the segments. The kernel writes a
// segment for every mapping, but gcore none for a mapping that it leaves out.
func (c *Core) buildMappings() source.Mappings {
	var edges []uint64
	for _, s := range c.loads {
		edges = append(edges, s.addr, s.addr+s.memSize)
	}
	for _, f := range c.files {
		edges = append(edges, f.start, f.end)
	}
	slices.Sort(edges)
	edges = slices.Compact(edges)

	var mappings source.Mappings
	var leftOut []int
	inodes, vdso := map[string]uint64{}, c.auxv.Get(source.AuxVDSO)
	for i := 1; i < len(edges); i++ {
		m := source.Mapping{Start: edges[i-1], End: edges[i], Read: true}
		s, f := holder(c.loads, m.Start), holder(c.files, m.Start)
		switch {
		case f != nil:
			// A core has no inodes, but all that matters is which mappings share one.
			if inodes[f.path] == 0 {
				inodes[f.path] = uint64(len(inodes)) + 1
			}
			// Whatever is at the path now must pass the same test, deleted or not.
			m.Path, m.Inode, m.Offset = strings.TrimSuffix(f.path, " (deleted)"), inodes[f.path], f.offset+(m.Start-f.start)
		case s == nil:
			continue
		case m.Start == vdso && vdso != 0:
			m.Path = "[vdso]"
		}
		if s != nil {
			m.Read, m.Write, m.Exec = s.flags&elf.PF_R != 0, s.flags&elf.PF_W != 0, s.flags&elf.PF_X != 0
		} else {
			leftOut = append(leftOut, len(mappings))
		}
		mappings = append(mappings, m)
	}
	c.markCode(mappings, leftOut)
	return mappings
}

// markCode works out which of the mappings without a segment were executable,
// from the program headers in the first page of each file.
func (c *Core) markCode(mappings source.Mappings, leftOut []int) {
	starts, writable := map[uint64][]uint64{}, map[uint64]bool{}
	for _, m := range mappings {
		if m.Inode != 0 && m.Offset == 0 {
			starts[m.Inode] = append(starts[m.Inode], m.Start)
		}
		writable[m.Inode] = writable[m.Inode] || m.Write
	}
	var loaded *elffile.File
	var loadedAt uint64
	for _, i := range leftOut {
		m := &mappings[i]
		// A file may be loaded twice, so take the nearest start below.
		n, _ := slices.BinarySearch(starts[m.Inode], m.Start+1)
		if n == 0 {
			continue
		}
		if start := starts[m.Inode][n-1]; start != loadedAt {
			loaded, loadedAt = c.loadedHeader(start), start
		}
		if loaded == nil {
			// With data that was written to, it is likely a program, and then it
			// is better to report that it cannot be checked than to ignore it.
			m.Exec = writable[m.Inode]
			continue
		}
		first, _ := loaded.Extent()
		start, end := m.Start-loadedAt+first, m.End-loadedAt+first
		m.Exec = slices.ContainsFunc(loaded.Segments, func(s elffile.Segment) bool {
			return s.Type == elf.PT_LOAD && s.Flags&elf.PF_X != 0 && s.Addr < end && start < s.Addr+s.MemSize
		})
	}
}

// loadedHeader parses the first page of a mapped ELF file, or returns nil.
func (c *Core) loadedHeader(addr uint64) *elffile.File {
	loaded, _ := elffile.Parse(c.memory(addr, headerSize)) // most other files are not even there
	return loaded
}
