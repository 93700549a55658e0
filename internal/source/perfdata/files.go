package perfdata

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gostack/internal/format/perfevent"
)

// maxListed bounds the table of build ids.
const maxListed = 1 << 20

// A mappedFile is all that the records say of a file. Two files that had one
// inode in turn differ in its generation.
type mappedFile struct {
	path, buildID             string
	device, inode, generation uint64
}

// A slot is a path on one device, where there can be only one file at a time.
type slot struct {
	path   string
	device uint64
}

// A tenant is the last file that was mapped from a slot.
type tenant struct {
	inode, generation, at uint64
}

// files tells the files of a recording apart.
type files struct {
	recording *Recording
	// listed has the build ids that perf lists for each path. Containers may give one path several.
	listed  map[string][]string
	entries int
	last    map[slot]tenant

	// known has the files with code. A file's number is its index plus 1.
	known   []mappedFile
	numbers map[mappedFile]uint64
}

func newFiles(r *Recording) *files {
	return &files{recording: r, listed: map[string][]string{}, last: map[slot]tenant{}, numbers: map[mappedFile]uint64{}}
}

func (f *files) list(path, buildID string) error {
	ids := f.listed[path]
	// Two are enough to show that the path does not tell.
	if buildID == "" || len(ids) == 2 || slices.Contains(ids, buildID) {
		return nil
	}
	f.entries++
	if f.entries > maxListed {
		return fmt.Errorf("it lists more than %d build ids", maxListed)
	}
	f.listed[path] = append(ids, buildID)
	return nil
}

// listedID returns the build id of a path, or "" unless perf lists just one.
func (f *files) listedID(path string) string {
	if ids := f.listed[path]; len(ids) == 1 {
		return ids[0]
	}
	return ""
}

// foresee takes a mapping before any is identified, in any order.
func (f *files) foresee(m *perfevent.Mapping, at uint64) {
	where := slot{m.Path, m.Device}
	if m.Exec && f.listed[m.Path] != nil && at >= f.last[where].at {
		f.last[where] = tenant{m.Inode, m.Generation, at}
	}
}

// deviceOfCode marks the mappings whose inode is the number of a known file.
const deviceOfCode = 1<<64 - 1

// identify gives a mapping of code its build id, and its file's number for an
// inode, so that no two files are taken for one. Other mappings of that file
// keep their inode, and so are never read.
func (f *files) identify(m *perfevent.Mapping) {
	if !m.Exec || !strings.HasPrefix(m.Path, "/") || strings.HasPrefix(m.Path, "//") {
		return
	}
	last, foreseen := f.last[slot{m.Path, m.Device}]
	if replaced := foreseen && (last.inode != m.Inode || last.generation != m.Generation); !replaced {
		m.BuildID = cmp.Or(m.BuildID, f.listedID(m.Path))
	}
	file := mappedFile{m.Path, m.BuildID, m.Device, m.Inode, m.Generation}
	if f.numbers[file] == 0 {
		f.known = append(f.known, file)
		f.numbers[file] = uint64(len(f.known))
	}
	m.Device = deviceOfCode
	m.Inode = f.numbers[file]
}
