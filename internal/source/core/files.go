package core

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"gostack/internal/format/elffile"
	"gostack/internal/source"
	"gostack/internal/source/rootfs"
)

// Files implements source.Source. No file is known to be the mapped one, so the
// receiver compares each with the first page in the core.
func (c *Core) Files(m *source.Mapping) iter.Seq[source.Candidate] {
	return func(yield func(source.Candidate) bool) {
		open := c.root.Open
		if m.Path == c.given {
			open = openNamed
		}
		if f, err := open(m.Path); err == nil {
			yield(source.Candidate{File: f})
		}
	}
}

// noteUnchecked reports the programs and libraries that cannot be used, since
// the core has nothing to compare them with.
func (c *Core) noteUnchecked() {
	settled := map[uint64]bool{}
	for _, m := range c.mappings {
		if m.Inode != 0 && m.Offset == 0 && len(c.memory(m.Start, 1)) == 1 {
			settled[m.Inode] = true
		}
	}
	var paths []string
	for _, m := range c.mappings {
		if m.Inode != 0 && m.Exec && !settled[m.Inode] {
			paths, settled[m.Inode] = append(paths, m.Path), true
		}
	}
	if len(paths) == 0 {
		return
	}
	note := "the core lacks the first page of " + paths[0]
	if len(paths) > 1 {
		note += fmt.Sprintf(" and of %d more", len(paths)-1)
	}
	if note += ", and a file that cannot be checked against that gives no names"; c.size >= c.end {
		note += "; bit 4 of /proc/PID/coredump_filter keeps those pages"
	}
	c.flaws = append(c.flaws, note)
}

// openNamed opens a regular file that the user chose.
func openNamed(path string) (*os.File, error) {
	f, err := rootfs.OpenAt(unix.AT_FDCWD, path)
	return f, errors.Unwrap(err)
}

// UseExecutable has a file stand for the program, if it is the one that ran.
// Call it before the mappings are read. The error completes "cannot use FILE: ".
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
	if path, err = filepath.Abs(path); err != nil {
		return err
	}
	var inode uint64
	if fault := elffile.Guard(func() { inode, err = c.find(file) }); fault != nil || err != nil {
		return cmp.Or(fault, err)
	}
	for i := range c.mappings {
		if m := &c.mappings[i]; m.Inode == inode {
			m.Path, c.given = path, path
		}
	}
	return nil
}

// find returns the inode of the mappings of a file. It tries them all, since a
// program that was started through its loader does not hold the entry point.
func (c *Core) find(file *elffile.File) (inode uint64, err error) {
	err = errors.New("the core lacks the first page of its program, so nothing shows that this is the same one")
	id, entry := file.BuildID(), c.mappings.Find(c.arch.CodeAddress(c.Entry()))
	for _, m := range c.mappings {
		if m.Inode == 0 || m.Offset != 0 {
			continue
		}
		loaded := c.loadedHeader(m.Start)
		if loaded == nil {
			continue
		}
		ran := loaded.BuildID()
		if ran == id && (id != "" || sameHeaders(loaded, file)) {
			return m.Inode, nil
		}
		if entry != nil && m.Inode == entry.Inode {
			why := "their ELF headers differ"
			if ran != id {
				why = fmt.Sprintf("its build id is %s, and the core's is %s", cmp.Or(id, "missing"), cmp.Or(ran, "missing"))
			}
			err = fmt.Errorf("it is not the %s that left this core: %s", m.Path, why)
		}
	}
	return 0, err
}

// sameHeaders compares the ELF header and the program headers, which hold the
// size of every segment and the position of the section table.
func sameHeaders(loaded, file *elffile.File) bool {
	size := 40 + 3*loaded.Word + len(loaded.Segments)*(8+6*loaded.Word)
	return bytes.HasPrefix(file.Data, loaded.Data[:min(size, len(loaded.Data))])
}
