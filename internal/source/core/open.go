package core

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"golang.org/x/sys/unix"

	"gostack/internal/source/rootfs"
)

// Open opens the core at a path. It unpacks a compressed one until ctx ends,
// and then goes on with what it has. Its errors complete "cannot read FILE: ".
func Open(ctx context.Context, path string) (*Core, error) {
	file, err := openNamed(path)
	if errors.Is(err, rootfs.ErrNotRegular) {
		if info, statErr := os.Stat(path); statErr == nil {
			err = describeSpecial(info.Mode())
		}
	}
	if err != nil {
		return nil, err
	}
	return Read(ctx, file)
}

// Read is Open for a file that is open already, and may be a pipe. It takes
// the file over.
func Read(ctx context.Context, file *os.File) (*Core, error) {
	info, err := file.Stat()
	if err != nil {
		_ = file.Close()
		return nil, errors.Unwrap(err)
	}
	host := recordedHost(file)
	var c *Core
	switch {
	case !info.Mode().IsRegular():
		c, err = fromStream(ctx, file)
	case packerOf(read(file, 0, sniffSize)) != nil:
		c, err = fromStream(ctx, io.NewSectionReader(file, 0, math.MaxInt64))
	default:
		c, err = parse(file, uint64(info.Size()))
	}
	if err != nil || c.file != file {
		_ = file.Close()
	}
	if err != nil {
		return nil, err
	}
	c.Host = host
	if info.Mode().IsRegular() {
		c.Time = info.ModTime()
	}
	c.anchorPaths(file.Name())
	return c, nil
}

// recordedHost returns the host name that systemd-coredump attaches to a core.
func recordedHost(file *os.File) string {
	var name [256]byte
	n, err := unix.Fgetxattr(int(file.Fd()), "user.coredump.hostname", name[:])
	if err != nil {
		return ""
	}
	return string(name[:n])
}

func fromStream(ctx context.Context, input io.Reader) (*Core, error) {
	to, err := newSpool()
	if err != nil {
		return nil, err
	}
	stopped := unpack(ctx, input, to)
	c, err := parse(to.file, to.size)
	if err == nil {
		if stopped != nil {
			c.flaws = append(c.flaws, "unpacking stopped early: "+stopped.Error())
		}
		return c, nil
	}
	_ = to.file.Close()
	switch {
	case stopped == nil:
		return nil, err
	case to.size == 0:
		return nil, stopped
	}
	return nil, fmt.Errorf("%w; unpacking stopped early: %w", err, stopped)
}
