// Package module knows the address space: which ELF file is mapped where, and
// what that file and its debug file say about a link-time address.
package module

import (
	"fmt"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"gostack/internal/format/elffile"
	"gostack/internal/module/debuginfod"
	"gostack/internal/source/rootfs"
)

// Search says where to look for files beyond the target's own.
type Search struct {
	DebugDirs []*rootfs.Root
	Sysroot   *rootfs.Root
	// Debuginfod is nil unless the network may be used.
	Debuginfod *debuginfod.Client
	// Warn is told what went wrong with a file, from any goroutine.
	Warn func(message string)
}

// Files holds each file once, however many processes map it. It is safe for
// concurrent use.
type Files struct {
	Search

	mu     sync.Mutex
	opened map[identity]*File
}

// An identity tells files apart on disk, and by build id in memory.
type identity struct {
	device, inode uint64
	size, changed int64
	buildID       string
}

// NewFiles returns an empty set of files.
func NewFiles(search Search) *Files {
	if search.Warn == nil {
		search.Warn = func(string) {}
	}
	return &Files{Search: search, opened: map[identity]*File{}}
}

func (fs *Files) warnf(path, format string, err error) {
	fs.Warn(fmt.Sprintf("%s: "+format, path, err))
}

// load takes over an open file, which the target knows as path inside root.
func (fs *Files) load(handle *os.File, path string, root *rootfs.Root) (*File, error) {
	info, err := handle.Stat()
	if err != nil {
		_ = handle.Close()
		return nil, err
	}
	stat, _ := info.Sys().(*syscall.Stat_t)
	id := identity{device: stat.Dev, inode: stat.Ino, size: info.Size(), changed: info.ModTime().UnixNano()}
	if f := fs.known(id); f != nil {
		_ = handle.Close()
		return f, nil
	}
	object, err := mapObject(handle)
	if err != nil {
		return nil, err
	}
	return fs.remember(id, fs.newFile(object, path, root)), nil
}

func (fs *Files) known(id identity) *File {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.opened[id]
}

func (fs *Files) remember(id identity, f *File) *File {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.opened[id] == nil {
		fs.opened[id] = f
	}
	return fs.opened[id]
}

// An Object is one ELF file: a module's own, or one with its debug information.
type Object struct {
	*elffile.File
	BuildID string
	// Handle is nil for an image read from memory.
	Handle *os.File
}

// mapObject takes over an open file.
func mapObject(handle *os.File) (*Object, error) {
	file, err := elffile.Map(handle)
	if err != nil {
		_ = handle.Close()
		return nil, err
	}
	o := &Object{File: file, Handle: handle}
	if err := elffile.Guard(func() { o.BuildID = file.BuildID() }); err != nil {
		o.close()
		return nil, err
	}
	return o, nil
}

func (o *Object) close() {
	o.Close()
	_ = o.Handle.Close()
}

// HasDWARF reports whether the object has debug information. o may be nil.
func (o *Object) HasDWARF() bool {
	return o != nil && (o.Section(".debug_info") != nil || o.Section(".zdebug_info") != nil)
}

// OnDisk reports whether the object is a file, and not an image read from memory.
func (o *Object) OnDisk() bool { return o.Handle != nil }

// Reopen returns a descriptor of the object, for a helper process. The caller closes it.
func (o *Object) Reopen() (*os.File, error) {
	return rootfs.OpenAt(unix.AT_FDCWD, fmt.Sprintf("/proc/self/fd/%d", o.Handle.Fd()))
}
