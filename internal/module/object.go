package module

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"gostack/internal/format/elffile"
	"gostack/internal/source/rootfs"
)

// An Object is one ELF file: a module's own, or one with its debug information.
// It holds no descriptor.
type Object struct {
	*elffile.File
	BuildID string
	// origin is nil for an image read from memory.
	origin *origin
}

// An origin is where an object was found. The path may name another file by now.
type origin struct {
	root *rootfs.Root
	path string
	id   identity
}

// An identity tells files apart on disk, and by build id in memory.
type identity struct {
	device, inode uint64
	size, changed int64
	// offset is where the ELF file starts inside an archive.
	offset  uint64
	buildID string
	// image is set for what was read from memory, which has less than the file.
	image bool
}

func identityOf(handle *os.File, offset uint64) (identity, error) {
	info, err := handle.Stat()
	if err != nil {
		return identity{}, err
	}
	stat, _ := info.Sys().(*syscall.Stat_t)
	return identity{device: stat.Dev, inode: stat.Ino, size: info.Size(), changed: info.ModTime().UnixNano(), offset: offset}, nil
}

// mapObject maps the ELF file that starts at an offset of an open file. The
// caller closes the handle, and calls either unmap or unmapWhenUnreachable.
func mapObject(handle *os.File, offset uint64, root *rootfs.Root, path string) (*Object, error) {
	id, err := identityOf(handle, offset)
	if err != nil {
		return nil, err
	}
	if offset >= uint64(id.size) {
		return nil, elffile.ErrNotELF
	}
	size := uint64(id.size) - offset
	if size > math.MaxInt {
		return nil, errors.New("too large for a 32-bit gostack")
	}
	data, err := unix.Mmap(int(handle.Fd()), int64(offset), int(size), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return nil, fmt.Errorf("mmap: %w", err)
	}
	o := &Object{origin: &origin{root, path, id}}
	fault := elffile.Guard(func() {
		o.File, err = elffile.Parse(data)
		if err == nil {
			o.BuildID = o.File.BuildID()
		}
	})
	if fault != nil || err != nil {
		_ = unix.Munmap(data)
		return nil, cmp.Or(fault, err)
	}
	return o, nil
}

// unmap is for an object that nobody else has seen.
func (o *Object) unmap() { _ = unix.Munmap(o.Data) }

func (o *Object) unmapWhenUnreachable() {
	runtime.AddCleanup(o.File, func(data []byte) { _ = unix.Munmap(data) }, o.Data)
}

// dropPages takes the object out of our resident memory. Reading it brings
// pages back, so this is safe at any time.
func (o *Object) dropPages() {
	if o.OnDisk() {
		_ = unix.Madvise(o.Data, unix.MADV_DONTNEED)
	}
	runtime.KeepAlive(o)
}

// OnDisk reports whether the object is a file, and not an image read from memory.
func (o *Object) OnDisk() bool { return o.origin != nil }

// HasDWARF reports whether the object has debug information. o may be nil.
func (o *Object) HasDWARF() bool {
	return o != nil && (o.Section(".debug_info") != nil || o.Section(".zdebug_info") != nil)
}

// Reopen returns a descriptor of the object, for a helper process. The caller
// closes it. It is of a copy if no path leads to the object alone, as after the
// file was deleted.
func (o *Object) Reopen() (*os.File, error) {
	if !o.OnDisk() {
		return o.copy()
	}
	handle, err := o.origin.root.Open(o.origin.path)
	if err != nil {
		return o.copy()
	}
	if id, _ := identityOf(handle, 0); id != o.origin.id {
		_ = handle.Close()
		return o.copy()
	}
	return handle, nil
}

func (o *Object) copy() (*os.File, error) {
	defer runtime.KeepAlive(o)
	fd, err := unix.MemfdCreate("module", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("cannot copy it for a helper process: %w", err)
	}
	handle := os.NewFile(uintptr(fd), "module")
	if _, err := handle.WriteAt(o.Data, 0); err != nil {
		_ = handle.Close()
		return nil, fmt.Errorf("cannot copy it for a helper process: %w", err)
	}
	return handle, nil
}
