package sampler

import (
	"math/rand/v2"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
	"gostack/internal/snapshot"
	"gostack/internal/source/gauges"
)

// A thread is what is kept of one between ticks.
type thread struct {
	tid int
	// schedstat is its open file, or -1.
	schedstat int
	times     procfs.Schedstat
	// asleepAt is its count of runs when it was last known to be blocked, or 0.
	// A thread that stays on a CPU does not advance the count.
	asleepAt uint64
	// load is its recent share of a CPU, and queued of waiting for one.
	load, queued float64
	// age is for how long it has been polled.
	age time.Duration
	// visits is how many more it is to get, and faults its count at the last look.
	visits int
	faults uint64
	// cpu is where it ran at the last look.
	cpu int

	// track is the id of its record under its present name, or 0.
	track int
	name  string
	// standing is set while its latest sample is of where it sleeps.
	standing  bool
	goroutine uint64
	// captured is its capture in this tick.
	captured *snapshot.Thread

	counter *gauges.Counter
	// gauged is what times was when its gauges were last read.
	gauged procfs.Schedstat
}

// spareDescriptors leaves half of the limit to the target's files and the output.
func spareDescriptors() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return 0
	}
	return int(min(limit.Cur, 1<<20))/2 - 32
}

func (p *process) newThread(tid int) *thread {
	t := &thread{tid: tid, schedstat: -1}
	if p.sampler.descriptors > 0 {
		if fd, err := p.Tasks.Open(strconv.Itoa(tid) + "/schedstat"); err == nil {
			t.schedstat = fd
			p.sampler.descriptors--
		}
	}
	p.sampler.startCounter(t)
	return t
}

func (p *process) closeThread(t *thread) {
	if t.schedstat >= 0 {
		_ = unix.Close(t.schedstat)
		p.sampler.descriptors++
	}
	if t.counter != nil {
		t.counter.Close()
		p.sampler.descriptors += counterDescriptors
	}
}

// poll reads the thread's times, some time after the last poll. It fails once
// the thread has exited.
func (t *thread) poll(tasks procfs.Dir, since time.Duration) (err error) {
	var times procfs.Schedstat
	if t.schedstat >= 0 {
		var buffer [96]byte
		n, err := procfs.ReadAt(t.schedstat, buffer[:], 0)
		if err != nil {
			return err
		}
		times = procfs.ParseSchedstat(buffer[:n])
	}
	if times.Runs == 0 {
		if times, err = tasks.Schedstat(t.tid); err != nil {
			return err
		}
	}
	if t.times.Runs != 0 && since > 0 && times.RunNS >= t.times.RunNS && times.WaitNS >= t.times.WaitNS {
		memory := min(t.age, 100*time.Millisecond)
		t.age += since
		t.load = (t.load*float64(memory) + float64(times.RunNS-t.times.RunNS)) / float64(memory+since)
		t.queued = (t.queued*float64(memory) + float64(times.WaitNS-t.times.WaitNS)) / float64(memory+since)
	}
	t.times = times
	return nil
}

func (t *thread) hasNotRun() bool { return t.asleepAt != 0 && t.asleepAt == t.times.Runs }

// onlyQueued draws whether a thread that is ready to run is waiting for a CPU.
// /proc does not say, but it does say how much of such time is spent waiting.
func (t *thread) onlyQueued() bool {
	const ourDoing = 0.05 // our own visits queue a thread a little
	return t.queued > ourDoing*t.load && rand.Float64()*(t.load+t.queued) > t.load
}

// avoidable reports whether we should keep off the thread's CPU. For one that
// never blocks and is visited anyway, that would only chase it about.
func (t *thread) avoidable() bool {
	const neverBlocks = 0.9
	return t.load >= busyLoad && (t.visits == 0 || t.load+t.queued < neverBlocks)
}
