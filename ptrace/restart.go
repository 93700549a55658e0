package ptrace

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
)

// Results that never reach a program, since the kernel acts on them first.
const (
	// restartUnlessHandled is ERESTARTNOHAND: make the same call again, unless
	// a signal handler runs.
	restartUnlessHandled = -514
	// restartWithBlock is ERESTART_RESTARTBLOCK: go on in restart_syscall.
	restartWithBlock = -516
)

// How the files of some calls are named in /proc.
const (
	epoll  = "anon_inode:[eventpoll]"
	ring   = "anon_inode:[io_uring]"
	socket = "socket:"
)

// repeatable lists the calls that a stop fails with EINTR, and that have then
// done nothing. Each maps to how the file in its first argument is named, if
// that is known.
var repeatable = map[string]string{
	"epoll_wait": epoll, "epoll_pwait": epoll, "epoll_pwait2": epoll,
	"io_uring_enter": ring, "io_getevents": "",
	"rt_sigtimedwait": "", "semop": "", "semtimedop": "",
	"ipc": "", "socketcall": "",
	// These fail only if the kernel cannot store the time that is left.
	"ppoll": "", "select": "", "pselect6": "",
	// These fail only on a socket with a timeout.
	"accept": socket, "accept4": socket, "connect": socket,
	"read": socket, "readv": socket, "preadv2": socket,
	"recv": socket, "recvfrom": socket, "recvmsg": socket, "recvmmsg": socket,
	"write": socket, "writev": socket, "pwritev2": socket,
	"send": socket, "sendto": socket, "sendmsg": socket, "sendmmsg": socket,
	"sendfile": socket, "splice": socket,
}

// A remedy is what a thread still needs as it is let go, for it not to notice
// the stop. Each runs the thread up to the end of one call.
type remedy uint8

const (
	noRemedy remedy = iota
	avoidRestartCall
	finishRingWait
)

// undoInterruption deals with the race that looking first cannot prevent: a
// running thread entered a call just as it was told to stop. It does at once
// what a change of registers can do, and returns what is left for Release.
func (h *Held) undoInterruption() remedy {
	call := h.returning
	switch {
	case call.Result == -int64(unix.EINTR):
		h.repeat(call)
	case h.ringWaitWasCut(call):
		return finishRingWait
	case !h.mayResumeInRestartCall() || !h.status().Filtered():
		// A filter may kill for restart_syscall, but it has allowed the call itself.
	case h.regs.isARM():
		return avoidRestartCall
	default:
		h.restartSameCall(h.regs)
	}
	return noRemedy
}

// restartSameCall has the kernel make the interrupted call again, with its
// whole timeout, unless a signal handler runs first.
func (h *Held) restartSameCall(regs *registerFile) {
	regs.setResult(restartUnlessHandled)
	h.writeRegisters(regs)
}

// repeat has a call that failed with EINTR made again.
func (h *Held) repeat(call Return) {
	file, listed := repeatable[call.Name]
	switch {
	case !listed:
	case !h.regs.isARM():
		h.restartSameCall(h.regs)
	case h.failedByStopARM(call, file):
		h.writeRegisters(h.regs.rewound(call))
	}
}

// failedByStopARM tells our EINTR from one that a signal handler is about to
// cause or has just returned to. After a handler the kernel's copy of the first
// argument is wrong, so one that checks out shows that none has run.
func (h *Held) failedByStopARM(call Return, file string) bool {
	status := h.status()
	handled := status.Signals("SigCgt")
	pending := (status.Signals("SigPnd") | status.Signals("ShdPnd")) &^ status.Signals("SigBlk")
	if call.Args[0] == noArgument || handled.Has(h.signal) || handled&pending != 0 {
		return false
	}
	// glibc handles signals 32 and 33 in any program with threads.
	const libcSignals = 3 << 31
	if handled&^libcSignals == 0 {
		return true
	}
	named := procfs.Root.Link(h.descriptorPath("fd", call.Args[0]))
	if call.Name == "splice" && strings.HasPrefix(named, "pipe:") {
		return true
	}
	return file != "" && strings.HasPrefix(named, file)
}

// mayResumeInRestartCall reports whether the thread's next call may be
// restart_syscall. ARM hides that, and shows only a pc wound back to the call.
func (h *Held) mayResumeInRestartCall() bool {
	regs := h.regs
	if !regs.isARM() {
		return regs.number() >= 0 && regs.result() == restartWithBlock
	}
	switch regs.arch.SyscallName(regs.number()) {
	case "nanosleep", "clock_nanosleep", "poll":
		return h.atSyscall()
	case "futex":
		timeout := regs.get(regs.arch.SyscallArgs[3])
		return timeout != 0 && h.atSyscall()
	}
	return false
}

// atSyscall reports whether the thread's next instruction is a system call.
func (h *Held) atSyscall() bool {
	a := h.regs.arch
	return slices.ContainsFunc(a.SyscallCode, func(code string) bool { return h.hasCode(h.regs.get(a.PC), code) })
}

// avoidRestartCallARM catches restart_syscall on its way in, before the filter
// sees it, and turns it back into the thread's own call. Letting go there would
// interrupt that call anew, so we interrupt it ourselves and mend its result.
func (h *Held) avoidRestartCallARM() {
	if !h.runToCallEntry() {
		return
	}
	a := h.regs.arch
	regs, err := h.readRegisters(a)
	if err != nil {
		return
	}
	regs.setWord(a.NumberWord, uint64(h.regs.number()))
	h.writeRegisters(regs)
	h.setCallNumberARM(uint32(h.regs.number()))
	_ = request(unix.PTRACE_INTERRUPT, h.tid, 0, 0)
	if _, err := h.step(stepPatience); err != nil {
		return
	}
	if regs, err := h.readRegisters(a); err == nil && regs.result() == restartWithBlock {
		h.restartSameCall(regs)
	}
}
