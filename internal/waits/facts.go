package waits

import (
	"golang.org/x/sys/unix"

	"gostack/stack"
)

// facts remembers what many waiters would otherwise each find out, for one
// look at the system. That keeps the cost of a look linear.
type facts struct {
	kernel    Kernel
	processes map[int]*Process
	names     map[int]string
	statuses  map[int]Status
	broods    map[int]brood
	offspring map[int]map[int]int
	ids       map[*Process]map[int]int
	threads   map[*Process]map[int]*Thread
	opened    map[File][]Opener
	infos     map[Descriptor]Info
	lockers   map[File][]Info
	holders   map[holding]holders
	abroad    map[place]bool
	blocks    map[place][]inheriting
	wanted    map[*Process][]uint64
	lost      map[ownership]bool
	sharers   map[ownership]int
}

// A brood is the children of a process.
type brood struct {
	pids     []int
	complete bool
}

// A holding is one way in which a process waits for a file.
type holding struct {
	pid  int
	file File
	kind stack.WaitKind
	// These tell the waits for a file's locks apart.
	wanted FileLock
	mount  int
	inode  uint64
	// through is the waiter's descriptor, if that holds a lock itself.
	through Descriptor
}

// holders are the processes that could end a wait for a file.
type holders struct {
	parties []stack.Party
	// own is set if the waiter's process is one of them.
	own bool
	// doubt is worked out only if a verdict needs it.
	doubt func() Doubt
}

// A place is the start of some memory in a process.
type place struct {
	pid   int
	start uint64
}

// An ownership is an owner's id, as found at some place in a process.
type ownership struct {
	pid   int
	addr  uint64
	owner int
}

func newFacts(kernel Kernel, processes map[int]*Process) *facts {
	return &facts{
		kernel:    kernel,
		processes: processes,
		names:     map[int]string{},
		statuses:  map[int]Status{},
		broods:    map[int]brood{},
		offspring: map[int]map[int]int{},
		ids:       map[*Process]map[int]int{},
		threads:   map[*Process]map[int]*Thread{},
		opened:    map[File][]Opener{},
		infos:     map[Descriptor]Info{},
		lockers:   map[File][]Info{},
		holders:   map[holding]holders{},
		abroad:    map[place]bool{},
		blocks:    map[place][]inheriting{},
		wanted:    map[*Process][]uint64{},
		lost:      map[ownership]bool{},
		sharers:   map[ownership]int{},
	}
}

// remember returns a key's value, and finds it first if that is the first need.
func remember[K comparable, V any](known map[K]V, key K, find func() V) V {
	value, seen := known[key]
	if !seen {
		value = find()
		known[key] = value
	}
	return value
}

func (f *facts) name(pid int) string {
	if f.kernel == nil {
		return ""
	}
	return remember(f.names, pid, func() string { return f.kernel.Name(pid) })
}

func (f *facts) status(pid int) Status {
	return remember(f.statuses, pid, func() Status {
		status := f.kernel.Status(pid)
		if p := f.processes[pid]; p != nil && p.TasksTakeSignals {
			status.Caught = 0
		}
		return status
	})
}

func (f *facts) children(pid int) brood {
	return remember(f.broods, pid, func() brood {
		pids, complete := f.kernel.Children(pid)
		return brood{pids, complete}
	})
}

func (f *facts) openers(asker int, file File) []Opener {
	return remember(f.opened, file, func() []Opener { return f.kernel.Openers(asker, file) })
}

func (f *facts) info(d Descriptor) Info {
	// A process's threads share their descriptors.
	return remember(f.infos, Descriptor{PID: d.PID, FD: d.FD}, func() Info { return f.kernel.Info(d) })
}

// outerIDs maps the ids by which a process knows its threads to ours. It is nil
// if they cannot be listed.
func (f *facts) outerIDs(p *Process) map[int]int {
	return remember(f.ids, p, func() map[int]int {
		tids, err := p.Image.TIDs()
		if err != nil {
			return nil
		}
		ids := make(map[int]int, len(tids))
		for _, tid := range tids {
			ids[p.Image.InnerID(tid)] = tid
		}
		return ids
	})
}

// thread returns a captured thread, or nil.
func (f *facts) thread(p *Process, tid int) *Thread {
	return remember(f.threads, p, func() map[int]*Thread {
		threads := make(map[int]*Thread, len(p.Threads))
		for _, t := range p.Threads {
			threads[t.TID] = t
		}
		return threads
	})[tid]
}

func (s Status) catches(signal unix.Signal) bool { return s.Caught&(1<<(signal-1)) != 0 }

// hasHandler reports whether the program itself handles any signal.
func (s Status) hasHandler() bool {
	// libc handles these two, for cancellation and for setuid.
	const libcSignals = 1<<(32-1) | 1<<(33-1)
	return s.Caught&^libcSignals != 0
}

// mayWake reports whether the process may come to act with no other's help: it
// has asked for a signal at some time, or only seems blocked.
func (s Status) mayWake() bool {
	timed := s.Timers || s.catches(unix.SIGALRM)
	return timed || s.Frozen || s.Threads == 0
}
