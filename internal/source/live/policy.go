package live

import (
	"slices"
	"strconv"
	"strings"

	"gostack/internal/arch"
	"gostack/internal/procfs"
)

// A resumption is how the kernel goes on with a blocked call after a stop.
type resumption uint8

const (
	// disturbed means that the call might fail, return short or end late.
	disturbed resumption = iota
	// sameCall means that it is made again, and ends when it would have.
	sameCall
	// restartCall means that it goes on in restart_syscall, which a seccomp
	// filter may forbid.
	restartCall
	// eitherCall is restartCall where the same call would do as well, because
	// its arguments still say when it is to end.
	eitherCall
)

// resumptionOf lists the safe calls, so that one that is new to us is read in
// place. It has those for which the arguments alone decide.
func resumptionOf(call arch.Syscall) resumption {
	const absoluteTime = 1
	switch call.Name {
	case "futex_wait", "futex_waitv", "restart_syscall",
		"pause", "sigsuspend", "rt_sigsuspend",
		"wait4", "waitid", "waitpid", "flock", "fcntl",
		"msgrcv", "msgsnd", "mq_timedreceive", "mq_timedsend":
		return sameCall
	case "futex":
		return futexResumption(call)
	case "nanosleep":
		return sleepResumption(call.Args[0], call.Args[1])
	case "clock_nanosleep":
		if call.Args[1]&absoluteTime != 0 {
			return sameCall
		}
		return sleepResumption(call.Args[2], call.Args[3])
	case "poll":
		if timeout := int32(call.Args[2]); timeout < 0 {
			return eitherCall
		}
		return restartCall
	}
	return disturbed
}

func futexResumption(call arch.Syscall) resumption {
	const flags, wait, waitBitset, waitRequeuePI = 128 | 256, 0, 9, 11
	operation := uint32(call.Args[1]) &^ flags
	timed := call.Args[3] != 0
	switch {
	case operation == waitRequeuePI:
		// Once it has been moved to the mutex, a stop fails it with EAGAIN.
		return disturbed
	case timed && operation == wait:
		return restartCall
	case timed && operation == waitBitset:
		return eitherCall
	}
	return sameCall
}

// sleepResumption takes the addresses of a sleep's length and of the time left.
func sleepResumption(length, left uint64) resumption {
	if length == left {
		return eitherCall
	}
	return restartCall
}

// wholeReads lists the files from which a blocked read has taken nothing yet
// and has no timeout. A socket or a terminal may have either.
var wholeReads = []string{"pipe:", "anon_inode:[eventfd]", "anon_inode:[timerfd]", "anon_inode:[signalfd]", "anon_inode:inotify"}

// resumption adds the calls for which the process's files or memory decide.
func (j *job) resumption(call arch.Syscall) resumption {
	safe := false
	switch call.Name {
	case "read", "readv":
		file := j.process.Tasks.Link(descriptorPath(j.TID, "fd", call.Args[0]))
		safe = slices.ContainsFunc(wholeReads, func(prefix string) bool { return strings.HasPrefix(file, prefix) })
	case "ppoll":
		safe = j.keepsTimeLeft(call.Args[2])
	case "select", "pselect6":
		safe = j.keepsTimeLeft(call.Args[4])
	default:
		return resumptionOf(call)
	}
	if safe {
		return sameCall
	}
	return disturbed
}

// keepsTimeLeft reports whether the kernel can store the time that is left in
// the timeout of ppoll or select. If it cannot, it fails the call.
func (j *job) keepsTimeLeft(timeout uint64) bool {
	const stickyTimeouts = 0x4000000
	if timeout == 0 {
		return true
	}
	if mapping := j.plan.Mappings().Find(timeout); mapping == nil || !mapping.Write {
		return false
	}
	personality, err := strconv.ParseUint(j.process.Tasks.Text(strconv.Itoa(j.TID)+"/personality"), 16, 32)
	return err == nil && personality&stickyTimeouts == 0
}

// judgeCall says why a blocked thread is not to be stopped, if it is not.
func (j *job) judgeCall() reason {
	if j.blocked.Number < 0 {
		return noReason
	}
	// j.Call will not do, since it names the call behind a restart_syscall.
	how := j.resumption(j.process.call(j.blocked))
	switch {
	case how == disturbed:
		return disturbsCall
	case waitsForFileLock(j.Call) && j.mayTryInPlace():
		// A stop would wake all that are queued behind the thread, and they would then show as running.
		return firstInPlace
	case how == sameCall || !j.process.threadStatus(j.TID).Filtered():
		return noReason
	case how == restartCall:
		return tripsFilter
	case j.mayTryInPlace():
		// Package ptrace would keep the thread from restart_syscall, but not if
		// we were killed at that instant. So it is stopped only at need.
		return firstInPlace
	}
	return noReason
}

func waitsForFileLock(call arch.Syscall) bool { return call.Name == "flock" || call.Name == "fcntl" }

// resumableChannels are parts of the names of kernel functions in which only
// calls that survive a stop sleep.
var resumableChannels = []string{"futex_wait", "futex_do_wait", "nanosleep", "sys_pause", "sigsuspend", "do_wait", "pipe_read"}

// judgeChannel is judgeCall for a system that does not show the call.
func (j *job) judgeChannel() reason {
	resumable := slices.ContainsFunc(resumableChannels, func(part string) bool { return strings.Contains(j.Channel, part) })
	if !resumable || j.process.threadStatus(j.TID).Filtered() {
		return callUnknown
	}
	return noReason
}

// descriptorPath returns the path of a descriptor in a thread's fd or fdinfo.
func descriptorPath(tid int, dir string, fd uint64) string {
	return strconv.Itoa(tid) + "/" + dir + "/" + strconv.Itoa(int(int32(fd)))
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
