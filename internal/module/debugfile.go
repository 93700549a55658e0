package module

import (
	"errors"
	"hash/crc32"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"gostack/internal/format/decode"
	"gostack/internal/format/elffile"
	"gostack/internal/module/debuginfod"
	"gostack/internal/source/rootfs"
)

// A place is a directory in some root.
type place struct {
	root *rootfs.Root
	dir  string
}

// roots lists the file systems in which the file's own paths may hold.
func (f *File) roots() []*rootfs.Root {
	return slices.Compact([]*rootfs.Root{f.files.Sysroot, f.root, rootfs.Host()})
}

// debugPlaces lists the directories of debug files, the user's first.
func (f *File) debugPlaces() []place {
	var places []place
	for _, dir := range f.files.DebugDirs {
		places = append(places, place{dir, "/"})
	}
	for _, root := range f.roots() {
		places = append(places, place{root, "/usr/lib/debug"})
	}
	return places
}

// try returns the object at a path if accept takes it.
func (f *File) try(p place, name string, accept func(*Object) bool) *Object {
	name = path.Join(p.dir, name)
	handle, err := f.files.open(p.root, name)
	if errors.Is(err, errNoDescriptor) {
		f.files.warnf(f.Path, "cannot look for its debug files: %v", err)
	}
	if err != nil {
		return nil
	}
	return f.adopt(f.files.acceptHandle(handle, p.root, name, accept))
}

// acceptHandle closes a file, and returns its object if accept takes it.
func (fs *Files) acceptHandle(handle *os.File, root *rootfs.Root, name string, accept func(*Object) bool) *Object {
	o, err := mapObject(handle, 0, root, name)
	_ = handle.Close()
	if errors.Is(err, elffile.ErrBug) {
		fs.warnf(name, "%v", err)
	}
	if err != nil {
		return nil
	}
	accepted := false
	if err := elffile.Guard(func() { accepted = accept(o) }); err != nil {
		fs.warnf(name, "%v", err)
	}
	if !accepted {
		o.unmap()
		return nil
	}
	o.unmapWhenUnreachable()
	return o
}

func (f *File) findDebug() *Object {
	if f.HasDWARF() {
		return f.Object
	}
	link := decode.At(f.Bytes(f.Section(".gnu_debuglink")), 0)
	linked := path.Base(link.CString())
	link.Bytes(-link.Offset() % 4)
	checksum := uint32(link.Uint(4))
	// Only the build id, or the link's checksum if there is none, shows that a
	// file belongs to this one.
	accept := func(o *Object) bool {
		if o.Machine != f.Machine || !o.HasDWARF() && o.Section(".symtab") == nil {
			return false
		}
		if f.BuildID != "" {
			return o.BuildID == f.BuildID
		}
		return !link.Failed && crc32.ChecksumIEEE(o.Data) == checksum
	}
	if o := f.byBuildID(f.BuildID, accept); o != nil {
		return o
	}
	if link.Failed {
		linked = path.Base(f.Path) + ".debug"
	}
	if o := f.byName(linked, true, accept); o != nil {
		return o
	}
	// An unstripped copy has the file's own name, and so cannot be beside it.
	if o := f.byName(path.Base(f.Path), false, accept); o != nil {
		return o
	}
	return f.fetch(f.BuildID, debuginfod.DebugInfo, f.Path)
}

func (f *File) byBuildID(id string, accept func(*Object) bool) *Object {
	if len(id) < 4 {
		return nil
	}
	for _, p := range f.debugPlaces() {
		if o := f.try(p, ".build-id/"+id[:2]+"/"+id[2:]+".debug", accept); o != nil {
			return o
		}
	}
	return nil
}

// byName looks in the debug directories and, if asked, beside the file.
func (f *File) byName(name string, beside bool, accept func(*Object) bool) *Object {
	dir := path.Dir(f.Path)
	var places []place
	for _, p := range f.debugPlaces() {
		places = append(places, place{p.root, path.Join(p.dir, dir)}, p)
	}
	if beside {
		for _, root := range f.roots() {
			places = append(places, place{root, dir}, place{root, path.Join(dir, ".debug")})
		}
	}
	for _, p := range places {
		if o := f.try(p, name, accept); o != nil {
			return o
		}
	}
	return nil
}

// fetch asks debuginfod, if the user has allowed that.
func (f *File) fetch(id, kind, label string) *Object {
	fs := f.files
	if fs.Debuginfod == nil {
		return nil
	}
	accept := func(o *Object) bool { return o.BuildID == id }
	open := func(name string) *Object {
		var handle *os.File
		err := fs.withDescriptors(func() (err error) {
			handle, err = rootfs.OpenAt(unix.AT_FDCWD, name)
			return err
		})
		if err != nil {
			fs.warnf(label, "debuginfod: %v", err)
			return nil
		}
		return fs.acceptHandle(handle, rootfs.Host(), name, accept)
	}
	cached, err := fs.Debuginfod.Fetch(id, kind, label, func(part *os.File) bool {
		return open(part.Name()) != nil
	})
	if err != nil {
		if !errors.Is(err, debuginfod.ErrNotFound) {
			fs.warnf(label, "debuginfod: %v", err)
		}
		return nil
	}
	return f.adopt(open(cached))
}

// pathFor returns the object's path inside whichever root it was found in.
func (o *Object) pathFor(f *File) string {
	if o == f.Object {
		return f.Path
	}
	return o.origin.path
}

// Companion finds a file that the debug information names: at its path, or by
// its base name beside the file or in a debug directory.
func (f *File) Companion(name string, accept func(*Object) bool) *Object {
	for _, root := range append(f.roots(), f.files.DebugDirs...) {
		if o := f.try(place{root, "/"}, name, accept); o != nil {
			return o
		}
	}
	return f.byName(path.Base(name), true, accept)
}

// Find returns the file that had a path and a build id somewhere else, or nil.
// It may be only the debug file, which is enough to name addresses.
func (fs *Files) Find(name, id string) *File {
	if id == "" {
		return nil
	}
	key := identity{buildID: id}
	if f := fs.known(key); f != nil {
		return f
	}
	wanted := &File{Path: name, files: fs}
	accept := func(o *Object) bool { return o.BuildID == id }
	o := wanted.Companion(name, accept)
	if o == nil {
		o = wanted.fetch(id, debuginfod.Executable, name)
	}
	if o == nil {
		o = wanted.byBuildID(id, accept)
	}
	if o == nil {
		o = wanted.byName(path.Base(name)+".debug", true, accept)
	}
	if o == nil {
		o = wanted.fetch(id, debuginfod.DebugInfo, name)
	}
	if o == nil {
		return nil
	}
	return fs.remember(key, fs.newFile(o, name, nil))
}
