package live

import (
	"fmt"
	"strconv"

	"gostack/internal/arch"
	"gostack/internal/procfs"
	"gostack/internal/source"
	"gostack/stack"
)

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
	j.Name, j.State = stat.Name, source.State(stat.StateName())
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
