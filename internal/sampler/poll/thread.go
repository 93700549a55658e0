package poll

import (
	"math/rand/v2"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
	"gostack/internal/runtimes"
	"gostack/internal/source/gauges"
	"gostack/internal/target"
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
	// ran is its CPU time between the last two polls.
	ran time.Duration
	// age is for how long it has been polled.
	age time.Duration
	// bias says whether it needs visits.
	bias bias
	// cpu is where it ran at the last look.
	cpu int

	// sampled is set once it has been in a sample.
	sampled bool
	// standing is set while its latest sample is of where it sleeps, and task is the one that it ran then.
	standing bool
	task     runtimes.TaskID
	// captured is its capture in this tick.
	captured *target.Thread

	counter *gauges.Counter
	// gauged is what times was when its gauges were last read.
	gauged procfs.Schedstat
}

// busyLoad is the share of a CPU from which a thread is avoided, or visited.
const busyLoad = 0.05

func (p *process) newThread(tid int) *thread {
	t := &thread{tid: tid, schedstat: -1}
	if p.poller.descriptors > 0 {
		if fd, err := p.proc.Tasks.Open(strconv.Itoa(tid) + "/schedstat"); err == nil {
			t.schedstat = fd
			p.poller.descriptors--
		}
	}
	p.poller.startCounter(t)
	return t
}

func (p *process) closeThread(t *thread) {
	if t.schedstat >= 0 {
		_ = unix.Close(t.schedstat)
		p.poller.descriptors++
	}
	if t.counter != nil {
		t.counter.Close()
		p.poller.descriptors += counterDescriptors
	}
}

// poll reads the thread's times, some time after the last poll. It fails once
// the thread has exited.
func (t *thread) poll(tasks procfs.Dir, since time.Duration) error {
	times, err := t.readTimes(tasks)
	if err != nil {
		return err
	}
	if t.times.Runs != 0 && since > 0 && times.RunNS >= t.times.RunNS && times.WaitNS >= t.times.WaitNS {
		// The shares are moving averages over about this long.
		const span = 100 * time.Millisecond
		past := float64(min(t.age, span))
		t.age += since
		t.ran = time.Duration(times.RunNS - t.times.RunNS)
		t.load = (t.load*past + float64(times.RunNS-t.times.RunNS)) / (past + float64(since))
		t.queued = (t.queued*past + float64(times.WaitNS-t.times.WaitNS)) / (past + float64(since))
	}
	t.times = times
	return nil
}

// readTimes uses the open file, unless there is none or the kernel keeps no counts in it.
func (t *thread) readTimes(tasks procfs.Dir) (procfs.Schedstat, error) {
	if t.schedstat >= 0 {
		var buffer [96]byte
		n, err := procfs.ReadAt(t.schedstat, buffer[:], 0)
		times := procfs.ParseSchedstat(buffer[:n])
		if err != nil || times.Runs != 0 {
			return times, err
		}
	}
	return tasks.Schedstat(t.tid)
}

// forgetSample is for a thread that has run since its latest sample.
func (t *thread) forgetSample() {
	t.asleepAt = 0
	t.standing = false
	t.task = runtimes.TaskID{}
}

func (t *thread) hasNotRun() bool { return t.asleepAt != 0 && t.asleepAt == t.times.Runs }

// onlyQueued draws whether a thread that is ready to run is waiting for a CPU.
// /proc does not say, but it does say how much of such time is spent waiting.
func (t *thread) onlyQueued() bool {
	const ourDoing = 0.05 // Our own visits queue a thread a little.
	return t.queued > ourDoing*t.load && rand.Float64()*(t.load+t.queued) > t.load
}

func (t *thread) busy() bool { return t.load >= busyLoad }
