package core

import (
	"debug/elf"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
)

// These notes follow a thread's registers. The first has descriptors of
// segments, of which the C library uses the first, and the second a register.
const (
	note386TLS elf.NType = 0x200
	noteARMTLS elf.NType = 0x401
)

// fsBase is the place of x86-64's thread pointer among a thread's registers.
const fsBase = 21

// readLinuxNote reads the thread pointer of the latest thread, if the note has it.
func (c *Core) readLinuxNote(kind elf.NType, at, size uint64) {
	if len(c.threads) == 0 {
		return
	}
	latest := &c.threads[len(c.threads)-1]
	switch {
	case kind == note386TLS && c.arch == arch.I386:
		latest.pointer = decode.Uint(read(c.file, at, min(size, 8)), 4, 4)
	case kind == noteARMTLS && c.arch == arch.ARM64:
		latest.pointer = decode.Uint(read(c.file, at, min(size, 8)), 0, 8)
	}
}

// ThreadPointer implements source.Locals.
func (c *Core) ThreadPointer(tid int) uint64 {
	i, known := c.byTID[tid]
	if !known {
		return 0
	}
	t := &c.threads[i]
	if c.arch == arch.AMD64 {
		return c.status(t, fsBase)
	}
	return t.pointer
}
