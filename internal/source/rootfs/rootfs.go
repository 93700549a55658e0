// Package rootfs opens files at paths that a target chose, and that we may be
// reading as root. It opens nothing but regular files, and a path resolved in
// a Root never leaves it.
package rootfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// ErrNotRegular means that a path names a FIFO, a device or the like.
var ErrNotRegular = errors.New("not a regular file")

// A Root is a directory that paths and links are resolved in, as after chroot.
// A nil Root holds no files.
type Root struct {
	dir *os.File
	// Trusted lets links lead out, for a directory whose links the user made.
	// A path itself still cannot.
	Trusted bool
}

// New opens a directory, given relative to dirfd, as a root.
func New(dirfd int, path string) (*Root, error) {
	fd, err := unix.Openat(dirfd, path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return &Root{dir: os.NewFile(uintptr(fd), path)}, nil
}

// Host returns our own root.
var Host = sync.OnceValue(func() *Root {
	root, _ := New(unix.AT_FDCWD, "/")
	return root
})

// Open opens a regular file inside the root. It resolves the path itself, a
// name at a time, since kernels before 5.6 cannot do so.
func (r *Root) Open(path string) (*os.File, error) {
	if r == nil {
		return nil, fs.ErrNotExist
	}
	// The collector closes the directory of a Root that nobody has.
	defer runtime.KeepAlive(r)
	if r.Trusted {
		return OpenAt(int(r.dir.Fd()), "."+filepath.Join("/", path))
	}
	// Most paths that are tried do not exist, and here one call can tell.
	if r == Host() && errors.Is(unix.Faccessat(int(r.dir.Fd()), path, unix.F_OK, 0), unix.ENOENT) {
		return nil, &fs.PathError{Op: "open", Path: path, Err: unix.ENOENT}
	}
	var opened []int
	defer func() {
		for _, fd := range opened {
			_ = unix.Close(fd)
		}
	}()
	trail := []int{int(r.dir.Fd())}
	const maxSteps = 512
	rest := path
	for steps := 0; rest != ""; steps++ {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		if name == ".." {
			trail = trail[:max(1, len(trail)-1)]
		}
		if name == "" || name == "." || name == ".." {
			continue
		}
		if steps > maxSteps {
			return nil, &fs.PathError{Op: "open", Path: path, Err: unix.ELOOP}
		}
		fd, err := unix.Openat(trail[len(trail)-1], name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, &fs.PathError{Op: "open", Path: path, Err: err}
		}
		opened = append(opened, fd)
		var link [unix.PathMax]byte
		n, err := unix.Readlinkat(fd, "", link[:])
		if err != nil {
			trail = append(trail, fd) // It is no link.
			continue
		}
		rest = string(link[:n]) + "/" + rest
		if link[0] == '/' {
			trail = trail[:1]
		}
	}
	return reopen(trail[len(trail)-1], path)
}

// OpenAt opens a regular file, following links as the kernel does. It is for
// paths that the user or the kernel chose, such as those of /proc.
func OpenAt(dirfd int, path string) (*os.File, error) {
	fd, err := unix.Openat(dirfd, path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	return reopen(fd, path)
}

// reopen turns an O_PATH descriptor into a readable file. Looking before
// opening matters, since merely opening a FIFO or a device has effects.
func reopen(pathfd int, path string) (*os.File, error) {
	var info unix.Stat_t
	var system unix.Statfs_t
	if err := errors.Join(unix.Fstat(pathfd, &info), unix.Fstatfs(pathfd, &system)); err != nil {
		return nil, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	switch uint32(system.Type) {
	case unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.DEBUGFS_MAGIC, unix.TRACEFS_MAGIC:
		info.Mode = 0 // these only look regular
	}
	if info.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, &fs.PathError{Op: "open", Path: path, Err: ErrNotRegular}
	}
	// O_NONBLOCK keeps another process's lease from holding us up.
	fd, err := unix.Open("/proc/self/fd/"+strconv.Itoa(pathfd), unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK|unix.O_LARGEFILE, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, 0) // else os.NewFile starts the poller for it
	return os.NewFile(uintptr(fd), path), nil
}
