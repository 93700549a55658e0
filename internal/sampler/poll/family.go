package poll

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

// searchShare keeps the listing of processes to a twentieth of our time.
const searchShare = 20

// newcomers returns the descendants that have appeared since the last call, each after its parent.
func (f *family) newcomers() []int {
	start := time.Now()
	if f == nil || start.Before(f.due) {
		return nil
	}
	load := procfs.Root.Text("/proc/loadavg")
	newest := load[strings.LastIndexByte(load, ' ')+1:]
	// A container's /proc may fake that field, so search now and then anyway.
	const longestGap = 250 * time.Millisecond
	if newest == f.newest && start.Sub(f.due) < longestGap {
		return nil
	}
	found := f.search()
	f.newest = newest
	f.due = start.Add(searchShare * time.Since(start))
	return found
}

func (f *family) search() []int {
	member := map[int]bool{}
	// children has only the processes that are new since the last search.
	children := map[int][]int{}
	for _, pid := range procfs.PIDs() {
		was, seen := f.member[pid]
		member[pid] = was
		if seen || pid == os.Getpid() {
			continue
		}
		if stat, err := procfs.Root.Stat(procfs.Path(pid, "stat")); err == nil {
			children[stat.Parent] = append(children[stat.Parent], pid)
		}
	}
	var found []int
	for parent, pids := range children {
		if f.member[parent] {
			found = append(found, pids...)
			delete(children, parent)
		}
	}
	for i := 0; i < len(found); i++ {
		pid := found[i]
		member[pid] = true
		found = append(found, children[pid]...)
		delete(children, pid)
	}
	f.member = member
	return found
}
