package core

import (
	"bytes"
	"debug/elf"
	"slices"
	"strings"

	"gostack/internal/format/elffile"
	"gostack/internal/source"
)

// headerSize is the least that a core keeps of a mapped ELF file.
const headerSize = 4096

// useFiles makes the mappings, by laying a list of files over the segments. The
// kernel writes a segment for every mapping, but gcore none for a mapping that
// it leaves out.
func (c *Core) useFiles(files []fileRange) {
	c.files, c.mappings = files, nil
	var leftOut []int
	// A core has no inodes, but all that matters is which mappings share one.
	inodes := map[string]uint64{}
	vdso := c.auxv.Get(source.AuxVDSO)
	edges := c.edges()
	for i := 1; i < len(edges); i++ {
		m := source.Mapping{Start: edges[i-1], End: edges[i], Read: true}
		load, file := holder(c.loads, m.Start), holder(c.files, m.Start)
		switch {
		case file != nil:
			if inodes[file.path] == 0 {
				inodes[file.path] = uint64(len(inodes)) + 1
			}
			m.Inode = inodes[file.path]
			m.Offset = file.offset + (m.Start - file.start)
			// Whatever is at the path now must pass the same test, deleted or not.
			m.Path = strings.TrimSuffix(file.path, deletedSuffix)
		case load == nil:
			continue
		case m.Start == vdso && vdso != 0:
			m.Path = "[vdso]"
		}
		if load != nil {
			m.Read = load.flags&elf.PF_R != 0
			m.Write = load.flags&elf.PF_W != 0
			m.Exec = load.flags&elf.PF_X != 0
		} else {
			leftOut = append(leftOut, len(c.mappings))
		}
		c.mappings = append(c.mappings, m)
	}
	c.markCode(leftOut)
}

// edges returns, in order, the addresses at which a segment or a file starts or ends.
func (c *Core) edges() (edges []uint64) {
	for _, s := range c.loads {
		edges = append(edges, s.addr, s.addr+s.memSize)
	}
	for _, f := range c.files {
		edges = append(edges, f.start, f.end)
	}
	slices.Sort(edges)
	return slices.Compact(edges)
}

// markCode works out which of the mappings without a segment were executable,
// from the program headers of their files.
func (c *Core) markCode(leftOut []int) {
	starts, written := map[uint64]uint64{}, map[uint64]bool{}
	for _, m := range slices.Backward(c.mappings) {
		if m.Inode != 0 && m.Offset == 0 {
			starts[m.Inode] = m.Start
		}
		written[m.Inode] = written[m.Inode] || m.Write
	}
	// Each search for a header on disk may pass over all the mappings.
	const maxSearches = 1024
	searches := 0
	for _, i := range leftOut {
		m := &c.mappings[i]
		start, startsAtZero := starts[m.Inode]
		if header := c.loadedHeader(start); startsAtZero && header != nil {
			m.Exec = c.isCode(i, header, 0)
			continue
		}
		// With data that was written to, a file is likely a program, and it is
		// better to report that it cannot be checked than to ignore it.
		m.Exec = startsAtZero && written[m.Inode]
		if searches < maxSearches {
			searches++
			c.markCodeFromDisk(i)
		}
	}
}

// markCodeFromDisk is for a file whose header the core lacks, such as a library
// in an archive. The file may be another by now, which is checked before its use.
func (c *Core) markCodeFromDisk(i int) {
	m := &c.mappings[i]
	file, err := c.openMapped(m)
	if err != nil {
		return
	}
	defer file.Close()
	if header, base := c.mappings.HeaderIn(file, i); header != nil {
		m.Exec = c.isCode(i, header, base)
	} else if bytes.Equal(read(file, 0, uint64(len(elf.ELFMAG))), []byte(elf.ELFMAG)) {
		m.Exec = false
	}
}

// isCode reports whether the mapping at i holds code of the ELF file at a base.
func (c *Core) isCode(i int, header *elffile.File, base uint64) bool {
	m := &c.mappings[i]
	codeBias, holds := m.CodeBias(header, base)
	if !holds {
		return false
	}
	first, end := header.Extent()
	for bias := range c.mappings.Loads(i, header, base) {
		// lld has data in the same page of the file as code.
		if m.Start-(first+bias) < end-first {
			return codeBias == bias
		}
	}
	// Outside any image it is a second mapping of the code, or the whole file as data.
	return m.Offset != base
}

// loadedHeader parses the first page of a mapped ELF file. It returns nil for
// any other file, of which most are not even in the core.
func (c *Core) loadedHeader(addr uint64) *elffile.File {
	loaded, _ := elffile.Parse(c.memory(addr, headerSize))
	return loaded
}
