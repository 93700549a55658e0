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
	j.Capture = stack.CaptureNone
	j.Channel = ""
	j.Regs = arch.Regs{}
	j.Runs = 0
	j.sameImage = false
	j.setObstacle(obstacle{})
	stat, err := p.threadStat(j.TID)
	if err != nil {
		return j.failed(err)
	}
	if j.plan.Select != nil && !j.plan.Select(j.TID, stat.Name) {
		return skip
	}
	j.stat = stat
	j.Name = stat.Name
	j.State = source.State(stat.StateName())
	if j.plan.Kernel {
		j.Kernel, j.KernelErr = p.Tasks.KernelStack(j.TID)
	}
	switch {
	case stat.Dead():
		j.Gone = j.TID != p.PID
		return giveUp
	case stat.Worker():
		j.setObstacle(obstacle{reason: kernelWorker})
		return giveUp
	}
	j.blocked, err = p.Tasks.Syscall(j.TID)
	j.callHidden = err != nil
	if procfs.Gone(err) {
		// Some systems have no such file, so only its stat shows that the thread has gone.
		if _, err := p.threadStat(j.TID); err != nil {
			return j.failed(err)
		}
	}
	j.describeCall()
	if stat.Exiting() {
		j.State = "exiting"
		return giveUp
	}
	j.setObstacle(j.findObstacle())
	if j.obstacle.reason == noReason {
		return stop
	}
	return readInPlace
}

func (j *job) setObstacle(o obstacle) {
	j.obstacle = o
	j.Note = o.note()
	j.Stoppable = o.reason == firstInPlace
}

func (j *job) failed(err error) way {
	j.Gone = procfs.Gone(err)
	if !j.Gone {
		j.setObstacle(obstacle{unreadable, err.Error()})
	}
	return giveUp
}

// describeCall fills in the call, and corrects the state if the thread woke or
// fell asleep between the reads of its two files.
func (j *job) describeCall() {
	state := j.stat.State
	j.Call = j.process.call(j.blocked)
	switch {
	case j.callHidden:
		if state != 'R' {
			j.Channel = j.process.Tasks.Channel(j.TID)
		}
	case !j.blocked.Blocked:
		if state == 'S' || state == 'D' {
			j.State = source.Running
		}
	case state == 'R':
		j.State = source.Sleeping
	case j.Call.Name == "restart_syscall":
		j.Call.Name = j.Call.Resumed(j.process.Tasks.Channel(j.TID))
	case state == 'D' || state == 'S' && j.Call.Name == "":
		j.Channel = j.process.Tasks.Channel(j.TID)
	}
}

// findObstacle decides whether the thread may be stopped now.
func (j *job) findObstacle() obstacle {
	p := j.process
	state := j.stat.State
	running := !j.blocked.Blocked && (!j.callHidden || state == 'R')
	switch {
	case j.plan.Stop == source.StopNone, running && j.plan.OnlyBlocked:
		return obstacle{reason: stopNone}
	case j.lasting.reason != noReason:
		return j.lasting
	case state == 'T':
		return obstacle{}
	case p.spared.has(j.TID, j.stat):
		return obstacle{reason: cutShortBefore}
	case running && p.mayGainRights(j.TID):
		return obstacle{reason: mayGainRights}
	case running:
		return obstacle{}
	case state == 'D':
		return obstacle{reason: uninterruptible}
	case state == 't':
		// Without a tracer it has just been let go, and the next look will tell more.
		if tracer, found := j.tracer(); found {
			return tracer
		}
		return obstacle{reason: firstInPlace}
	case j.callHidden:
		return obstacle{reason: j.judgeChannel()}
	case j.onlyPauses() && p.mayGainRights(j.TID):
		return obstacle{reason: mayGainRights}
	case j.plan.Gentle && j.mayTryInPlace():
		return obstacle{reason: firstInPlace}
	}
	return obstacle{reason: j.judgeCall()}
}

// onlyPauses reports whether a blocked thread is outside any system call, as
// when it waits for a page. It may well be running again by the time of a stop.
func (j *job) onlyPauses() bool { return j.blocked.Number < 0 }

// mayTryInPlace reports whether a read in place has yet to fail or fall short.
func (j *job) mayTryInPlace() bool { return j.Attempt == 0 && j.looks < 3 }

// tracer returns the obstacle of a thread that another program traces.
func (j *job) tracer() (obstacle, bool) {
	pid := int(j.process.threadStatus(j.TID).Number("TracerPid"))
	if pid == 0 {
		return obstacle{}, false
	}
	return obstacle{traced, fmt.Sprintf("traced by %d %q", pid, procfs.Root.Text(procfs.Path(pid, "comm")))}, true
}

func (p *Process) threadStat(tid int) (procfs.Stat, error) {
	return p.Tasks.Stat(strconv.Itoa(tid) + "/stat")
}

func (p *Process) threadStatus(tid int) procfs.Fields {
	return procfs.Fields(p.Tasks.Text(strconv.Itoa(tid) + "/status"))
}
