package core

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// A spool is a temporary file without a name, in which zeros take no space.
type spool struct {
	file *os.File
	dir  string
	// size counts all that was written, and stored what takes space.
	size, stored uint64
	// room is the space that it may take.
	room uint64
}

// newSpool prefers /var/tmp to /tmp, which is often memory.
func newSpool() (s *spool, err error) {
	dirs := []string{"/var/tmp", "/tmp"}
	if dir := os.Getenv("TMPDIR"); dir != "" {
		dirs = []string{dir}
	}
	for _, dir := range dirs {
		s = &spool{dir: dir, room: maxUnpacked}
		s.file, err = createUnlinked(dir)
		if err != nil {
			continue
		}
		// A file system that reports no size at all has no limit.
		var system unix.Statfs_t
		if unix.Fstatfs(int(s.file.Fd()), &system) == nil && system.Blocks > 0 {
			s.room = system.Bavail * uint64(system.Bsize) / 2
		}
		return s, nil
	}
	return nil, s.failure(err)
}

func createUnlinked(dir string) (*os.File, error) {
	if file, err := os.OpenFile(dir, os.O_RDWR|os.O_EXCL|unix.O_TMPFILE, 0o600); err == nil {
		return file, nil
	}
	file, err := os.CreateTemp(dir, "gostack-core-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func (s *spool) failure(err error) error {
	if pathErr := (*os.PathError)(nil); errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot keep a temporary copy in %s: %w; set TMPDIR to another directory", s.dir, err)
}

const blockSize = 4096

var zeroBlock [blockSize]byte

// write appends data, and leaves a hole for each block of zeros.
func (s *spool) write(data []byte) error {
	for len(data) > 0 {
		n, zeros := run(data)
		if !zeros {
			if s.stored+uint64(n) > s.room {
				return s.failure(errors.New("it would take more than half of the free space"))
			}
			if _, err := s.file.WriteAt(data[:n], int64(s.size)); err != nil {
				return s.failure(err)
			}
			s.stored += uint64(n)
		}
		s.size += uint64(n)
		data = data[n:]
	}
	if err := s.file.Truncate(int64(s.size)); err != nil {
		return s.failure(err)
	}
	return nil
}

// run measures the blocks at the start of data that are all zeros, or that are not.
func run(data []byte) (n int, zeros bool) {
	for n < len(data) {
		block := data[n:min(n+blockSize, len(data))]
		empty := bytes.Equal(block, zeroBlock[:len(block)])
		if n > 0 && empty != zeros {
			break
		}
		n += len(block)
		zeros = empty
	}
	return n, zeros
}
