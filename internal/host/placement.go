package host

import (
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
)

// A Placement keeps all our threads off the CPUs of a target's busy threads,
// if there is another. The scheduler likes to put light loads together. We
// would then take our time from the target, and often get to look at it only
// once it has blocked.
type Placement struct {
	// allowed is where we could run at the start, and current where we can now.
	allowed, current unix.CPUSet
	// loads has the share of each CPU to avoid that the targets want.
	loads map[int]float64
	due   time.Time
}

// movePeriod is the least time between two moves.
const movePeriod = 20 * time.Millisecond

// NewPlacement starts from the CPUs that we may use now.
func NewPlacement() *Placement {
	var cpus unix.CPUSet
	_ = unix.SchedGetaffinity(0, &cpus) // With none, we never move.
	return &Placement{allowed: cpus, current: cpus, loads: map[int]float64{}}
}

// Allowed returns the CPUs that we could use at the start.
func (p *Placement) Allowed() unix.CPUSet { return p.allowed }

// Avoid asks the next Settle to keep off a CPU, of which a thread wants some share.
func (p *Placement) Avoid(cpu int, share float64) { p.loads[cpu] += share }

// Settle moves our threads off the CPUs that Avoid has named since the last call.
func (p *Placement) Settle() {
	if wanted := p.choose(); wanted != p.current && time.Now().After(p.due) {
		for _, tid := range ownThreads() {
			_ = unix.SchedSetaffinity(tid, &wanted) // The thread may have ended.
		}
		p.current = wanted
		p.due = time.Now().Add(movePeriod)
	}
	clear(p.loads)
}

// choose returns the CPUs that the targets leave alone, or else those that have
// room beside them, or else all.
func (p *Placement) choose() unix.CPUSet {
	const roomy = 0.7
	for _, most := range []float64{0, roomy} {
		cpus := p.allowed
		for cpu, load := range p.loads {
			if load > most {
				cpus.Clear(cpu)
			}
		}
		if cpus.Count() > 0 {
			return cpus
		}
	}
	return p.allowed
}

func ownThreads() []int {
	tids, _ := procfs.Root.Numbers("/proc/self/task") // Without /proc there is no target either.
	return tids
}

// WakePromptly asks the scheduler to run our threads as soon as they wake,
// which Linux 6.12 and later do for a short time slice. It gives us no larger
// share of a CPU. A tick that had to wait for a target to block would only
// ever see it blocked. Later threads and children inherit the setting, so call
// it after starting a job.
func WakePromptly() {
	const slice = 100 * time.Microsecond
	for _, tid := range ownThreads() {
		if attr, err := unix.SchedGetAttr(tid, 0); err == nil && attr.Policy == unix.SCHED_NORMAL {
			attr.Runtime = uint64(slice)
			_ = unix.SchedSetAttr(tid, attr, 0) // Older kernels ignore it.
		}
	}
}
