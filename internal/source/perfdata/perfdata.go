// Package perfdata reads what "perf record" writes: a file, a pipe or a
// directory. It hands on the records of one event in order of time, and finds the
// files and the kernel's names that they refer to. It walks no stack.
package perfdata

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/arch"
	"gostack/internal/source/rootfs"
)

// maxRingFiles bounds the files of a directory, of which there is one for each CPU.
const maxRingFiles = 4096

// A Recording is one perf.data. Its exported fields, and what its methods say
// about it, are final once Read has handed over the first record.
type Recording struct {
	// Name is what messages call it.
	Name string
	// Host is the name of the machine that it was made on, or "".
	Host string
	// Chosen is the event whose samples are read.
	Chosen *Event

	// Either file or pipe is set.
	file *seekable
	pipe *stream
	// dir is the directory that was named, if any. Its rings are the files with the
	// samples, which a header with needsRings has none of.
	dir        string
	rings      []*os.File
	needsRings bool
	// opened has the files to close.
	opened []*os.File

	release, machine string
	// span is the time from the first sample to the last, or 0 if that is not known.
	span time.Duration
	// written is when the file was last changed. It is zero for what comes through a pipe.
	written time.Time
	// unfinished is set for a file that lacks its end.
	unfinished bool

	events events
	files  *files
	kernel kernel
	notes  []string
}

func newRecording(name string) *Recording {
	r := &Recording{Name: name, events: events{byID: map[uint64]*Event{}}}
	r.files = newFiles(r)
	r.kernel.recording = r
	return r
}

// IsDirectory reports whether a path is a directory that "perf record" wrote.
func IsDirectory(path string) bool {
	file, err := rootfs.OpenAt(unix.AT_FDCWD, filepath.Join(path, "data"))
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := bufio.NewReader(file).Peek(MagicSize) // Too few bytes are not recognised.
	return Recognize(start)
}

// OpenDirectory opens a directory of which IsDirectory is true.
func OpenDirectory(path string) (*Recording, error) {
	name := filepath.Join(path, "data")
	file, err := rootfs.OpenAt(unix.AT_FDCWD, name)
	if err != nil {
		return nil, cannotRead(name, err)
	}
	r, err := Open(name, file, bufio.NewReader(file))
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	r.opened = append(r.opened, file)
	r.Name = path
	r.dir = path
	return r, nil
}

// Open opens a file or a pipe, which stays the caller's to close. in reads it
// from its start, and may have been peeked at.
func Open(name string, file *os.File, in *bufio.Reader) (*Recording, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, cannotRead(name, err)
	}
	r := newRecording(name)
	var whole *io.SectionReader
	if info.Mode().IsRegular() {
		r.written = info.ModTime()
		whole = io.NewSectionReader(file, 0, info.Size())
	}
	if err := r.open(in, whole); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// open reads the header. whole is nil unless the input can be read at any offset.
func (r *Recording) open(in *bufio.Reader, whole *io.SectionReader) error {
	start, err := in.Peek(pipeHeaderSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return cannotRead(r.Name, err)
	}
	pipe, err := isPipe(r.Name, start)
	if err != nil {
		return err
	}
	if pipe {
		_, _ = in.Discard(pipeHeaderSize) // The bytes are in the buffer.
		r.pipe = newStream(r.Name, in, pipeHeaderSize, 0)
		return nil
	}
	if whole == nil {
		whole, err = r.spool(in)
		if err != nil {
			return err
		}
	}
	r.file = &seekable{name: r.Name, ReaderAt: whole, size: whole.Size()}
	return r.readHeader(r.file)
}

// spool keeps a copy of a file that comes through a pipe, since the build ids
// are at its end. It prefers /var/tmp to /tmp, which is often memory.
func (r *Recording) spool(in io.Reader) (*io.SectionReader, error) {
	dir := cmp.Or(os.Getenv("TMPDIR"), "/var/tmp")
	failed := func(err error) error {
		return fmt.Errorf("%s: cannot keep a temporary copy: %w; name the file itself, or set TMPDIR to another directory", r.Name, err)
	}
	file, err := os.CreateTemp(dir, "gostack-perf-")
	if err != nil {
		return nil, failed(err)
	}
	r.opened = append(r.opened, file)
	if err := os.Remove(file.Name()); err != nil {
		return nil, failed(err)
	}
	size, err := io.Copy(file, in)
	if err != nil {
		return nil, failed(err)
	}
	return io.NewSectionReader(file, 0, size), nil
}

// openRings finds none in the directory of "perf record --kcore", whose samples are with its header.
func (r *Recording) openRings() error {
	entries, err := os.ReadDir(r.dir)
	if err != nil {
		return cannotRead(r.dir, err)
	}
	for _, entry := range entries {
		number, isRing := strings.CutPrefix(entry.Name(), "data.")
		if _, err := strconv.ParseUint(number, 10, 32); !isRing || err != nil {
			continue
		}
		if len(r.rings) == maxRingFiles {
			return fmt.Errorf("%s: it has more than %d files of samples", r.Name, maxRingFiles)
		}
		name := filepath.Join(r.dir, entry.Name())
		file, err := rootfs.OpenAt(unix.AT_FDCWD, name)
		if err != nil {
			return cannotRead(name, err)
		}
		r.opened = append(r.opened, file)
		r.rings = append(r.rings, file)
	}
	return nil
}

// streams returns the records from their start, which a pipe can do only once.
func (r *Recording) streams() []*stream {
	if r.file == nil {
		return []*stream{r.pipe}
	}
	streams := []*stream{r.file.records()}
	for _, file := range r.rings {
		streams = append(streams, newStream(file.Name(), io.NewSectionReader(file, 0, math.MaxInt64), 0, 0))
	}
	return streams
}

// Close closes the files that the recording opened itself.
func (r *Recording) Close() {
	for _, file := range r.opened {
		_ = file.Close()
	}
}

func cannotRead(name string, err error) error {
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read %s: %w", name, err)
}

// Machine returns the architecture of the kernel, or nil if it is none of ours.
// A file that has lost its end does not say, and is taken to be from a machine like this one.
func (r *Recording) Machine() *arch.Arch {
	switch name := cmp.Or(r.machine, runtime.GOARCH); {
	case name == "x86_64" || name == "amd64":
		return arch.AMD64
	case name == "386" || len(name) == 4 && strings.HasPrefix(name, "i") && strings.HasSuffix(name, "86"):
		return arch.I386
	case name == "aarch64" || name == "arm64" || name == "armv8l":
		return arch.ARM64
	case strings.HasPrefix(name, "arm"):
		return arch.ARM
	}
	return nil
}

// Began returns when the recording began, as nearly as the file tells.
func (r *Recording) Began() time.Time { return r.ended().Add(-r.span) }

// ended returns a time after which nothing can have been recorded.
func (r *Recording) ended() time.Time {
	if r.written.IsZero() {
		return time.Now()
	}
	return r.written
}

// Notes returns what the user should know about the recording, once it has been read.
func (r *Recording) Notes() []string { return r.notes }

func (r *Recording) note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

// isThisKernel reports whether the recording says that it was made on this host, under this release.
func (r *Recording) isThisKernel() bool {
	host, release := uname()
	return r.Host == host && r.release == release
}

func uname() (host, release string) {
	var names unix.Utsname
	_ = unix.Uname(&names) // It fails only for a bad address.
	return unix.ByteSliceToString(names.Nodename[:]), unix.ByteSliceToString(names.Release[:])
}

// MayGrow reports whether the records come through a pipe, at whose other end perf may still be running.
func (r *Recording) MayGrow() bool { return r.pipe != nil && r.written.IsZero() }
