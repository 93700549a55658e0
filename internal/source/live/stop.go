package live

import (
	"errors"
	"time"

	"gostack/internal/arch"
	"gostack/internal/source"
	"gostack/ptrace"
	"gostack/stack"
)

const (
	// stopPatience is how long a thread gets to stop. It is not held meanwhile.
	stopPatience = 50 * time.Millisecond
	// starvedPatience replaces that for a thread that only lacks a processor.
	starvedPatience = 500 * time.Millisecond
	// filteredPatience replaces both under seccomp. A request to stop cannot be
	// taken back, and a thread that we leave with one may go on to a call that
	// its filter kills it for.
	filteredPatience = 5 * time.Second
)

// interrupt tells the thread to stop. If it returns nil, look again.
func (j *job) interrupt(t *ptrace.Tracer) *ptrace.Held {
	held, err := t.Interrupt(j.process.PID, j.TID)
	if err == nil || errors.Is(err, ptrace.ErrExited) {
		return held
	}
	// Another gostack holds a thread only briefly, and an exit passes too.
	if tracer, found := j.tracer(); found && j.looks > 3 {
		j.lasting = tracer
	} else if j.looks > 8 {
		j.lasting = obstacle{refused, err.Error()}
	}
	return nil
}

// readHeld waits for the stop and copies the stack. If it returns false, look again.
func (j *job) readHeld(held *ptrace.Held) bool {
	regs, err := j.awaitRegisters(held)
	if errors.Is(err, ptrace.ErrNoStop) {
		j.lasting = obstacle{reason: didNotStop}
	}
	if err != nil {
		return false
	}
	j.Regs = regs
	j.Capture = stack.Stopped
	j.copyStack()
	if call, found := held.Returning(); found {
		j.transfer = j.process.measureTransfer(call)
	}
	if j.wokeAfterLook() {
		j.Call = arch.Syscall{}
		j.State = source.Running
		j.Channel = ""
		j.Kernel = nil
	}
	return true
}

func (j *job) awaitRegisters(held *ptrace.Held) (arch.Regs, error) {
	p := j.process
	regs, err := held.Registers(p.arch, stopPatience)
	if !errors.Is(err, ptrace.ErrNoStop) {
		return regs, err
	}
	if stat, _ := p.threadStat(j.TID); stat.State != 'R' {
		// It may have stopped this very moment.
		return held.Registers(p.arch, stopPatience)
	}
	if p.threadStatus(j.TID).Filtered() {
		return held.Registers(p.arch, filteredPatience)
	}
	return held.Registers(p.arch, starvedPatience)
}

// wokeAfterLook reports whether the thread stopped elsewhere than it was seen to sleep.
func (j *job) wokeAfterLook() bool {
	// ARM stops with pc wound back over the call.
	const callSize = 4
	a := j.process.arch
	sameFrame := a.Wrap(j.blocked.SP) == j.Regs.Value(a.SP)
	sameCall := a.Wrap(j.blocked.PC)-a.CodeAddress(j.Regs.Value(a.PC)) <= callSize
	return j.blocked.Blocked && (!sameFrame || !sameCall)
}

// release lets the thread go.
func (j *job) release(held *ptrace.Held) { j.longest = max(j.longest, held.Release()) }

// reviewStop looks for harm that a stop has done. It may touch the target's
// files, so no thread may be held.
func (j *job) reviewStop(held *ptrace.Held) {
	if held.WaitCutShort() {
		j.spare("io_uring_enter")
	}
	if j.process.wasCutShort(j.TID, j.transfer) {
		j.spare(j.transfer.call)
	}
	j.transfer = shortTransfer{}
	j.reviewRights()
}
