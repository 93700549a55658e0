package perfdata

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gostack/internal/format/perfevent"
	"gostack/internal/source/rootfs"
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
	// last is nil until it is needed.
	last map[slot]tenant

	// known has the files with code. A file's number is its index plus 1.
	known   []mappedFile
	numbers map[mappedFile]uint64
}

func newFiles(r *Recording) *files {
	return &files{recording: r, listed: map[string][]string{}, numbers: map[mappedFile]uint64{}}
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

// deviceOfCode marks the mappings whose inode is the number of a known file.
const deviceOfCode = 1<<64 - 1

// identify gives a mapping of code its build id, and its file's number for an
// inode, so that no two files are taken for one. Other mappings of that file
// keep their inode, and so are never read.
func (f *files) identify(m *perfevent.Mapping) {
	if !m.Exec || !strings.HasPrefix(m.Path, "/") || strings.HasPrefix(m.Path, "//") {
		return
	}
	reported := mappedFile{m.Path, m.BuildID, m.Device, m.Inode, m.Generation}
	if f.numbers[reported] == 0 {
		file := reported
		if file.buildID == "" {
			file.buildID = f.buildIDFor(&file)
		}
		f.known = append(f.known, file)
		f.numbers[reported] = uint64(len(f.known))
	}
	m.Device = deviceOfCode
	m.Inode = f.numbers[reported]
	m.BuildID = f.known[m.Inode-1].buildID
}

// buildIDFor returns the listed build id of a file, or "". perf reads the build
// ids when it ends, so that of a path which had several files in turn is the last one's.
func (f *files) buildIDFor(file *mappedFile) string {
	id := f.listedID(file.path)
	// In a pipe, each id comes in its place among the records.
	if id == "" || f.recording.file == nil || file.isHereWith(id) {
		return id
	}
	if f.last == nil {
		f.findLast()
	}
	last, found := f.last[slot{file.path, file.device}]
	if found && (last.inode != file.inode || last.generation != file.generation) {
		return ""
	}
	return id
}

// isHereWith reports whether the very file is still at its path, and has a
// build id. That is usual, and saves a pass over the recording.
func (m *mappedFile) isHereWith(buildID string) bool {
	file, err := rootfs.Host().Open(m.path)
	if err != nil {
		return false
	}
	defer file.Close()
	var info unix.Stat_t
	return unix.Fstat(int(file.Fd()), &info) == nil && m.isInode(file, &info) && buildIDOf(file, info.Size) == buildID
}

// findLast reads the whole recording for its mappings. It passes over damage,
// which the reading in earnest will report.
func (f *files) findLast() {
	f.last = map[slot]tenant{}
	var decoded perfevent.Record
	foresee := func(record []byte) error {
		if perfevent.KindOf(record) != perfevent.Mmap2 {
			return nil
		}
		event, err := f.recording.events.of(record)
		if err == nil {
			err = event.Attr.Decode(record, &decoded)
		}
		m := &decoded.Mapping
		where := slot{m.Path, m.Device}
		if err == nil && m.Exec && f.listed[m.Path] != nil && decoded.Time >= f.last[where].at {
			f.last[where] = tenant{m.Inode, m.Generation, decoded.Time}
		}
		return err
	}
	for _, s := range f.recording.streams() {
		_ = s.each(foresee)
	}
}
