package live

import (
	"fmt"
	"iter"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
	"gostack/internal/source"
	"gostack/internal/source/rootfs"
)

// Root implements source.Memory.
func (p *Process) Root() *rootfs.Root {
	if root := p.root(); root != nil {
		return root
	}
	// The first try may have failed only for want of a descriptor.
	return p.openRoot()
}

func (p *Process) openRoot() *rootfs.Root {
	// Without a root, files are still found through /proc.
	root, _ := p.tryRoot()
	return root
}

func (p *Process) tryRoot() (root *rootfs.Root, err error) {
	err = p.throughLiveThread(func(dir procfs.Dir) (err error) {
		if dir.Link("root") == "/" && dir.Link("ns/mnt") == procfs.Root.Link("/proc/self/ns/mnt") {
			root = rootfs.Host()
			return nil
		}
		root, err = rootfs.Shared(int(dir), "root")
		return err
	})
	return root, err
}

// Program implements source.Memory.
func (p *Process) Program() (path string) {
	// A process that has ended has no program.
	_ = p.throughLiveThread(func(dir procfs.Dir) error {
		path = strings.TrimSuffix(dir.Link("exe"), " (deleted)")
		return nil
	})
	return path
}

// Files implements source.Memory.
func (p *Process) Files(m *source.Mapping) iter.Seq[source.Candidate] {
	return func(yield func(source.Candidate) bool) {
		err := p.throughLiveThread(func(dir procfs.Dir) error {
			p.offerFiles(dir, m, yield)
			return nil
		})
		if err != nil {
			yield(source.Candidate{Err: err})
		}
	}
}

// offerFiles offers candidates until yield returns false. The path comes late,
// since it may name another file by now.
func (p *Process) offerFiles(dir procfs.Dir, m *source.Mapping, yield func(source.Candidate) bool) {
	offer := func(f *os.File, err error) bool {
		return yield(source.Candidate{File: f, Err: err, Same: err == nil && isMapped(f, m)})
	}
	offerIfMapped := func(f *os.File, err error) bool {
		if err == nil && m.Inode != 0 && !isMapped(f, m) {
			_ = f.Close()
			return true
		}
		return offer(f, err)
	}
	if !offer(rootfs.OpenAt(int(dir), fmt.Sprintf("map_files/%x-%x", m.Start, m.End))) {
		return
	}
	if !offerIfMapped(rootfs.OpenAt(int(dir), "exe")) {
		return
	}
	// The mappings show a chrooted process's paths from our root, not from its own.
	if inside, chrooted := strings.CutPrefix(m.Path, dir.Link("root")+"/"); chrooted && !offer(p.openInRoot(inside)) {
		return
	}
	if !offer(p.openInRoot(m.Path)) || !m.Deleted {
		return
	}
	fds, err := dir.Numbers("fd")
	if err != nil {
		offer(nil, err)
		return
	}
	for _, fd := range fds {
		name := "fd/" + strconv.Itoa(fd)
		if strings.HasPrefix(dir.Link(name), m.Path) && !offerIfMapped(rootfs.OpenAt(int(dir), name)) {
			return
		}
	}
}

// isMapped goes by the inode alone, since overlay and btrfs show another device
// in the mappings than in stat.
func isMapped(f *os.File, m *source.Mapping) bool {
	var info unix.Stat_t
	return unix.Fstat(int(f.Fd()), &info) == nil && info.Ino == m.Inode
}

// openInRoot keeps the reason why the root cannot be opened, if it cannot.
func (p *Process) openInRoot(path string) (*os.File, error) {
	if root := p.root(); root != nil {
		return root.Open(path)
	}
	root, err := p.tryRoot()
	if err != nil {
		return nil, err
	}
	return root.Open(path)
}

// MemoryFile opens the process's memory for reading, for a helper process.
func (p *Process) MemoryFile() (file *os.File, err error) {
	err = p.throughLiveThread(func(dir procfs.Dir) error {
		fd, err := dir.Open("mem")
		if err == nil {
			file = os.NewFile(uintptr(fd), "mem")
		}
		return err
	})
	return file, err
}
