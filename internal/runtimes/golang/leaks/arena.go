package leaks

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// An arena is the memory for the copy of a heap. It is not from our own heap,
// which the collector would then let grow by as much again.
type arena struct{ memory []byte }

// prepare makes room for a heap that may yet grow, and has the kernel fill in
// as many pages as it has now.
func (a *arena) prepare(size uint64) error {
	const growth = 32 << 20
	if _, err := a.take(size + size/4 + growth); err != nil {
		return err
	}
	for at := uint64(0); at < size; at += uint64(unix.Getpagesize()) {
		a.memory[at] = 0
	}
	return nil
}

// take returns the start of the arena, whose contents are of no more use.
func (a *arena) take(size uint64) ([]byte, error) {
	if size > uint64(len(a.memory)) {
		a.release()
		memory, err := unix.Mmap(-1, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
		if err != nil {
			return nil, fmt.Errorf("gostack cannot get %d MiB for a copy of its heap: %w", size>>20, err)
		}
		// Large pages only make the copy and the marking quicker.
		_ = unix.Madvise(memory, unix.MADV_HUGEPAGE)
		a.memory = memory
	}
	return a.memory[:size], nil
}

func (a *arena) release() {
	if a.memory != nil {
		_ = unix.Munmap(a.memory)
		a.memory = nil
	}
}
