package live

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/arch"
	"gostack/internal/procfs"
	"gostack/internal/source"
	"gostack/ptrace"
	"gostack/stack"
)

const (
	// stopPatience is how long a thread gets to stop. It is not held meanwhile.
	stopPatience = 50 * time.Millisecond
	// starvedPatience replaces that for a thread that only lacks a processor.
	starvedPatience = 500 * time.Millisecond
	// maxLooks bounds the tries at a thread that keeps moving under a read.
	maxLooks = 64
)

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

// A way is how to go on with a thread after a look at it.
type way uint8

const (
	skip way = iota
	giveUp
	stop
	readInPlace
)

// look reads the thread's state, before anything that could change it.
func (j *job) look() way {
	p := j.process
	j.looks++
	j.Capture, j.Note, j.Channel, j.Regs, j.Runs = stack.CaptureNone, "", "", arch.Regs{}, 0
	stat, err := p.Tasks.Stat(strconv.Itoa(j.TID) + "/stat")
	if err != nil {
		return j.failed(err)
	}
	if j.plan.Select != nil && !j.plan.Select(j.TID, stat.Name) {
		return skip
	}
	j.Name, j.State = stat.Name, stat.StateName()
	if j.plan.Kernel {
		j.Kernel, j.KernelErr = p.Tasks.KernelStack(j.TID)
	}
	switch {
	case stat.Dead():
		j.Gone = j.TID != p.PID
		return giveUp
	case stat.Worker():
		j.Note = "a kernel worker, with no user stack"
		return giveUp
	}
	if j.blocked, err = p.Tasks.Syscall(j.TID); procfs.Gone(err) {
		return j.failed(err)
	}
	j.describeCall(stat)
	if stat.Exiting() {
		j.State = "exiting"
		return giveUp
	}
	return j.choose(stat, err)
}

func (j *job) failed(err error) way {
	if j.Gone = procfs.Gone(err); !j.Gone {
		j.Note = err.Error()
	}
	return giveUp
}

func (j *job) describeCall(stat procfs.Stat) {
	j.Call = j.process.call(j.blocked)
	switch {
	case !j.blocked.Blocked:
		if stat.State == 'S' || stat.State == 'D' {
			j.State = "running"
		}
	case stat.State == 'R':
		j.State = "sleeping"
	case j.Call.Name == "restart_syscall":
		j.Call.Name = j.Call.Resumed(j.process.Tasks.Channel(j.TID))
	case stat.State == 'D' || stat.State == 'S' && j.Call.Name == "":
		j.Channel = j.process.Tasks.Channel(j.TID)
	}
}

func (j *job) choose(stat procfs.Stat, syscallErr error) way {
	switch {
	case j.plan.Stop == source.StopNone:
		j.Note = "--stop none"
	case j.unstoppable != "":
		j.Note = j.unstoppable
	case syscallErr != nil && stat.State != 'R' && stat.State != 'T':
		j.Note = "a stop might disturb it, and /proc does not show its system call"
	case stat.State == 'T' || !j.blocked.Blocked:
		return stop
	case stat.State == 'D':
		j.Note = "it cannot be stopped"
	case stat.State == 't':
		j.Note = j.tracerNote()
	case j.plan.Gentle && j.Attempt == 0 && j.looks < 3:
	case j.Call.Name == "" || j.process.survivesStop(j.TID, j.Call):
		return stop
	default:
		j.Note = "a stop could disturb the call"
	}
	return readInPlace
}

func (j *job) tracerNote() string {
	status := procfs.Fields(j.process.Tasks.Text(strconv.Itoa(j.TID) + "/status"))
	if tracer := int(status.Number("TracerPid")); tracer != 0 {
		return fmt.Sprintf("traced by %d %q", tracer, procfs.Root.Text(procfs.Path(tracer, "comm")))
	}
	return ""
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

// readInPlace copies a blocked thread's stack, and returns false if the
// thread ran meanwhile.
func (j *job) readInPlace() bool {
	p := j.process
	before, err := p.Tasks.Schedstat(j.TID)
	// The look came before the count, so it must still hold after it.
	if now, _ := p.Tasks.Syscall(j.TID); err != nil || !now.Blocked || now != j.blocked {
		return false
	}
	j.Regs.Set(p.arch.SP, p.arch.Wrap(j.blocked.SP))
	j.Regs.Set(p.arch.PC, p.withThumbBit(p.arch.Wrap(j.blocked.PC)))
	if j.Call.Name != "" {
		for i, reg := range p.arch.SyscallArgs {
			j.Regs.Set(reg, j.Call.Args[i])
		}
	}
	j.copyStack()
	if after, err := p.Tasks.Schedstat(j.TID); err != nil || after.Runs != before.Runs {
		return false
	}
	j.Capture, j.Runs = stack.InPlace, before.Runs
	return true
}

// withThumbBit tells Thumb from ARM code by the system call before pc.
func (p *Process) withThumbBit(pc uint64) uint64 {
	var code [4]byte
	if p.arch.Thumb && (pc%4 != 0 || p.ReadAt(code[:], pc-4) == 4 && code[3] == 0xdf) {
		return pc | 1
	}
	return pc
}

// interrupt tells the thread to stop. If it returns nil, look again.
func (j *job) interrupt(t *ptrace.Tracer) *ptrace.Held {
	held, err := t.Interrupt(j.process.PID, j.TID)
	if err != nil && !errors.Is(err, ptrace.ErrExited) {
		// Another gostack holds a thread only briefly, and an exit passes too.
		if note := j.tracerNote(); j.looks > 3 && note != "" {
			j.unstoppable = note
		} else if j.looks > 8 {
			j.unstoppable = "the system refuses to stop it (" + err.Error() + ")"
		}
	}
	return held
}

// readHeld waits for the stop and copies the stack. If it returns false, look again.
func (j *job) readHeld(held *ptrace.Held) bool {
	a := j.process.arch
	regs, err := held.Registers(a, stopPatience)
	if errors.Is(err, ptrace.ErrNoStop) {
		if stat, _ := j.process.Tasks.Stat(strconv.Itoa(j.TID) + "/stat"); stat.State == 'R' {
			regs, err = held.Registers(a, starvedPatience)
		}
	}
	if errors.Is(err, ptrace.ErrNoStop) {
		j.unstoppable = "it did not stop when asked"
	}
	if err != nil {
		return false
	}
	j.Regs, j.Capture = regs, stack.Stopped
	j.copyStack()
	// ARM stops with pc wound back over the call.
	if j.blocked.Blocked && (a.Wrap(j.blocked.SP) != regs.Value(a.SP) || a.Wrap(j.blocked.PC)-a.CodeAddress(regs.Value(a.PC)) > 4) {
		j.Call, j.State, j.Channel, j.Kernel = arch.Syscall{}, "running", "", nil // it woke after the look
	}
	return true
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
