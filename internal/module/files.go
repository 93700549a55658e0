// Package module knows the address space: which ELF file is loaded where, and
// what that file and its debug file say about a link-time address. It learns of
// a process only through a source.Memory, and walks no stack.
//
// A file stays mapped for as long as its File is reachable: from a Space, from
// a Module, or from the few that Files keeps for the next process. Whoever keeps
// bytes or tables of a file must therefore keep the File too.
package module

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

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

// maxRecent is how many files are kept although nothing needs them. It holds
// the compilers, shells and libraries that a build starts again and again.
const maxRecent = 32

// Files holds each file once, however many processes map it. It is safe for
// concurrent use.
type Files struct {
	Search

	mu     sync.Mutex
	opened map[identity]weak.Pointer[File]
	// recent has the files that were used last, the oldest first.
	recent []*File
	// starved is set while waiting has brought no free descriptor.
	starved atomic.Bool
}

// NewFiles returns an empty set of files.
func NewFiles(search Search) *Files {
	if search.Warn == nil {
		search.Warn = func(string) {}
	}
	return &Files{Search: search, opened: map[identity]weak.Pointer[File]{}}
}

func (fs *Files) warnf(path, format string, err error) {
	fs.Warn(fmt.Sprintf("%s: "+format, path, err))
}

// load returns the ELF file that starts at an offset of an open file, which the
// target knows as path inside root. The caller closes the handle.
func (fs *Files) load(handle *os.File, offset uint64, path string, root *rootfs.Root) (*File, error) {
	id, err := identityOf(handle, offset)
	if err != nil {
		return nil, err
	}
	if f := fs.known(id); f != nil {
		return f, nil
	}
	object, err := mapObject(handle, offset, root, path)
	if err != nil {
		return nil, err
	}
	object.unmapWhenUnreachable()
	return fs.remember(id, fs.newFile(object, path, root)), nil
}

// known returns the file of an identity, or nil if it is not loaded.
func (fs *Files) known(id identity) *File {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	f := fs.opened[id].Value()
	if f != nil {
		fs.keepLocked(f)
	}
	return f
}

// remember returns f, or the same file if another goroutine has loaded it first.
func (fs *Files) remember(id identity, f *File) *File {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if earlier := fs.opened[id].Value(); earlier != nil {
		return earlier
	}
	fs.opened[id] = weak.Make(f)
	fs.keepLocked(f)
	// A strong pointer from the cleanup would reach f through the recent files.
	owner := weak.Make(fs)
	runtime.AddCleanup(f, func(id identity) {
		if files := owner.Value(); files != nil {
			files.forget(id)
		}
	}, id)
	return f
}

// forget drops the entry of a file that has gone, unless it was loaded again.
func (fs *Files) forget(id identity) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.opened[id].Value() == nil {
		delete(fs.opened, id)
	}
}

// keep makes a file the most recently used one.
func (fs *Files) keep(f *File) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.keepLocked(f)
}

func (fs *Files) keepLocked(f *File) {
	if i := slices.Index(fs.recent, f); i >= 0 {
		fs.recent = slices.Delete(fs.recent, i, i+1)
	}
	if len(fs.recent) == maxRecent {
		// The collector does not count mapped pages, and may not run for long.
		fs.recent[0].dropPages()
		fs.recent = slices.Delete(fs.recent, 0, 1)
	}
	fs.recent = append(fs.recent, f)
}
