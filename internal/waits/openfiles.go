package waits

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
	"gostack/stack"
)

// openFiles knows who has what open. The kernel keeps no such index, so it
// comes from reading the descriptors of every process, once, on first need.
type openFiles struct {
	byLink map[string][]openFile
	// hidden has the processes that we may not look into.
	hidden []int
	// cut is set if the search ran out of time.
	cut bool
}

type openFile struct{ pid, fd int }

func (f openFile) path(dir string) string { return procfs.Path(f.pid, dir+"/"+strconv.Itoa(f.fd)) }

// mode returns the permissions of the descriptor's link, which say how it was opened.
func (f openFile) mode() uint32 {
	var info unix.Stat_t
	_ = unix.Lstat(f.path("fd"), &info)
	return info.Mode
}

// searchTime bounds the search on a host with millions of descriptors.
const searchTime = time.Second

func (a *Analysis) openFiles() *openFiles {
	if a.files != nil {
		return a.files
	}
	a.files = &openFiles{byLink: map[string][]openFile{}}
	stop := time.Now().Add(searchTime)
	for _, pid := range procfs.UserPIDs() {
		if a.files.cut = a.files.cut || time.Now().After(stop) || a.ctx.Err() != nil; !a.files.cut {
			a.files.add(pid, stop)
		}
	}
	return a.files
}

func (o *openFiles) add(pid int, stop time.Time) {
	dir, err := procfs.Root.Sub(procfs.Path(pid, "fd"))
	if err != nil {
		if !procfs.Gone(err) {
			o.hidden = append(o.hidden, pid)
		}
		return
	}
	defer dir.Close()
	fds, _ := dir.Numbers(".")
	readable := false
	for i, fd := range fds {
		if o.cut = i%1024 == 1023 && time.Now().After(stop); o.cut {
			return
		}
		if link := dir.Link(strconv.Itoa(fd)); link != "" {
			if readable = true; !strings.HasPrefix(link, "anon_inode:") {
				o.byLink[link] = append(o.byLink[link], openFile{pid, fd})
			}
		}
	}
	if readable {
		return
	}
	// A process whose main thread has exited shows no descriptors here.
	if stat, _ := procfs.Root.Stat(procfs.Path(pid, "stat")); len(fds) > 0 || stat.Dead() && stat.Threads > 1 {
		o.hidden = append(o.hidden, pid)
	}
}

// named returns the descriptors with a link, in order of process id.
func (o *openFiles) named(link string) []openFile { return o.byLink[link] }

// complete reports whether no process that we cannot look into is likely to
// share a descriptor with some parties: it would have inherited it from one.
func (o *openFiles) complete(waiter int, parties []stack.Party) bool {
	if o.cut || len(o.hidden) == 0 {
		return !o.cut
	}
	roots := []int{waiter}
	for _, party := range parties {
		roots = append(roots, party.PID)
	}
	return !slices.ContainsFunc(procfs.Descendants(roots...), func(pid int) bool { return slices.Contains(o.hidden, pid) })
}
