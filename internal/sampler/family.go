package sampler

import (
	"os"
	"strings"
	"time"

	"gostack/internal/procfs"
)

// A family finds the new descendants of some processes. A nil one finds none.
type family struct {
	// member says of every process at the last search whether it is one of them.
	member map[int]bool
	// newest is the id that the kernel had last given out by then.
	newest string
	due    time.Time
}

func newFamily(roots []*process) *family {
	f := &family{member: map[int]bool{}}
	for _, p := range roots {
		f.member[p.PID] = true
	}
	return f
}

// searchShare is the most of our time that goes to listing processes.
const searchShare = 20

func (f *family) newcomers() (found []int) {
	start := time.Now()
	if f == nil || start.Before(f.due) {
		return nil
	}
	load := procfs.Root.Text("/proc/loadavg")
	newest := load[strings.LastIndexByte(load, ' ')+1:]
	// A container's /proc may fake that field, so search now and then anyway.
	if newest == f.newest && start.Sub(f.due) < 250*time.Millisecond {
		return nil
	}
	member, children := map[int]bool{}, map[int][]int{}
	for _, pid := range procfs.PIDs() {
		was, seen := f.member[pid]
		if member[pid] = was; !seen && pid != os.Getpid() {
			if stat, err := procfs.Root.Stat(procfs.Path(pid, "stat")); err == nil {
				children[stat.Parent] = append(children[stat.Parent], pid)
			}
		}
	}
	for parent, pids := range children {
		if f.member[parent] {
			found = append(found, pids...)
			delete(children, parent)
		}
	}
	for i := 0; i < len(found); i++ {
		pid := found[i]
		member[pid], found = true, append(found, children[pid]...)
		delete(children, pid)
	}
	f.member, f.newest, f.due = member, newest, start.Add(searchShare*time.Since(start))
	return found
}
