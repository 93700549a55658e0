package live

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
)

// A thread that an ordinary user traces as it enters execve starts a set-uid
// program without its rights. Nothing shows that a running thread is about to,
// but nearly every execve is made in a launch: just after a fork, or by a
// wrapper such as env or sh -c. launchTime is the CPU time that we allow for one.
const launchTime = 20 * time.Millisecond

var newProcessWarning = fmt.Sprintf("a process is not stopped in its first %v of CPU time, since it might be starting a set-uid program; "+
	"for those stacks run gostack as root, or the target under setpriv --no-new-privs", launchTime)

// privileged reports whether our tracing leaves a program its rights.
var privileged = sync.OnceValue(func() bool {
	return procfs.Fields(procfs.Root.Text("/proc/self/status")).Capable(unix.CAP_SYS_PTRACE)
})

// mayGainRights reports whether a thread is in a launch that a stop could spoil.
func (p *Process) mayGainRights(tid int) bool {
	if tid != p.PID || privileged() || p.launched.Load() {
		return false
	}
	times, _ := p.Tasks.Schedstat(tid)
	if time.Duration(times.RunNS) >= launchTime || p.threadStatus(tid).Number("NoNewPrivs") != 0 {
		p.launched.Store(true)
		return false
	}
	return true
}

// outwaitLaunch lets a running process get past its launch. A profile will be
// back at its next tick, but a dump has only this one chance of a stack.
func (p *Process) outwaitLaunch(ctx context.Context) {
	const patience = time.Second
	for start := time.Now(); time.Since(start) < patience && ctx.Err() == nil && p.mayGainRights(p.PID); {
		if stat, err := p.threadStat(p.PID); err != nil || stat.State != 'R' {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

// reviewRights warns if the thread was inside execve when it was stopped, and
// the new program lacks rights that its file gives.
func (j *job) reviewRights() {
	p := j.process
	if privileged() || !j.calledExecve() {
		return
	}
	exe := "/proc/" + strconv.Itoa(p.PID) + "/exe"
	if lacksRights(exe, p.Dir.Status()) {
		j.Warnings = append(j.Warnings, fmt.Sprintf("process %d was stopped as it started %q, which therefore runs without its set-id rights; "+
			"run gostack as root, or use --stop none", p.PID, p.Dir.Link("exe")))
	}
}

// calledExecve reports whether the image has ended since the look.
func (j *job) calledExecve() bool {
	if !j.stat.Forked() {
		return j.process.Dead()
	}
	// The memory of a child of vfork outlives its execve.
	now, err := j.process.mainStat()
	return err == nil && !now.Forked()
}

// lacksRights compares what a program's file gives with the status of its process.
func lacksRights(exe string, status procfs.Fields) bool {
	var file unix.Stat_t
	var mount unix.Statfs_t
	if unix.Stat(exe, &file) != nil || unix.Statfs(exe, &mount) != nil {
		return false
	}
	if mount.Flags&unix.ST_NOSUID != 0 || status.Number("NoNewPrivs") != 0 {
		return false
	}
	isEffective := func(field string, id uint32) bool {
		ids := strings.Fields(status.Get(field))
		return len(ids) < 2 || ids[1] == strconv.FormatUint(uint64(id), 10)
	}
	capabilities, _ := unix.Getxattr(exe, "security.capability", nil)
	return file.Mode&unix.S_ISUID != 0 && !isEffective("Uid", file.Uid) ||
		file.Mode&unix.S_ISGID != 0 && !isEffective("Gid", file.Gid) ||
		capabilities > 0 && !status.PermitsAny()
}
