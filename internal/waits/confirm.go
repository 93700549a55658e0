package waits

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
	"gostack/internal/source/live"
	"gostack/stack"
)

// maxBorrowed bounds the processes outside the dump that are looked at.
const maxBorrowed = 64

// borrow returns a process that some wait depends on, and looks at it through
// /proc if the dump does not have it. It returns nil if it cannot.
func (a *Analysis) borrow(pid int) *Process {
	if p, seen := a.processes[pid]; seen || len(a.borrowed) == maxBorrowed {
		return p
	}
	a.processes[pid] = nil
	process, err := live.Open(pid)
	if err != nil {
		return nil
	}
	a.borrowed = append(a.borrowed, process)
	p := &Process{PID: pid, Name: process.Stat.Name, Source: process}
	p.Mappings, _ = process.Mappings()
	tids, _ := process.TIDs()
	for _, tid := range tids {
		t := &Thread{TID: tid}
		look(process, t)
		p.Threads = append(p.Threads, t)
	}
	a.Describe(p)
	return p
}

// look reads a thread's state and system call afresh, and returns false if it runs.
func look(p *live.Process, t *Thread) (blocked bool) {
	t.Call, blocked = p.Blocked(t.TID)
	stat, _ := p.Tasks.Stat(strconv.Itoa(t.TID) + "/stat")
	t.Asleep = blocked && stat.State == 'S'
	return blocked && stat.State != 'R'
}

// mayBeInterrupted reports whether a signal is likely to end a thread's wait
// for a child, a file lock or a pipe, or whether it only seems blocked because
// it is frozen.
func (p *Process) mayBeInterrupted(t *Thread) bool {
	if p.live == nil {
		return true
	}
	const standardSignals = 1<<31 - 1 // the rest are libc's own
	caught, _ := strconv.ParseUint(p.live.Dir.Status().Get("SigCgt"), 16, 64)
	catches := func(s unix.Signal) bool { return caught&(1<<(s-1)) != 0 }
	switch forChild := strings.HasPrefix(t.Call.Name, "wait"); {
	case catches(unix.SIGALRM), p.live.Dir.Text("timers") != "":
		return true // as flock(1) and many scripts time out
	case !forChild && catches(unix.SIGCHLD) && len(procfs.ChildrenOf(p.PID)) > 0:
		return true // as make waits for its job server
	case strings.HasPrefix(t.Call.Name, "read") && caught&standardSignals != 0 && slices.Contains(t.wait.Holders, stack.Party{PID: p.PID}):
		return true // a handler writes to the process's own pipe
	}
	return frozen(p.live.Dir)
}

const (
	// settleTime is how long a thread that our stop woke gets to sleep again.
	settleTime = 2 * time.Second
	// settleRun is more processor time than that takes.
	settleRun = 2 * time.Millisecond
)

// confirm takes a second look. The first saw each thread at its own moment,
// so a busy program can show a cycle that never was. This one reads every wait
// again between two readings of the scheduler's counts: if no party has run
// in between, all the waits held at once, and then none can ever end.
func (a *Analysis) confirm(nodes []*node) bool {
	if nodes[0].process.live == nil {
		return true // a core is one moment
	}
	first := counts(nodes)
	for stop := time.Now().Add(settleTime); time.Now().Before(stop) && a.ctx.Err() == nil; time.Sleep(time.Millisecond) {
		before := counts(nodes)
		settled, same := a.lookAgain(nodes)
		after := counts(nodes)
		if !same {
			return false
		}
		if settled && slices.EqualFunc(before, after, func(x, y procfs.Schedstat) bool { return x.Runs == y.Runs && x.Runs != 0 }) {
			return true
		}
		for i := range after {
			if after[i].Runs == 0 || after[i].RunNS-first[i].RunNS > uint64(settleRun) {
				return false
			}
		}
	}
	return false
}

func counts(nodes []*node) []procfs.Schedstat {
	all := make([]procfs.Schedstat, len(nodes))
	for i, n := range nodes {
		all[i], _ = n.process.live.Tasks.Schedstat(n.TID)
	}
	return all
}

func (a *Analysis) lookAgain(nodes []*node) (settled, same bool) {
	a.files, settled = nil, true
	for _, n := range nodes {
		now := *n.thread
		if !look(n.process.live, &now) {
			settled = false
			continue
		}
		w := a.describe(n.process, &now)
		if w == nil || !w.exclusive || w.subject != n.thread.wait.subject || w.lost != n.thread.wait.lost {
			return false, false
		}
		if releasers, known := a.releasers(w); !known || !slices.Equal(releasers, n.releasers) {
			return false, false
		}
	}
	return settled, true
}
