package supervise

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
)

// CheckProc returns an error unless /proc knows processes by the ids that we
// do. Otherwise a dump of our child would show some other process.
func CheckProc() error {
	switch self, depth := placeInProc(); {
	case self == 0:
		return errors.New("/proc does not show gostack's own process; mount one for this PID namespace")
	case self != os.Getpid() || depth > 0:
		return errors.New("/proc belongs to another PID namespace; mount a new one, as unshare --mount-proc does")
	}
	return nil
}

// placeInProc returns our id in /proc, or 0 if we have none there, and how many
// PID namespaces lie between that of /proc and ours.
func placeInProc() (self, depth int) {
	self, _ = strconv.Atoi(procfs.Root.Link("/proc/self"))
	return self, max(len(namespaceIDs(self))-1, 0)
}

// namespaceIDs returns the ids of a process, from the namespace of /proc inwards.
func namespaceIDs(pid int) []string {
	return strings.Fields(procfs.Fields(procfs.Root.Text(procfs.Path(pid, "status"))).Get("NSpid"))
}

// A tree is a command and all that it starts. Those are our descendants, since
// we adopt its orphans.
type tree struct {
	*Child
	bystanders bystanders
}

// bystanders are descendants of ours that are no part of the job. A shell that
// calls exec leaves us its children, such as a server or the tee of our own
// output. Each id, as /proc has it, maps to the start time of its process.
type bystanders map[int]uint64

// findBystanders must be called before the command starts.
func findBystanders() bystanders {
	if !hasChildren() {
		return nil
	}
	found := bystanders{}
	self, _ := placeInProc()
	for _, pid := range descendants(self, nil) {
		found[pid] = startTime(pid)
	}
	return found
}

func (b bystanders) has(pid int) bool {
	started, listed := b[pid]
	return listed && started == startTime(pid)
}

// startTime is 0 for a process that is gone or hidden.
func startTime(pid int) uint64 {
	stat, _ := procfs.Root.Stat(procfs.Path(pid, "stat"))
	return stat.StartTime
}

// pids lists the live processes of the tree, the command first, by the ids that
// kill takes.
func (t tree) pids() []int {
	var pids []int
	select {
	case <-t.Exited():
	default:
		pids = append(pids, t.PID)
	}
	self, depth := placeInProc()
	if self == 0 || self != os.Getpid() && depth == 0 {
		return pids // The ids in /proc cannot be turned into ours.
	}
	for _, listed := range descendants(self, t.bystanders) {
		stat, err := procfs.Root.Stat(procfs.Path(listed, "stat"))
		if err == nil && stat.ProcessDead() {
			continue
		}
		pid := listed
		if depth > 0 {
			pid = idAtDepth(listed, depth)
		}
		// A process without a stat file has either gone, or is hidden from us.
		if pid > 0 && pid != t.PID && !errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// idAtDepth returns the id that a process has in an inner PID namespace, or 0.
func idAtDepth(pid, depth int) int {
	ids := namespaceIDs(pid)
	if depth >= len(ids) {
		return 0
	}
	id, _ := strconv.Atoi(ids[depth])
	return id
}

// descendants lists the descendants of a process, each after its parent, without
// some bystanders and theirs. Under hidepid, a hidden process is known only from
// its parent's list of children, and its children only from the parent that they
// name, so both are used.
func descendants(root int, without bystanders) []int {
	byParent := procfs.Children()
	var all []int
	seen := map[int]bool{root: true}
	var descend func(parent int)
	descend = func(parent int) {
		for _, pid := range slices.Concat(byParent[parent], procfs.ChildrenOf(parent)) {
			if !seen[pid] && !without.has(pid) {
				seen[pid] = true
				all = append(all, pid)
				descend(pid)
			}
		}
	}
	descend(root)
	return all
}

// broadcast signals every process, and continues those that are stopped so
// that they can act on it.
func (t tree) broadcast(s unix.Signal) {
	for _, pid := range t.pids() {
		_ = unix.Kill(pid, s)
		_ = unix.Kill(pid, unix.SIGCONT)
	}
}

// killTime is how long a process gets to die of KILL.
const killTime = 2 * time.Second

// killAt waits for the tree to end, kills what is left of it at a deadline, and
// returns what survives that.
func (t tree) killAt(deadline time.Time) (left []int) {
	// One listing can miss a process that changes parents, so two must be empty.
	emptyListings := 0
	var firstKill time.Time
	for {
		left = t.pids()
		if len(left) > 0 {
			emptyListings = 0
		} else {
			emptyListings++
		}
		if emptyListings == 2 || !firstKill.IsZero() && time.Since(firstKill) > killTime {
			return left
		}
		if time.Now().After(deadline) {
			for _, pid := range left {
				_ = unix.Kill(pid, unix.SIGKILL)
			}
			if firstKill.IsZero() {
				firstKill = time.Now()
			}
		}
		time.Sleep(10 * time.Millisecond)
	}
}
