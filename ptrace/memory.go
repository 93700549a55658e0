package ptrace

import (
	"encoding/binary"
	"errors"
	"math"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
)

// Memory reads the memory of one process image. It is safe for concurrent use.
type Memory struct {
	// Both files stay bound to the image that they were opened on.
	mem, pagemap int
	// noVector is set once process_vm_readv has proved missing or forbidden.
	noVector atomic.Bool
}

// OpenMemory opens the memory of the process or thread with that /proc directory.
func OpenMemory(dir procfs.Dir) (*Memory, error) {
	mem, err := dir.Open("mem")
	if err != nil {
		return nil, err
	}
	m := &Memory{mem: mem}
	m.pagemap, err = dir.Open("pagemap")
	m.noVector.Store(err != nil)
	return m, nil
}

// Close releases the files.
func (m *Memory) Close() {
	_ = unix.Close(m.mem)
	if m.pagemap >= 0 {
		_ = unix.Close(m.pagemap)
	}
}

// ReadAt reads through /proc, which never waits for a userfaultfd handler and
// reads nothing once the process has called execve. It returns the bytes read.
func (m *Memory) ReadAt(p []byte, addr uint64) int {
	if addr > math.MaxInt64 {
		return 0
	}
	n, _ := procfs.ReadAt(m.mem, p, int64(addr))
	return n
}

// Alive reports whether the image still exists.
func (m *Memory) Alive() bool {
	// An unmapped address is an error in a live image, and the end of a dead one.
	var b [1]byte
	n, err := procfs.ReadAt(m.mem, b[:], 0)
	return n > 0 || err != nil
}

// ReadStack reads with process_vm_readv, which copies once and so holds a
// thread for less time. That call waits for ever on a page that a userfaultfd
// handler has yet to fill, so it gets only pages that are resident.
func (m *Memory) ReadStack(tid int, p []byte, addr uint64) int {
	n := 0
	if !m.noVector.Load() && addr <= math.MaxUint {
		n = m.readVector(tid, p[:m.resident(addr, len(p))], addr)
	}
	if n < len(p) {
		n += m.ReadAt(p[n:], addr+uint64(n))
	}
	return n
}

func (m *Memory) readVector(tid int, p []byte, addr uint64) int {
	if len(p) == 0 {
		return 0
	}
	local, remote := unix.Iovec{Base: &p[0]}, unix.RemoteIovec{Base: uintptr(addr), Len: len(p)}
	local.SetLen(len(p))
	n, _, errno := unix.Syscall6(unix.SYS_PROCESS_VM_READV, uintptr(tid),
		uintptr(unsafe.Pointer(&local)), 1, uintptr(unsafe.Pointer(&remote)), 1, 0)
	if errno == 0 {
		return int(n)
	}
	if errors.Is(errno, unix.ENOSYS) || errors.Is(errno, unix.EPERM) {
		m.noVector.Store(true)
	}
	return 0
}

// resident returns how many of the n bytes at addr come before the first page
// that is not in memory.
func (m *Memory) resident(addr uint64, n int) int {
	const entrySize, present = 8, 1 << 63
	page := uint64(os.Getpagesize())
	pages := (addr%page + uint64(n) + page - 1) / page
	var small [16 * entrySize]byte
	entries := small[:]
	if pages > 16 {
		entries = make([]byte, pages*entrySize)
	}
	got, _ := procfs.ReadAt(m.pagemap, entries[:pages*entrySize], int64(addr/page*entrySize))
	end := addr - addr%page
	for i := 0; i+entrySize <= got && binary.LittleEndian.Uint64(entries[i:])&present != 0; i += entrySize {
		end += page
	}
	return int(min(max(end, addr)-addr, uint64(n)))
}
