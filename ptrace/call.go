package ptrace

import (
	"strconv"

	"golang.org/x/sys/unix"

	"gostack/internal/arch"
	"gostack/internal/procfs"
)

// A Return is a system call that has ended, and whose result the thread has
// yet to see.
type Return struct {
	arch.Syscall
	// Result is negative for an error.
	Result int64
	// codeSize is the size of the instruction that made the call.
	codeSize uint64
}

// Returning gives the call at whose end Registers found the thread, if its
// result is one that a stop can cause: a count, or EINTR.
func (h *Held) Returning() (Return, bool) { return h.returning, h.returning.codeSize != 0 }

func (h *Held) readReturn() Return {
	regs := h.regs
	a := regs.arch
	if regs.number() < 0 || regs.result() <= 0 && regs.result() != -int64(unix.EINTR) {
		return Return{}
	}
	size := h.syscallBefore(regs.get(a.PC))
	if size == 0 {
		return Return{}
	}
	call := Return{Result: regs.result(), codeSize: size}
	call.Name = a.SyscallName(regs.number())
	for i, reg := range a.SyscallArgs {
		call.Args[i] = regs.get(reg)
	}
	// On ARM the result has overwritten the first argument.
	switch a {
	case arch.ARM:
		call.Args[0] = regs.word(len(a.Status))
	case arch.ARM64:
		call.Args[0] = h.firstArgumentARM64()
	}
	return call
}

// noArgument stands for a first argument that ARM's kernel has not kept.
const noArgument = 0xffffffff

// firstArgumentARM64 recovers x0. The kernel keeps a copy, and /proc shows it
// while the thread counts as inside a call.
func (h *Held) firstArgumentARM64() uint64 {
	const noCall = 0xffffffff
	h.setCallNumberARM(uint32(h.regs.number()))
	defer h.setCallNumberARM(noCall)
	call := procfs.ParseSyscall([]byte(procfs.Root.Text(procfs.Path(h.tid, "syscall"))))
	if !call.Blocked || call.Number < 0 {
		return noArgument
	}
	return call.Args[0]
}

// syscallBefore returns the size of the system call instruction before pc, or
// 0. A 64-bit program may use the 32-bit entry, whose numbers mean other calls.
func (h *Held) syscallBefore(pc uint64) uint64 {
	for _, code := range h.regs.arch.SyscallCode {
		if size := uint64(len(code)); h.hasCode(pc-size, code) {
			return size
		}
	}
	return 0
}

func (h *Held) hasCode(addr uint64, want string) bool {
	code := make([]byte, len(want))
	_, err := unix.PtracePeekText(h.tid, uintptr(addr), code)
	return err == nil && string(code) == want
}

func (h *Held) status() procfs.Fields {
	return procfs.Fields(procfs.Root.Text(procfs.Path(h.tid, "status")))
}

// descriptorPath returns the path of a descriptor in fd or fdinfo.
func (h *Held) descriptorPath(dir string, fd uint64) string {
	return procfs.Path(h.tid, dir+"/"+strconv.Itoa(int(int32(fd))))
}
