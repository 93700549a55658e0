package core

import (
	"slices"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
	"gostack/internal/format/elffile"
	"gostack/internal/source"
)

// To be dumped, a blocked thread is woken, and its call ends with one of these.
const (
	interrupted = -4 // EINTR
	// The kernel's own codes, ERESTARTSYS to ERESTART_RESTARTBLOCK, ask for
	// the call to be made again.
	firstRestart, lastRestart = -512, -516
)

// status returns a word of a thread's NT_PRSTATUS registers.
func (c *Core) status(t *thread, index int) uint64 {
	return decode.Uint(t.registers, uint64(index*c.arch.Word), c.arch.Word)
}

// describeCall works out whether a thread was blocked, and in which call.
func (c *Core) describeCall(t *source.Thread, saved *thread, text source.Text) {
	a := c.arch
	call := arch.Syscall{Name: a.SyscallName(a.Signed(c.status(saved, a.NumberWord)))}
	for i, reg := range a.SyscallArgs {
		call.Args[i] = t.Regs.Value(reg)
	}
	if call.Name == "restart_syscall" {
		call.Name = call.Resumed("")
	}
	if a.LR == arch.NoReg {
		c.describeX86(t, saved, call)
	} else {
		c.describeARM(t, saved, call, text)
	}
}

// describeX86 needs no code: the kernel keeps the call's number apart from its
// result, and a negative one outside any call.
func (c *Core) describeX86(t *source.Thread, saved *thread, call arch.Syscall) {
	a := c.arch
	number, result := a.Signed(c.status(saved, a.NumberWord)), a.Signed(c.status(saved, a.ResultWord))
	if number < 0 || result != interrupted && (result > firstRestart || result < lastRestart) {
		t.State = "running"
		return
	}
	t.State = "sleeping"
	// Only "syscall" leaves its return address in rcx. The numbers of a 64-bit
	// program's "int 0x80" mean other calls.
	const rcx = 2
	if a == arch.I386 || t.Regs.Value(rcx) == t.Regs.Value(a.PC) {
		t.Call = call
	}
}

// describeARM reads the code at pc. An ARM kernel forgets the call before it
// dumps: it either winds the thread back onto the instruction, with the
// arguments restored, or leaves it behind the instruction with EINTR.
func (c *Core) describeARM(t *source.Thread, saved *thread, call arch.Syscall, text source.Text) {
	a := c.arch
	pc, instruction := t.Regs.Value(a.PC), a.SyscallCode[0]
	if a.CodeAddress(pc) != pc {
		instruction = a.SyscallCode[1]
	}
	size := len(instruction)
	var here, before string
	if err := elffile.Guard(func() {
		here = c.code(a.CodeAddress(pc), size, text)
		before = c.code(a.CodeAddress(pc)-uint64(size), size, text)
	}); err != nil {
		t.Note = "its code cannot be read: " + err.Error()
	}
	switch {
	case before == instruction && a.Signed(c.status(saved, a.ResultWord)) == interrupted:
		t.State = "sleeping"
		if a == arch.ARM {
			call.Args[0] = c.status(saved, len(a.Status)) // orig_r0
		} else if !slices.Contains(firstArgumentUnused, call.Name) {
			t.Note = "in " + call.Name + ", whose first argument the core does not hold"
			return
		}
		t.Call = call
	case here == instruction:
		t.State, t.Call = "sleeping", call
	case len(here) < size:
		t.State = "unknown"
	default:
		t.State = "running"
	}
}

// firstArgumentUnused has the calls that can be described on arm64, where
// EINTR takes the place of the first argument.
var firstArgumentUnused = []string{"rt_sigtimedwait", "rt_sigsuspend"}

// code returns n bytes of code, or fewer if neither the core nor a file has them.
func (c *Core) code(addr uint64, n int, text source.Text) string {
	code := string(c.memory(addr, n))
	if len(code) < n && text != nil {
		return string(text(addr, n))
	}
	return code
}
