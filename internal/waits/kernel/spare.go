package kernel

import (
	"math"

	"gostack/internal/procfs"
)

// SpareMemory returns how much more memory we could take before the machine or
// one of our own cgroups runs out, which could cost another process its life.
func SpareMemory() uint64 {
	spare := uint64(math.MaxUint64)
	if available := procfs.Fields(procfs.Root.Text("/proc/meminfo")).Number("MemAvailable"); available > 0 {
		spare = available << 10
	}
	for _, c := range cgroups(procfs.Root.Text("/proc/self/cgroup"), "memory", ownMounts()) {
		if limit := c.memoryLimit(); limit > 0 {
			spare = min(spare, limit-min(limit, c.memoryUsed()))
		}
	}
	return spare
}
