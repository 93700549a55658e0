package live

import (
	"fmt"
	"iter"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
	"gostack/internal/source"
	"gostack/internal/source/rootfs"
)

// Root implements source.Source.
func (p *Process) Root() *rootfs.Root { return p.root() }

func (p *Process) openRoot() (root *rootfs.Root) {
	_ = p.throughLiveThread(func(dir procfs.Dir) (err error) {
		if dir.Link("root") == "/" && dir.Link("ns/mnt") == procfs.Root.Link("/proc/self/ns/mnt") {
			root = rootfs.Host()
			return nil
		}
		root, err = rootfs.New(int(dir), "root")
		return err
	})
	return root
}

// Files implements source.Source. The path comes late, since it may name
// another file by now.
func (p *Process) Files(m *source.Mapping) iter.Seq[source.Candidate] {
	return func(yield func(source.Candidate) bool) {
		_ = p.throughLiveThread(func(dir procfs.Dir) error {
			// offer returns false once the receiver has had enough.
			offer := func(f *os.File, err error, mustMatch bool) bool {
				if err != nil {
					return true
				}
				var info unix.Stat_t
				// Overlay and btrfs give maps another device than stat, so go by inode.
				same := unix.Fstat(int(f.Fd()), &info) == nil && info.Ino == m.Inode
				if mustMatch && !same {
					_ = f.Close()
					return true
				}
				return yield(source.Candidate{File: f, Same: same})
			}
			link := func(name string, mustMatch bool) bool {
				f, err := rootfs.OpenAt(int(dir), name)
				return offer(f, err, mustMatch)
			}
			inRoot := func(path string) bool {
				f, err := p.Root().Open(path)
				return offer(f, err, false)
			}
			// maps shows a chrooted process's paths from our root, not from its own.
			inside, chrooted := strings.CutPrefix(m.Path, dir.Link("root")+"/")
			if link(fmt.Sprintf("map_files/%x-%x", m.Start, m.End), false) && link("exe", true) &&
				(!chrooted || inRoot(inside)) && inRoot(m.Path) && m.Deleted {
				fds, _ := dir.Numbers("fd")
				for _, fd := range fds {
					if name := "fd/" + strconv.Itoa(fd); strings.HasPrefix(dir.Link(name), m.Path) && !link(name, true) {
						break
					}
				}
			}
			return nil
		})
	}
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

// PerfMap opens the file in which the process names the code that it generates.
func (p *Process) PerfMap() (*os.File, error) {
	status := p.Dir.Status()
	f, err := p.Root().Open(fmt.Sprintf("/tmp/perf-%d.map", status.InnerID()))
	if err != nil {
		return nil, err
	}
	var info unix.Stat_t
	var now unix.Timespec
	_, _ = unix.Fstat(int(f.Fd()), &info), unix.ClockGettime(unix.CLOCK_BOOTTIME, &now)
	age := time.Duration(now.Nano()) - time.Duration(p.Stat.StartTime)*procfs.TickMS*time.Millisecond
	switch {
	case info.Uid != 0 && uint64(info.Uid) != status.Number("Uid"):
		err = fmt.Errorf("%s belongs to another user", f.Name())
	case time.Since(time.Unix(info.Mtim.Unix())) > age+2*time.Second:
		err = fmt.Errorf("%s was left by an earlier process with the same id", f.Name())
	default:
		return f, nil
	}
	_ = f.Close()
	return nil, err
}
