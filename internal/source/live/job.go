package live

import (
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
	blocked procfs.Syscall
	// unstoppable says why the thread cannot be stopped, once that is known.
	unstoppable string
	looks       int
	longest     time.Duration
}

func (p *Process) newJob(plan *source.Plan, tid int, memory *source.Copy) *job {
	return &job{Thread: source.Thread{TID: tid, Stack: memory}, process: p, plan: plan}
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
	j.Capture, j.Regs = stack.CaptureNone, arch.Regs{}
	if j.Note == "" {
		j.Note = "it kept changing"
	} else if j.blocked.Blocked {
		j.Note += ", and it kept waking"
	}
}

// patient reports whether another look is worth while, and spaces the looks.
func (j *job) patient() bool {
	if j.plan.Stop == source.StopNone && !j.blocked.Blocked && j.looks >= 3 {
		return false
	}
	if j.looks > 3 {
		pause(20 * time.Microsecond)
	}
	return j.looks < maxLooks
}

// visit hands the thread over, and returns true if it is wanted again.
func (j *job) visit() bool {
	// process_vm_readv and ptrace would have read a new image just as well.
	if j.Capture != stack.CaptureNone && !j.process.memory.Alive() {
		j.Capture, j.Gone = stack.CaptureNone, true
	}
	if j.Pause = j.longest; j.plan.Baseline && j.Capture == stack.Stopped && j.settle() {
		// The stop itself made the thread run, so count from when it sleeps again.
		count, _ := j.process.Tasks.Schedstat(j.TID)
		if j.settle() {
			j.Runs = count.Runs
		}
	}
	if !j.plan.Visit(&j.Thread) {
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
