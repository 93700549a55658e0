package live

import (
	"strconv"
	"strings"

	"gostack/internal/arch"
	"gostack/internal/procfs"
)

// resumable lists the calls that the kernel resumes after a stop, with their
// deadline intact. Any other might fail or return short, so the list is of the
// safe ones: a call that is new to us is read in place.
var resumable = map[string]bool{
	"futex": true, "futex_wait": true, "futex_waitv": true,
	"nanosleep": true, "clock_nanosleep": true, "restart_syscall": true,
	"pause": true, "sigsuspend": true, "rt_sigsuspend": true,
	"poll": true, "ppoll": true, "select": true, "pselect6": true,
	"wait4": true, "waitid": true, "waitpid": true,
	"flock": true, "fcntl": true,
	"msgrcv": true, "msgsnd": true, "mq_timedreceive": true, "mq_timedsend": true,
}

// wholeReads lists the files from which a blocked read has taken nothing yet
// and has no timeout. A socket or a terminal may have either.
var wholeReads = []string{"pipe:", "anon_inode:[eventfd]", "anon_inode:[timerfd]", "anon_inode:[signalfd]", "anon_inode:inotify"}

// survivesStop reports whether a blocked call is unaffected by a stop.
func (p *Process) survivesStop(tid int, call arch.Syscall) bool {
	if call.Name != "read" && call.Name != "readv" {
		return resumable[call.Name]
	}
	file := p.Tasks.Link(strconv.Itoa(tid) + "/fd/" + strconv.Itoa(int(int32(call.Args[0]))))
	for _, prefix := range wholeReads {
		if strings.HasPrefix(file, prefix) {
			return true
		}
	}
	return false
}

// call names the system call in a syscall file.
func (p *Process) call(blocked procfs.Syscall) arch.Syscall {
	if !blocked.Blocked || blocked.Number < 0 {
		return arch.Syscall{}
	}
	call := arch.Syscall{Name: p.arch.SyscallName(blocked.Number)}
	for i, arg := range blocked.Args {
		call.Args[i] = p.arch.Wrap(arg)
	}
	return call
}

// Blocked returns the system call that a thread is blocked in, without
// touching the thread. It is false for a running one.
func (p *Process) Blocked(tid int) (arch.Syscall, bool) {
	blocked, _ := p.Tasks.Syscall(tid)
	call := p.call(blocked)
	if call.Name == "restart_syscall" {
		call.Name = call.Resumed(p.Tasks.Channel(tid))
	}
	return call, blocked.Blocked
}
