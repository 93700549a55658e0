package perfdata

import (
	"cmp"
	"iter"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/format/elffile"
	"gostack/internal/source"
	"gostack/internal/source/rootfs"
)

// A Store finds the files of a recording on this machine. It implements sampled.Store.
type Store struct {
	*files
	sysroot *rootfs.Root
	// cache is perf's own directory of files by build id, or nil.
	cache *rootfs.Root
	// verdicts says of each file on disk that has been checked whether it is a known one.
	verdicts map[comparison]bool
	vdsos    map[int][]byte
}

// A comparison is of a known file, by its number, with a file on disk as it is now.
type comparison struct {
	number, device, inode uint64
	size, changed         int64
}

// Store returns the store for all processes of the recording. sysroot may be nil.
func (r *Recording) Store(sysroot *rootfs.Root) *Store {
	return &Store{files: r.files, sysroot: sysroot, cache: perfCache(), verdicts: map[comparison]bool{}, vdsos: map[int][]byte{}}
}

// perfCache opens the directory in which perf keeps the files of its recordings, or returns nil.
func perfCache() *rootfs.Root {
	home, err := os.UserHomeDir()
	dir := os.Getenv("PERF_BUILDID_DIR")
	if dir == "" && err != nil {
		return nil
	}
	root, _ := rootfs.New(unix.AT_FDCWD, cmp.Or(dir, filepath.Join(home, ".debug"))) // Most users have none.
	return root
}

// cachePath returns where perf's cache has one of its files for a build id.
func cachePath(buildID, name string) string {
	split := min(2, len(buildID))
	return filepath.Join(".build-id", buildID[:split], buildID[split:], name)
}

// Root implements sampled.Store.
func (s *Store) Root() *rootfs.Root { return rootfs.Host() }

// Live implements sampled.Store.
func (s *Store) Live() (source.Image, bool) { return source.Image{}, false }

// A place is where a file may be.
type place struct {
	root *rootfs.Root
	path string
}

// Files implements sampled.Store.
func (s *Store) Files(m *source.Mapping, _ string) iter.Seq[source.Candidate] {
	return func(yield func(source.Candidate) bool) {
		if m.Device != deviceOfCode || m.Inode == 0 || m.Inode > uint64(len(s.known)) {
			return
		}
		wanted := &s.known[m.Inode-1]
		places := []place{{s.sysroot, m.Path}, {rootfs.Host(), m.Path}}
		if wanted.buildID != "" {
			places = append(places, place{s.cache, cachePath(wanted.buildID, "elf")})
		}
		for _, p := range places {
			file, err := p.root.Open(p.path)
			if !yield(source.Candidate{File: file, Err: err, Same: err == nil && s.isSame(m.Inode, file)}) {
				return
			}
		}
	}
}

func (s *Store) isSame(number uint64, file *os.File) bool {
	var info unix.Stat_t
	if unix.Fstat(int(file.Fd()), &info) != nil {
		return false
	}
	key := comparison{number, info.Dev, info.Ino, info.Size, info.Mtim.Nano()}
	same, checked := s.verdicts[key]
	if checked {
		return same
	}
	if wanted := &s.known[number-1]; wanted.buildID != "" {
		same = buildIDOf(file, info.Size) == wanted.buildID
	} else {
		same = wanted.isInode(file, &info) && !changedAfter(file, &info, s.recording.ended())
	}
	s.verdicts[key] = same
	return same
}

// buildIDOf returns a file's build id, or "".
func buildIDOf(file *os.File, size int64) (id string) {
	data, err := unix.Mmap(int(file.Fd()), 0, int(size), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return ""
	}
	// A file that shrinks meanwhile has no id, and so is not used.
	_ = elffile.Guard(func() { id = buildIDIn(data) })
	_ = unix.Munmap(data)
	return id
}

// buildIDIn returns the build id of an ELF file, as far as perf has room for it.
// It returns "" for a debug file, which cannot stand for the code.
func buildIDIn(data []byte) string {
	const mostDigits = 40
	parsed, err := elffile.Parse(data)
	if err != nil || parsed.DebugOnly {
		return ""
	}
	id := parsed.BuildID()
	return id[:min(len(id), mostDigits)]
}

// isInode reports whether a file has the inode that was mapped. A file system
// gives the number of a deleted file to a new one, but with another generation.
func (m *mappedFile) isInode(file *os.File, info *unix.Stat_t) bool {
	if info.Ino != m.inode {
		return false
	}
	if generation, err := unix.IoctlGetUint32(int(file.Fd()), getGeneration); err == nil && m.generation != 0 {
		return uint64(generation) == m.generation
	}
	// Under a container's overlay, the kernel may report the device that is below it.
	var system unix.Statfs_t
	isOverlay := unix.Fstatfs(int(file.Fd()), &system) == nil && system.Type == unix.OVERLAYFS_SUPER_MAGIC
	return info.Dev == m.device || isOverlay
}

// getGeneration is FS_IOC_GETVERSION, whose number has the size of a long in it.
const getGeneration = 0x80007601 | unix.SizeofLong<<16

// changedAfter reports whether a file was written or made after some time. The
// time of its inode's last change tells nothing, since perf's cache links to the file.
func changedAfter(file *os.File, info *unix.Stat_t, when time.Time) bool {
	var more unix.Statx_t
	err := unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &more)
	if err == nil && more.Mask&unix.STATX_BTIME != 0 && time.Unix(more.Btime.Sec, int64(more.Btime.Nsec)).After(when) {
		return true
	}
	return time.Unix(info.Mtim.Unix()).After(when)
}
