package core

import (
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"

	"gostack/internal/format/decode"
	"gostack/stack"
)

// dumping has the signals that leave a core, with the causes that the kernel
// gives for each, from si_code 1 on. All our architectures number them alike.
var dumping = map[unix.Signal][]string{
	unix.SIGQUIT: nil, unix.SIGABRT: nil, unix.SIGXCPU: nil, unix.SIGXFSZ: nil,
	unix.SIGILL: {
		"illegal opcode", "illegal operand", "illegal addressing mode", "illegal trap",
		"privileged opcode", "privileged register", "coprocessor error", "internal stack error",
	},
	unix.SIGTRAP: {"breakpoint", "trace trap", "branch trap", "hardware breakpoint"},
	unix.SIGBUS: {
		"misaligned address", "no memory or file behind the address", "hardware error",
		"memory error", "memory error",
	},
	unix.SIGFPE: {
		"integer division by zero", "integer overflow", "floating-point division by zero", "floating-point overflow",
		"floating-point underflow", "inexact floating-point result", "invalid floating-point operation", "subscript out of range",
	},
	unix.SIGSEGV: {
		"address not mapped", "access not permitted", "failed bounds check", "access denied by a protection key",
		"", "", "", "memory tag mismatch, found later", "memory tag mismatch", "control-flow protection fault",
	},
	unix.SIGSYS: {"refused by seccomp", "refused by syscall user dispatch"},
}

// Values of si_code that any signal may have.
const (
	sentByKill     = 0
	sentBySigqueue = -1
	sentByTgkill   = -6
	sentByKernel   = 0x80
)

// signal returns the signal that ended the process, or nil. gcore records the
// one with which gdb stopped it, which ended nothing.
func (c *Core) signal() *stack.Signal {
	first := c.threads[0]
	number := unix.Signal(first.signal)
	causes, fatal := dumping[number]
	if !fatal || c.byDebugger && number == unix.SIGTRAP {
		return nil
	}
	s := &stack.Signal{Number: first.signal, Name: unix.SignalName(number), TID: first.tid}
	info := decode.At(c.siginfo, 0)
	recorded, _, code := info.Int(4), info.Int(4), info.Int(4)
	// What follows is aligned to a word.
	info.Bytes(uint64(c.arch.Word) - 4)
	detail := info.Uint(c.arch.Word)
	switch {
	case info.Failed || recorded != int64(first.signal):
	case code == sentByKill || code == sentBySigqueue || code == sentByTgkill:
		s.Cause = c.sender(int(int32(detail)))
	case code == sentByKernel && number == unix.SIGSEGV:
		s.Cause = "raised by the kernel, as for a non-canonical address"
	case code < 1 || code > int64(len(causes)):
	case number == unix.SIGSYS:
		s.Cause = fmt.Sprintf("system call %s %s", c.arch.SyscallName(info.Int(4)), causes[code-1])
	default:
		s.Cause, s.Address = causes[code-1], new(stack.Address(detail))
	}
	return s
}

func (c *Core) sender(pid int) string {
	switch pid {
	case 0:
		return "sent from outside its PID namespace"
	case c.InnerID(c.pid):
		return "sent by the process itself"
	}
	return "sent by process " + strconv.Itoa(pid)
}
