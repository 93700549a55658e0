package live

import (
	"errors"
	"strconv"
	"time"

	"gostack/internal/arch"
	"gostack/ptrace"
	"gostack/stack"
)

const (
	// stopPatience is how long a thread gets to stop. It is not held meanwhile.
	stopPatience = 50 * time.Millisecond
	// starvedPatience replaces that for a thread that only lacks a processor.
	starvedPatience = 500 * time.Millisecond
)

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
