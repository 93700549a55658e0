package live

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/source"
	"gostack/internal/source/perfring"
	"gostack/stack"
)

// samplePatience is how long a thread that is ready to run gets to reach a CPU.
const samplePatience = 500 * time.Millisecond

// maySample reports whether to try for a perf sample of a thread that --stop none
// has left without a stack. A profile has its own perf events, where it can have any.
func (j *job) maySample() bool {
	// A sample does not tell ARM code from Thumb.
	return j.plan.Stop == source.StopNone && !j.plan.Gentle && j.State == source.Running && !j.process.arch.Thumb
}

// sample captures a running thread by one perf sample, and reports whether it
// did. The runtimes get no look at it, since it is somewhere else by then.
func (j *job) sample() bool {
	p := j.process
	deadline := time.Now().Add(samplePatience)
	taken, err := perfring.SampleOnce(j.TID, func() bool {
		stat, err := p.threadStat(j.TID)
		return err == nil && stat.State == 'R' && time.Now().Before(deadline)
	})
	if err != nil && !errors.Is(err, unix.ESRCH) {
		j.Warnings = append(j.Warnings, "under --stop none, only a perf sample shows a running thread, and "+perfring.Explain(err).Error())
		return false
	}
	if taken == nil || !taken.User.Present() {
		return false
	}
	j.Regs = taken.User.Decode(p.arch)
	j.Stack.Lend(j.Regs.Value(p.arch.SP), taken.Copy)
	j.Capture = stack.PerfSample
	return true
}
