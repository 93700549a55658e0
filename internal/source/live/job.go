package live

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/arch"
	"gostack/internal/procfs"
	"gostack/internal/source"
	"gostack/stack"
)

// maxLooks bounds the tries at a thread that keeps moving under a read.
const maxLooks = 64

// A job is the capture of one thread. It outlives a tracer that it spends.
type job struct {
	source.Thread
	process *Process
	plan    *source.Plan

	// stat, blocked and obstacle are what the last look found. callHidden is
	// set if /proc did not give it blocked.
	stat       procfs.Stat
	blocked    procfs.Syscall
	callHidden bool
	obstacle   obstacle
	// lasting is an obstacle that an attempt to stop the thread has met.
	lasting obstacle
	// transfer is the short one, if any, at whose end the thread is held.
	transfer shortTransfer
	// sameImage is set if the capture has itself shown that no execve came before its end.
	sameImage bool
	looks     int
	longest   time.Duration
}

func (p *Process) newJob(plan *source.Plan, tid int, memory *source.Copy) job {
	return job{Thread: source.Thread{TID: tid, Stack: memory}, process: p, plan: plan}
}

// copyStack copies what a walk will need. The thread must not be running.
func (j *job) copyStack() {
	p := j.process
	j.Stack.Open(func(b []byte, addr uint64) int { return p.memory.ReadStack(j.TID, b, addr) }, j.plan.Mappings())
	j.Stack.Take(j.Regs.Value(p.arch.SP), p.arch.RedZone)
	if j.plan.Follow != nil {
		j.plan.Follow(&j.Thread)
	}
	j.Stack.Close()
}

// abandon records why no look led to a stack.
func (j *job) abandon() {
	j.Capture = stack.CaptureNone
	j.Regs = arch.Regs{}
	switch {
	case j.obstacle.reason == noReason || j.obstacle.reason == firstInPlace:
		j.Note = "it kept changing"
	case j.blocked.Blocked:
		j.Note += ", and it kept waking"
	case j.obstacle.reason == mayGainRights:
		j.Warnings = append(j.Warnings, newProcessWarning)
	case j.obstacle.reason == callUnknown:
		j.Warnings = append(j.Warnings, hiddenCallWarning)
	}
}

const hiddenCallWarning = "this system does not show /proc/PID/syscall, so some sleeping threads have no stack; " +
	"a process that is stopped (kill -STOP) shows them all, but its calls may fail with EINTR"

// patient reports whether another look is worth while, and spaces the looks.
func (j *job) patient() bool {
	const quickLooks = 3
	// A thread that we choose not to stop gives a stack only if it happens to block.
	unwilling := slices.Contains([]reason{stopNone, cutShortBefore, mayGainRights, callUnknown}, j.obstacle.reason)
	if unwilling && !j.blocked.Blocked && j.looks >= quickLooks {
		return false
	}
	if j.looks > quickLooks {
		pause(20 * time.Microsecond)
	}
	return j.looks < maxLooks
}

// visit hands the thread over, and returns true if it is wanted again.
func (j *job) visit() bool {
	// process_vm_readv and ptrace would have read a new image just as well.
	if j.Capture != stack.CaptureNone && !j.sameImage && j.process.Dead() {
		j.Capture = stack.CaptureNone
		j.Gone = true
	}
	j.Pause = j.longest
	if j.plan.Baseline && j.Capture == stack.Stopped && j.settle() {
		// The stop itself made the thread run, so count from when it sleeps again.
		count, _ := j.process.Tasks.Schedstat(j.TID)
		if j.settle() {
			j.Runs = count.Runs
		}
	}
	again := j.plan.Visit(&j.Thread)
	j.Warnings = nil
	// If this stop did harm there will be no other, and its stack is the best to be had.
	if !again || j.Capture == stack.Stopped && j.process.spared.has(j.TID, j.stat) {
		return false
	}
	j.Attempt++
	j.looks = 0
	return true
}

// settle lets a thread that we woke go back to sleep, so that the next look
// sees it as the first did. It reports whether it sleeps at the same place.
func (j *job) settle() bool {
	for tries := 0; j.blocked.Blocked && tries < 100; tries++ {
		if now, err := j.process.Tasks.Syscall(j.TID); err != nil || now.Blocked {
			return now.SP == j.blocked.SP && now.PC == j.blocked.PC
		}
		pause(20 * time.Microsecond)
	}
	return false
}

// pause sleeps for less than the millisecond that time.Sleep takes at least.
func pause(d time.Duration) {
	wait := unix.NsecToTimespec(int64(d))
	_ = unix.Nanosleep(&wait, nil)
}
