package kernel

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
	"gostack/internal/waits"
)

// Unseen implements waits.Kernel.
//
// An ordinary user cannot look into most processes of a host, and few of those
// have anything to do with the target. A descriptor is inherited, so the ones
// that count are those that are related to a process that has it.
func (k *Kernel) Unseen(d waits.Descriptor, f waits.File, known []int) waits.Doubt {
	files := k.openFiles()
	if files.cut || hidesProcesses() {
		return waits.GraveDoubt
	}
	if len(files.hidden) > 0 && (f.Kind == waits.PipeFile && madeByAnother(d) || k.relatives().related(files.hidden, known)) {
		return waits.GraveDoubt
	}
	for _, pid := range known {
		// Its parent is outside our PID namespace, and may have passed the file down.
		if stat, err := procfs.Root.Stat(threadPath(pid, pid, "stat")); err != nil || stat.Parent == 0 {
			return waits.SlightDoubt
		}
	}
	return waits.NoDoubt
}

// madeByAnother reports whether a pipe was made by a user whose processes we
// cannot look into.
func madeByAnother(d waits.Descriptor) bool {
	var pipe unix.Stat_t
	if unix.Stat(descriptorPath(d, "fd"), &pipe) != nil {
		return true
	}
	return int(pipe.Uid) != os.Geteuid() && !mayTraceAll()
}

var mayTraceAll = sync.OnceValue(func() bool {
	effective, _ := strconv.ParseUint(procfs.Fields(procfs.Root.Text("/proc/self/status")).Get("CapEff"), 16, 64)
	return effective&(1<<unix.CAP_SYS_PTRACE) != 0
})

// hidesProcesses reports whether /proc leaves some processes out of its list,
// so that we cannot even ask how they are related.
var hidesProcesses = sync.OnceValue(func() bool { return unlisting(ownMounts()) && !mayTraceAll() })

// unlisting reports whether the last mount on /proc has hidepid=2 or hidepid=4.
func unlisting(mounts []mount) bool {
	for _, m := range slices.Backward(mounts) {
		if m.point != "/proc" {
			continue
		}
		return slices.ContainsFunc(m.options, func(option string) bool {
			level, found := strings.CutPrefix(option, "hidepid=")
			return found && slices.Contains([]string{"2", "invisible", "4", "ptraceable"}, level)
		})
	}
	return false
}

// listsChildren reports whether the kernel has a list of each thread's children.
var listsChildren = sync.OnceValue(func() bool {
	return unix.Access("/proc/thread-self/children", unix.F_OK) == nil
})

// A family is how all processes are related.
type family struct {
	pace
	parents  map[int]int
	children map[int][]int
}

func (k *Kernel) relatives() *family {
	if k.family != nil && (!k.paced || !k.family.due()) {
		return k.family
	}
	start := time.Now()
	k.family = &family{parents: map[int]int{}, children: procfs.Children()}
	for parent, children := range k.family.children {
		for _, child := range children {
			k.family.parents[child] = parent
		}
	}
	k.family.rest(start)
	return k.family
}

// ancestors lists a process's parent, its parent and so on.
func (f *family) ancestors(pid int) []int {
	var line []int
	// Reused ids could make a loop.
	for parent := f.parents[pid]; parent != 0 && !slices.Contains(line, parent); parent = f.parents[parent] {
		line = append(line, parent)
	}
	return line
}

// related reports whether a hidden process may have inherited a file that some
// others have. It has if it descends from one. It may have if it belongs to
// the same job, as a sibling in a pipeline or an orphan does.
func (f *family) related(hidden, known []int) bool {
	holders, jobs, elders := map[int]bool{}, map[int]bool{}, map[int]bool{}
	for _, pid := range known {
		holders[pid] = true
		if group, err := unix.Getpgid(pid); err == nil {
			jobs[group] = true
		}
		for _, ancestor := range f.ancestors(pid) {
			elders[ancestor] = true
		}
	}
	return slices.ContainsFunc(hidden, func(pid int) bool {
		// With hidepid=1, a process does not even show its parent.
		_, placed := f.parents[pid]
		group, err := unix.Getpgid(pid)
		if err != nil {
			return !procfs.Gone(err)
		}
		descends := slices.ContainsFunc(f.ancestors(pid), func(ancestor int) bool { return holders[ancestor] })
		return !placed || descends || jobs[group] && !elders[pid]
	})
}
