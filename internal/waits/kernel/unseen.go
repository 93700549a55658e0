package kernel

import (
	"os"
	"slices"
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
	if len(files.hidden) > 0 {
		if f.Kind == waits.PipeFile && madeByAnother(d) || k.relatedToHidden(known) {
			return waits.GraveDoubt
		}
	}
	if slices.ContainsFunc(known, k.parentIsOutside) {
		return waits.SlightDoubt
	}
	return waits.NoDoubt
}

// parentIsOutside reports whether a process's parent is outside our PID
// namespace, from where it may have passed a file down.
func (k *Kernel) parentIsOutside(pid int) bool {
	outside, known := k.rootless[pid]
	if !known {
		stat, _ := procfs.Root.Stat(threadPath(pid, pid, "stat"))
		outside = stat.Parent == 0
		k.rootless[pid] = outside
	}
	return outside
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
	return procfs.Fields(procfs.Root.Text("/proc/self/status")).Capable(unix.CAP_SYS_PTRACE)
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

// strangers says how the hidden processes are related to the others.
type strangers struct {
	// unplaced is set if one does not even show its parent, as under hidepid=1.
	unplaced bool
	// ancestors has every process that a hidden one descends from.
	ancestors map[int]bool
	// byGroup has the hidden processes of each process group.
	byGroup map[int][]int
}

func (f *family) place(hidden []int) *strangers {
	s := &strangers{ancestors: map[int]bool{}, byGroup: map[int][]int{}}
	for _, pid := range hidden {
		group, err := unix.Getpgid(pid)
		if procfs.Gone(err) {
			continue
		}
		if _, placed := f.parents[pid]; !placed || err != nil {
			s.unplaced = true
		}
		s.byGroup[group] = append(s.byGroup[group], pid)
		for _, ancestor := range f.ancestors(pid) {
			s.ancestors[ancestor] = true
		}
	}
	return s
}

// relatedToHidden reports whether a hidden process may have inherited a file
// that some others have. It may if it descends from one, or belongs to the same
// job without being an ancestor, as a sibling in a pipeline or an orphan does.
func (k *Kernel) relatedToHidden(known []int) bool {
	relatives := k.relatives()
	if k.strangers == nil {
		k.strangers = relatives.place(k.openFiles().hidden)
	}
	return k.strangers.unplaced || slices.ContainsFunc(known, func(pid int) bool {
		group, err := unix.Getpgid(pid)
		sibling := func(other int) bool { return !slices.Contains(relatives.ancestors(pid), other) }
		return err != nil || k.strangers.ancestors[pid] || slices.ContainsFunc(k.strangers.byGroup[group], sibling)
	})
}
