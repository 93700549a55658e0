package core

import (
	"gostack/internal/arch"
	"gostack/internal/format/decode"
)

// InnerID implements source.Threads.
func (c *Core) InnerID(tid int) int {
	if inner, differs := c.innerIDs[tid]; differs {
		return inner
	}
	return tid
}

// findInnerIDs is for a core that gcore took from outside a container. Its
// notes have gdb's ids of the threads, where the kernel's have those that the
// process knows and records in its mutexes. On x86-64, glibc has each thread's
// own id at a fixed distance from a register. It returns nil unless that holds
// for every thread.
func (c *Core) findInnerIDs() map[int]int {
	if !c.byDebugger || c.arch != arch.AMD64 {
		return nil
	}
	const selfAt, tidAt, highestID = 0x10, 0x2d0, 1 << 22
	ids, taken := map[int]int{}, map[uint64]bool{}
	for i := range c.threads {
		base := c.status(&c.threads[i], fsBase)
		descriptor := c.memory(base, tidAt+4)
		id := decode.Uint(descriptor, tidAt, 4)
		if decode.Uint(descriptor, selfAt, 8) != base || id == 0 || id > highestID || taken[id] {
			return nil
		}
		ids[c.threads[i].tid] = int(id)
		taken[id] = true
	}
	return ids
}
