// Package kernel answers the questions of package waits from /proc. It stops
// no thread, and keeps at most one process open.
package kernel

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"gostack/internal/arch"
	"gostack/internal/procfs"
	"gostack/internal/source/live"
	"gostack/internal/waits"
)

// A Kernel implements waits.Kernel. It is not safe for concurrent use.
type Kernel struct {
	ctx context.Context
	// paced is set for a profile, which makes do with indexes that are not fresh.
	paced bool
	// current is the process whose memory was last read.
	current *live.Process

	files *openFiles
	// own has the files of the process ownOf.
	own   *openFiles
	ownOf int
	// near has the files of the process nearTo and of its close relatives.
	near      *openFiles
	nearTo    int
	sockets   map[socketTable]*sockets
	abroad    map[sharedMemory]bool
	devices   map[int]map[int]string
	strangers *strangers
	rootless  map[int]bool
	family    *family
}

// New returns the kernel's view for one dump. It builds each index once, on
// first need, and cuts its searches short when ctx ends.
func New(ctx context.Context) *Kernel {
	k := &Kernel{ctx: ctx}
	k.Forget()
	return k
}

// ForProfile returns the kernel's view for a whole profile. It keeps its indexes,
// and searches the host again so seldom that the cost does not grow with the host.
func ForProfile(ctx context.Context) *Kernel {
	k := New(ctx)
	k.paced = true
	return k
}

// Forget implements waits.Kernel.
func (k *Kernel) Forget() {
	k.files = nil
	k.family = nil
	k.strangers = nil
	k.rootless = map[int]bool{}
	k.sockets = map[socketTable]*sockets{}
	k.abroad = map[sharedMemory]bool{}
	k.devices = map[int]map[int]string{}
}

// Close releases the process that was last read.
func (k *Kernel) Close() {
	if k.current != nil {
		k.current.Close()
		k.current = nil
	}
}

// A pace says when a search may be repeated.
type pace struct{ next time.Time }

// rest keeps a search that began at start to half a percent of the time.
func (p *pace) rest(start time.Time) { p.next = start.Add(200 * time.Since(start)) }

func (p *pace) due() bool { return time.Now().After(p.next) }

func threadPath(pid, tid int, name string) string {
	return procfs.Path(pid, "task/"+strconv.Itoa(tid)+"/"+name)
}

// Name implements waits.Kernel.
func (k *Kernel) Name(pid int) string { return procfs.Root.Text(procfs.Path(pid, "comm")) }

// Status implements waits.Kernel.
func (k *Kernel) Status(pid int) waits.Status {
	dir, err := procfs.Open(pid)
	if err != nil {
		return waits.Status{}
	}
	defer dir.Close()
	stat, err := dir.Stat("task/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return waits.Status{}
	}
	status := parseStatus(dir.Status())
	status.Forked = stat.Forked()
	if !k.paced {
		// Only a verdict needs these.
		status.Timers = dir.Text("timers") != ""
		status.Frozen = frozen(dir)
	}
	return status
}

func parseStatus(fields procfs.Fields) waits.Status {
	status := waits.Status{Threads: int(fields.Number("Threads"))}
	status.Caught, _ = strconv.ParseUint(fields.Get("SigCgt"), 16, 64)
	for field := range strings.FieldsSeq(fields.Get("NSpid")) {
		id, _ := strconv.Atoi(field)
		status.IDs = append(status.IDs, id)
	}
	return status
}

// Children implements waits.Kernel.
func (k *Kernel) Children(pid int) (pids []int, complete bool) {
	if listsChildren() {
		// That list has hidden children too.
		return procfs.ChildrenOf(pid), true
	}
	return slices.Clone(k.relatives().children[pid]), !hidesProcesses()
}

// inTasks calls read with the directory of a process's threads, if it can be opened.
func inTasks(pid int, read func(tasks procfs.Dir)) {
	if tasks, err := procfs.Root.Sub(procfs.Path(pid, "task")); err == nil {
		read(tasks)
		tasks.Close()
	}
}

// Look implements waits.Kernel.
func (k *Kernel) Look(pid, tid int, a *arch.Arch) (look waits.Look) {
	inTasks(pid, func(tasks procfs.Dir) {
		blocked, _ := tasks.Syscall(tid) // a thread that does not show its call counts as running
		stat, err := tasks.Stat(strconv.Itoa(tid) + "/stat")
		look.Exited = stat.Dead()
		look.Blocked = err == nil && blocked.Blocked && stat.State != 'R'
		look.Asleep = look.Blocked && stat.State == 'S'
		if !look.Blocked || blocked.Number < 0 {
			return
		}
		look.Call.Name = a.SyscallName(blocked.Number)
		for i, arg := range blocked.Args {
			look.Call.Args[i] = a.Wrap(arg)
		}
		if look.Call.Name == "restart_syscall" {
			look.Call.Name = look.Call.Resumed(tasks.Channel(tid))
		}
	})
	return look
}

// Progress implements waits.Kernel.
func (k *Kernel) Progress(pid, tid int) (progress waits.Progress) {
	inTasks(pid, func(tasks procfs.Dir) {
		if counts, err := tasks.Schedstat(tid); err == nil {
			progress = waits.Progress{Runs: counts.Runs, Time: time.Duration(counts.RunNS)}
		}
	})
	return progress
}

// Channel implements waits.Kernel.
func (k *Kernel) Channel(pid, tid int) (name string) {
	inTasks(pid, func(tasks procfs.Dir) { name = tasks.Channel(tid) })
	return name
}
