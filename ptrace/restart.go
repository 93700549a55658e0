package ptrace

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
	"gostack/internal/procfs"
)

// repeatable lists the calls that a stop fails with EINTR, and that have then
// done nothing. Each maps to how the file in its first argument is named, if
// it has one.
var repeatable = map[string]string{
	"epoll_wait": epoll, "epoll_pwait": epoll, "epoll_pwait2": epoll,
	"io_uring_enter":  "anon_inode:[io_uring]",
	"rt_sigtimedwait": "", "semop": "", "semtimedop": "", "io_getevents": "",
	"ipc": "", "socketcall": "",
	"accept": socket, "accept4": socket, "connect": socket,
	"read": socket, "readv": socket, "recv": socket, "recvfrom": socket, "recvmsg": socket, "recvmmsg": socket,
	"write": socket, "writev": socket, "send": socket, "sendto": socket, "sendmsg": socket, "sendmmsg": socket,
}

const (
	epoll  = "anon_inode:[eventpoll]"
	socket = "socket:"
	// restartUnlessHandled is the kernel's ERESTARTNOHAND.
	restartUnlessHandled = 514
)

// undoInterruption repairs the one race that checking first cannot prevent: a
// running thread entered such a call just as it was told to stop. The call is
// made again, with its whole timeout, unless a signal handler runs first.
func (h *Held) undoInterruption(a *arch.Arch, status []byte, pc uint64) {
	word := func(i int) uint64 { return decode.Uint(status, uint64(i*a.Word), a.Word) }
	if a.Signed(word(a.ResultWord)) != -int64(unix.EINTR) {
		return
	}
	file, listed := repeatable[a.SyscallName(a.Signed(word(a.NumberWord)))]
	size := h.syscallBefore(a, pc)
	if !listed || size == 0 {
		return
	}
	set := func(i int, value uint64) {
		copy(status[i*a.Word:][:a.Word], binary.LittleEndian.AppendUint64(nil, value))
	}
	if a.LR == arch.NoReg {
		set(a.ResultWord, a.Wrap(^uint64(restartUnlessHandled)+1))
	} else {
		// ARM kernels decide on a restart before they stop, so rewind by hand.
		// They do not tell this EINTR from one that a handler has just returned
		// to, after which the saved argument is wrong: so it must check out.
		first := word(len(a.Status))
		if a == arch.ARM64 {
			first = h.firstArgumentARM64(word(a.NumberWord))
		}
		named := procfs.Root.Link(procfs.Path(h.tid, "fd/"+strconv.FormatUint(first, 10)))
		if h.signal != 0 || file == "" || !strings.HasPrefix(named, file) {
			return
		}
		pcWord := slices.Index(a.Status, a.PC)
		set(a.ResultWord, first)
		set(pcWord, word(pcWord)-size)
	}
	_, _ = h.registerSet(unix.PTRACE_SETREGSET, unix.NT_PRSTATUS, status)
}

// syscallBefore returns the size of the system call instruction before pc, or
// 0. A 64-bit program may use the 32-bit entry, whose numbers mean other calls.
func (h *Held) syscallBefore(a *arch.Arch, pc uint64) uint64 {
	for _, want := range a.SyscallCode {
		code := make([]byte, len(want))
		if _, err := unix.PtracePeekText(h.tid, uintptr(a.CodeAddress(pc))-uintptr(len(want)), code); err == nil && string(code) == want {
			return uint64(len(want))
		}
	}
	return 0
}

// firstArgumentARM64 recovers x0, which the result has overwritten. The kernel
// keeps a copy, and /proc shows it while the thread counts as inside a call.
func (h *Held) firstArgumentARM64(number uint64) uint64 {
	const systemCallSet, outside = 0x404, 0xffffffff
	mark := func(n uint32) {
		_, _ = h.registerSet(unix.PTRACE_SETREGSET, systemCallSet, binary.LittleEndian.AppendUint32(nil, n))
	}
	mark(uint32(number))
	defer mark(outside)
	call := procfs.ParseSyscall([]byte(procfs.Root.Text(procfs.Path(h.tid, "syscall"))))
	if !call.Blocked || call.Number < 0 {
		return outside
	}
	return call.Args[0]
}
