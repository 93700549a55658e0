package ptrace

import (
	"errors"
	"math"
	"os"
	"slices"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"gostack/internal/format/decode"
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
		resident := m.resident(addr, len(p))
		n = m.readVector(tid, p[:resident], []unix.RemoteIovec{{Base: uintptr(addr), Len: resident}})
	}
	if n < len(p) {
		n += m.ReadAt(p[n:], addr+uint64(n))
	}
	return n
}

// ReadRanges is ReadStack for ranges that fill p one after another, and ends at
// the first byte that it cannot read. They must be in order of address, at most
// 1,024, and close together: it asks after all the pages between them.
func (m *Memory) ReadRanges(tid int, p []byte, ranges []unix.RemoteIovec) int {
	n := 0
	if !m.noVector.Load() && m.allResident(ranges) {
		n = m.readVector(tid, p, ranges)
	}
	if n == len(p) {
		return n
	}
	n = 0
	for _, r := range ranges {
		got := m.ReadStack(tid, p[n:n+r.Len], uint64(r.Base))
		n += got
		if got < r.Len {
			break
		}
	}
	return n
}

func (m *Memory) readVector(tid int, p []byte, remote []unix.RemoteIovec) int {
	if len(p) == 0 {
		return 0
	}
	local := unix.Iovec{Base: &p[0]}
	local.SetLen(len(p))
	n, _, errno := unix.Syscall6(unix.SYS_PROCESS_VM_READV, uintptr(tid),
		uintptr(unsafe.Pointer(&local)), 1, uintptr(unsafe.Pointer(&remote[0])), uintptr(len(remote)), 0)
	if errno == 0 {
		return int(n)
	}
	if errors.Is(errno, unix.ENOSYS) || errors.Is(errno, unix.EPERM) {
		m.noVector.Store(true)
	}
	return 0
}

// A pageMap has the entries of /proc/PID/pagemap for some pages in a row.
type pageMap struct {
	first   uint64
	entries []byte
}

const pageEntrySize = 8

// mapPages reads the entries for n bytes at addr, into buffer if they fit.
func (m *Memory) mapPages(addr uint64, n int, buffer []byte) pageMap {
	page := uint64(os.Getpagesize())
	size := (addr%page + uint64(n) + page - 1) / page * pageEntrySize
	if size > uint64(len(buffer)) {
		buffer = make([]byte, size)
	}
	got, _ := procfs.ReadAt(m.pagemap, buffer[:size], int64(addr/page*pageEntrySize))
	return pageMap{first: addr / page, entries: buffer[:got]}
}

// resident returns how many of the n bytes at addr come before the first page
// that is not in memory.
func (pm pageMap) resident(addr uint64, n int) int {
	const present = 1 << 63
	page := uint64(os.Getpagesize())
	end := addr - addr%page
	for end < addr+uint64(n) && decode.Uint(pm.entries, (end/page-pm.first)*pageEntrySize, pageEntrySize)&present != 0 {
		end += page
	}
	return int(min(max(end, addr)-addr, uint64(n)))
}

func (m *Memory) resident(addr uint64, n int) int {
	var small [16 * pageEntrySize]byte
	return m.mapPages(addr, n, small[:]).resident(addr, n)
}

func (m *Memory) allResident(ranges []unix.RemoteIovec) bool {
	if len(ranges) == 0 {
		return false
	}
	first, last := ranges[0], ranges[len(ranges)-1]
	pages := m.mapPages(uint64(first.Base), int(last.Base-first.Base)+last.Len, nil)
	return !slices.ContainsFunc(ranges, func(r unix.RemoteIovec) bool { return pages.resident(uint64(r.Base), r.Len) < r.Len })
}
