package core

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"path/filepath"

	"gostack/internal/format/elffile"
	"gostack/internal/source"
)

// UseExecutable has a file stand for the program, unless the core shows that
// another one ran. Call it before the mappings or the notes are read. The error
// completes "cannot use FILE: ".
func (c *Core) UseExecutable(path string) error {
	handle, err := openNamed(path)
	if err != nil {
		return err
	}
	defer handle.Close()
	file, err := elffile.Map(handle)
	if err != nil {
		return err
	}
	defer file.Close()
	path, err = filepath.Abs(path)
	if err != nil {
		return err
	}
	var inode uint64
	if fault := elffile.Guard(func() { inode, err = c.find(file, path) }); fault != nil || err != nil {
		return cmp.Or(fault, err)
	}
	c.given = path
	for i := range c.mappings {
		if m := &c.mappings[i]; inode != 0 && m.Inode == inode {
			m.Path = path
		}
	}
	return nil
}

// find returns the inode of the mappings of a file, which is 0 for a program
// that was unpacked. It tries every header, since a program that was started
// through its loader or by an unpacker does not hold the entry point.
func (c *Core) find(file *elffile.File, path string) (inode uint64, err error) {
	id, entry := file.BuildID(), c.entryMapping()
	for _, m := range c.mappings {
		if m.Offset != 0 {
			continue
		}
		loaded := c.loadedHeader(m.Start)
		if loaded == nil {
			continue
		}
		ran := loaded.BuildID()
		switch {
		case ran == id && (id != "" || sameHeaders(loaded, file)):
			if m.IsMemoryFile() && (entry == nil || !m.SameFile(entry)) {
				return 0, nil
			}
			return m.Inode, nil
		case entry == nil || !m.SameFile(entry):
		case ran == id:
			err = notTheProgram(&m, "their ELF headers differ")
		default:
			err = notTheProgram(&m, fmt.Sprintf("its build id is %s, and the core's is %s", cmp.Or(id, "missing"), cmp.Or(ran, "missing")))
		}
	}
	if err != nil {
		return 0, err
	}
	return c.findUnchecked(file, path)
}

var errNoFit = errors.New("it does not fit the memory in the core")

// findUnchecked is find for a core that lacks the program's first page.
func (c *Core) findUnchecked(file *elffile.File, path string) (inode uint64, err error) {
	unlisted := len(c.files) == 0
	bias := c.Entry() - file.Entry
	if unlisted {
		ranges := inOrder(c.rangesOf(file, bias, path))
		if !c.hadMappings(ranges) || file.Type == elf.ET_EXEC && bias != 0 {
			return 0, errNoFit
		}
		c.useFiles(ranges)
	}
	entry := c.entryMapping()
	switch {
	case entry == nil || entry.Inode == 0:
		err = errors.New("the core does not show where its program was loaded")
	case file.Machine != c.arch.Machine, !c.startsAt(entry, file, bias), !c.mappings.Fits(c.mappings.Index(entry.Start), file, 0, c.ReadAt):
		err = notTheProgram(entry, "their layouts differ")
	default:
		return entry.Inode, nil
	}
	if unlisted {
		c.useFiles(nil)
		err = errNoFit
	}
	return 0, err
}

// hadMappings reports whether each range starts and ends as a segment does.
func (c *Core) hadMappings(ranges []fileRange) bool {
	for _, r := range ranges {
		first, last := holder(c.loads, r.start), holder(c.loads, r.end-1)
		if first == nil || last == nil || first.addr != r.start || last.addr+last.memSize != r.end {
			return false
		}
	}
	return true
}

// startsAt reports whether a load bias puts a file's first page where the file
// behind a mapping starts.
func (c *Core) startsAt(m *source.Mapping, file *elffile.File, bias uint64) bool {
	first, _ := file.Extent()
	start := c.mappings.Find(first + bias)
	return start != nil && start.SameFile(m) && start.Start == first+bias && start.Offset == 0
}

func notTheProgram(program *source.Mapping, why string) error {
	return fmt.Errorf("it is not the %s that left this core: %s", program.Path, why)
}

// sameHeaders compares the ELF header and the program headers, which hold the
// size of every segment and the position of the section table.
func sameHeaders(loaded, file *elffile.File) bool {
	size := 40 + 3*loaded.Word + len(loaded.Segments)*(8+6*loaded.Word)
	return bytes.HasPrefix(file.Data, loaded.Data[:min(size, len(loaded.Data))])
}
