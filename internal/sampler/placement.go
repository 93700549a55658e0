package sampler

import (
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
)

// A placement keeps us off the CPUs of busy threads, if there is another. The
// scheduler likes to put light loads together. We would then take our time
// from the target, and often get to look at it only once it has blocked.
type placement struct {
	// allowed is where we could run at the start, and current where we can now.
	allowed, current unix.CPUSet
	// wanted is allowed without this tick's busy CPUs.
	wanted unix.CPUSet
	due    time.Time
}

const (
	// busyLoad is the share of a CPU from which a thread is avoided, or visited.
	busyLoad = 0.05
	// movePeriod is the least time between two moves.
	movePeriod = 20 * time.Millisecond
)

func newPlacement() placement {
	var cpus unix.CPUSet
	_ = unix.SchedGetaffinity(0, &cpus) // with none, we never move
	return placement{allowed: cpus, current: cpus, wanted: cpus}
}

func (p *placement) avoid(cpu int) { p.wanted.Clear(cpu) }

// settle ends a tick.
func (p *placement) settle() {
	if p.wanted.Count() == 0 {
		p.wanted = p.allowed
	}
	if p.wanted != p.current && time.Now().After(p.due) {
		for _, tid := range ownThreads() {
			_ = unix.SchedSetaffinity(tid, &p.wanted) // it may have ended
		}
		p.current, p.due = p.wanted, time.Now().Add(movePeriod)
	}
	p.wanted = p.allowed
}

func ownThreads() []int {
	tids, _ := procfs.Root.Numbers("/proc/self/task")
	return tids
}

// wakePromptly asks the scheduler to run our threads as soon as they wake,
// which Linux 6.12 and later do for a short time slice. It gives us no larger
// share of a CPU. A tick that had to wait for a target to block would only
// ever see it blocked. Later threads inherit the setting.
func wakePromptly() {
	const slice = 100 * time.Microsecond
	for _, tid := range ownThreads() {
		if attr, err := unix.SchedGetAttr(tid, 0); err == nil && attr.Policy == unix.SCHED_NORMAL {
			attr.Runtime = uint64(slice)
			_ = unix.SchedSetAttr(tid, attr, 0) // older kernels ignore it
		}
	}
}
