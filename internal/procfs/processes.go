package procfs

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

// PIDs lists the processes.
func PIDs() []int {
	pids, _ := Root.Numbers("/proc")
	return pids
}

// UserPIDs is PIDs without most kernel threads, which on many hosts outnumber the rest.
func UserPIDs() []int {
	const creator = 2 // of all kernel threads, in the first PID namespace
	if stat, _ := Root.Stat(Path(creator, "stat")); !stat.KernelThread() {
		return PIDs()
	}
	kernel := ChildrenOf(creator)
	return slices.DeleteFunc(PIDs(), func(pid int) bool {
		_, found := slices.BinarySearch(kernel, pid)
		return found
	})
}

// Path returns the absolute path of a file of a process.
func Path(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// Args returns a process's command line.
func Args(pid int) []string {
	const most = 128 << 10
	data, _ := Root.ReadLine(Path(pid, "cmdline"), make([]byte, most))
	if text := strings.TrimRight(string(data), "\x00"); text != "" {
		return strings.Split(text, "\x00")
	}
	return nil
}

// Named lists the live processes of a name: the kernel's, which is cut at 15
// bytes, the executable's, or that of the first argument.
func Named(name string) []int {
	var pids []int
	for _, pid := range PIDs() {
		stat, err := Root.Stat(Path(pid, "stat"))
		if err != nil || stat.KernelThread() || stat.ProcessDead() {
			continue
		}
		if stat.Name == name || path.Base(strings.TrimSuffix(Root.Link(Path(pid, "exe")), " (deleted)")) == name {
			pids = append(pids, pid)
		} else if len(name) > len(stat.Name) && strings.HasPrefix(name, stat.Name) {
			// Only now, since reading a command line can block on a stuck process.
			if args := Args(pid); len(args) > 0 && path.Base(args[0]) == name {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// Children maps each process to its children, zombies included.
func Children() map[int][]int {
	children := map[int][]int{}
	for _, pid := range PIDs() {
		if stat, err := Root.Stat(Path(pid, "stat")); err == nil {
			children[stat.Parent] = append(children[stat.Parent], pid)
		}
	}
	return children
}

// ChildrenOf lists the children of one process, zombies included.
func ChildrenOf(pid int) []int {
	tids, _ := Root.Numbers(Path(pid, "task"))
	var pids []int
	for _, tid := range tids {
		data, err := Root.Read(Path(pid, "task/"+strconv.Itoa(tid)+"/children"))
		if err != nil && tid == pid {
			return Children()[pid] // this kernel has no such file
		}
		for field := range strings.FieldsSeq(string(data)) {
			child, _ := strconv.Atoi(field)
			pids = append(pids, child)
		}
	}
	slices.Sort(pids)
	return pids
}

// Descendants lists the descendants of some processes, each after its parent.
func Descendants(roots ...int) []int {
	children := Children()
	var all []int
	var descend func(parent int)
	descend = func(parent int) {
		direct := children[parent]
		delete(children, parent) // reused ids could make a loop
		for _, pid := range direct {
			if !slices.Contains(roots, pid) {
				all = append(all, pid)
			}
			descend(pid)
		}
	}
	for _, root := range roots {
		descend(root)
	}
	return all
}
