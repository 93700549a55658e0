// Package procfs reads and parses the files of /proc. It stops no thread and
// draws no conclusions.
package procfs

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A Dir is an open directory of /proc. One for a process stays bound to that
// process: it never shows another that gets the same id.
type Dir int

// Root is /proc itself, for absolute paths.
const Root = Dir(unix.AT_FDCWD)

// Open opens the directory of a process or thread.
func Open(pid int) (Dir, error) { return Root.Sub("/proc/" + strconv.Itoa(pid)) }

// Sub opens a directory below d.
func (d Dir) Sub(name string) (Dir, error) {
	fd, err := d.Open(name)
	return Dir(fd), err
}

// Open opens a file below d for reading.
func (d Dir) Open(name string) (int, error) {
	for {
		fd, err := unix.Openat(int(d), name, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_LARGEFILE, 0)
		if err == nil {
			return fd, nil
		}
		if !errors.Is(err, unix.EINTR) {
			return -1, &fs.PathError{Op: "open", Path: name, Err: err}
		}
	}
}

// Close closes the directory.
func (d Dir) Close() { _ = unix.Close(int(d)) }

// Gone reports whether an error means that the process or thread has exited.
func Gone(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESRCH) }

// ReadAt reads at an offset, and retries if a signal interrupts it.
func ReadAt(fd int, p []byte, offset int64) (int, error) {
	for {
		n, err := unix.Pread(fd, p, offset)
		if !errors.Is(err, unix.EINTR) {
			return max(n, 0), err
		}
	}
}

// ReadLine reads a file that the kernel gives in one piece and that fits in buffer.
func (d Dir) ReadLine(name string, buffer []byte) ([]byte, error) {
	fd, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	n, err := ReadAt(fd, buffer, 0)
	return buffer[:n], err
}

// maxFile bounds a file of /proc. The maps of 100,000 threads take 15 MB.
const maxFile = 256 << 20

// smallestRead is the room below which a buffer grows.
const smallestRead = 2048

// Read reads a whole file.
func (d Dir) Read(name string) ([]byte, error) { return d.ReadUpTo(name, maxFile) }

// ReadUpTo reads a file. If it is longer than about limit, it returns the
// start of it, with an error.
func (d Dir) ReadUpTo(name string, limit int) ([]byte, error) {
	fd, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var data []byte
	for len(data) < limit {
		if cap(data)-len(data) < smallestRead {
			// Pages that are never written cost nothing, so this grows faster than append.
			room := min(max(3*len(data), 2*smallestRead), limit)
			data = append(make([]byte, 0, len(data)+room), data...)
		}
		n, err := ReadAt(fd, data[len(data):cap(data)], int64(len(data)))
		if err != nil {
			return nil, &fs.PathError{Op: "read", Path: name, Err: err}
		}
		if n == 0 {
			return data, nil
		}
		data = data[:len(data)+n]
	}
	return data, &fs.PathError{Op: "read", Path: name, Err: unix.EFBIG}
}

// Text reads a file without its last newline, or returns "".
func (d Dir) Text(name string) string {
	data, _ := d.Read(name)
	return string(bytes.TrimSuffix(data, []byte("\n")))
}

// Link reads a symbolic link, or returns "".
func (d Dir) Link(name string) string {
	var buffer [unix.PathMax]byte
	n, err := unix.Readlinkat(int(d), name, buffer[:])
	if err != nil {
		return ""
	}
	return string(buffer[:n])
}

// Numbers lists the entries of a directory that are numbers, in order.
func (d Dir) Numbers(name string) ([]int, error) {
	fd, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var numbers []int
	// Most directories are small, and fresh memory costs page faults.
	for buffer := make([]byte, 1024); ; {
		n, err := unix.Getdents(fd, buffer)
		if err != nil {
			return nil, &fs.PathError{Op: "list", Path: name, Err: err}
		}
		if n == 0 {
			slices.Sort(numbers)
			return slices.Compact(numbers), nil
		}
		_, _, names := unix.ParseDirent(buffer[:n], -1, nil)
		for _, entry := range names {
			if number, err := strconv.Atoi(entry); err == nil {
				numbers = append(numbers, number)
			}
		}
		if n > len(buffer)/2 && len(buffer) < 32<<10 {
			buffer = make([]byte, 32<<10)
		}
	}
}

// Fields is a file of "name: value" lines, such as status.
type Fields string

// Get returns the value of a field, or "".
func (f Fields) Get(name string) string {
	for line := range strings.Lines(string(f)) {
		if rest, ok := strings.CutPrefix(line, name); ok && strings.IndexAny(rest, ": ") == 0 {
			return strings.TrimSpace(rest[1:])
		}
	}
	return ""
}

// Number returns the first number of a field, or 0.
func (f Fields) Number(name string) uint64 {
	value := f.Get(name)
	if end := strings.IndexAny(value, " \t"); end >= 0 {
		value = value[:end]
	}
	n, _ := strconv.ParseUint(value, 10, 64)
	return n
}

// Status reads the status file of a process or thread.
func (d Dir) Status() Fields { return Fields(d.Text("status")) }

// InnerID returns the id that a thread has in its own PID namespace, from its status.
func (f Fields) InnerID() int {
	ids := strings.Fields(f.Get("Pid") + " " + f.Get("NSpid"))
	if len(ids) == 0 {
		return 0
	}
	id, _ := strconv.Atoi(ids[len(ids)-1])
	return id
}
