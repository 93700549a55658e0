package core

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"gostack/internal/source"
	"gostack/internal/source/rootfs"
)

// Program implements source.Memory.
func (c *Core) Program() string {
	if c.given != "" {
		return c.given
	}
	if m := c.entryMapping(); m != nil && m.Inode != 0 {
		return m.Path
	}
	return c.startedAs()
}

func (c *Core) entryMapping() *source.Mapping { return c.mappings.Find(c.arch.CodeAddress(c.Entry())) }

// Files implements source.Memory. No file is known to be the mapped one, so the
// receiver compares each with the first page in the core.
func (c *Core) Files(m *source.Mapping) iter.Seq[source.Candidate] {
	return func(yield func(source.Candidate) bool) {
		f, err := c.openMapped(m)
		yield(source.Candidate{File: f, Err: err, Presumed: err == nil && c.presumes(m, f)})
	}
}

func (c *Core) openMapped(m *source.Mapping) (*os.File, error) {
	if m.Path == c.given {
		return openNamed(m.Path)
	}
	return c.root.Open(m.Path)
}

// presumes reports whether a file may be used if the core lacks its first page.
// The program that the user named may. So may its libraries, and those inside
// an archive, of which no core has the first page, unless they have changed.
func (c *Core) presumes(m *source.Mapping, f *os.File) bool {
	if m.Path == c.given {
		return true
	}
	info, err := f.Stat()
	if err != nil || !c.Time.IsZero() && info.ModTime().After(c.Time) {
		return false
	}
	if listed := holder(c.files, m.Start); listed == nil || listed.deleted() {
		return false
	}
	_, base := c.mappings.HeaderIn(f, c.mappings.Index(m.Start))
	return c.given != "" || base != 0
}

// fileNotes says what the core lacks to tell its programs and libraries by.
func (c *Core) fileNotes() (notes []string) {
	if len(c.files) == 0 {
		return []string{"the core does not list the files that were mapped, and lacks the program's first page, so its frames have no names; give the executable"}
	}
	paths := c.withoutFirstPage()
	if len(paths) == 0 {
		return nil
	}
	note := "the core lacks the first page of " + paths[0]
	if len(paths) > 1 {
		note += fmt.Sprintf(" and of %d more", len(paths)-1)
	}
	if c.given != "" {
		note += ", so names come from files that could not be checked, and are wrong if those are other builds"
	} else {
		note += ", and a file that cannot be checked against that gives no names unless you give the executable or --sysroot"
	}
	if c.size >= c.end {
		note += "; bit 4 of /proc/PID/coredump_filter keeps those pages"
	}
	return []string{note}
}

// withoutFirstPage lists the files with code whose start was mapped, but is not
// in the core. Archives are not among them.
func (c *Core) withoutFirstPage() (paths []string) {
	lacking := map[uint64]bool{}
	for _, m := range c.mappings {
		if earlier, seen := lacking[m.Inode]; m.Inode != 0 && m.Offset == 0 && (earlier || !seen) {
			lacking[m.Inode] = len(c.memory(m.Start, 1)) == 0
		}
	}
	for _, m := range c.mappings {
		if m.Exec && lacking[m.Inode] {
			paths = append(paths, m.Path)
			delete(lacking, m.Inode)
		}
	}
	if i := slices.Index(paths, c.Program()); i > 0 {
		paths[0], paths[i] = paths[i], paths[0]
	}
	return paths
}

// openNamed opens a regular file that the user chose.
func openNamed(path string) (*os.File, error) {
	f, err := rootfs.OpenAt(unix.AT_FDCWD, path)
	return f, errors.Unwrap(err)
}
