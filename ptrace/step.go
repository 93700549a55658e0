package ptrace

import (
	"time"

	"golang.org/x/sys/unix"
)

// stepPatience is how long a thread gets to go from one stop to the next when
// it has nothing to wait for but a processor.
const stepPatience = 5 * time.Second

// step lets a stopped thread run to the start or end of a call, or to a signal.
func (h *Held) step(patience time.Duration) (event, error) {
	if err := request(unix.PTRACE_SYSCALL, h.tid, 0, uintptr(h.signal)); err != nil {
		return event{}, ErrExited
	}
	h.stopped = false
	h.signal = 0
	return h.awaitStop(time.Now().Add(patience))
}

// runToCallEntry runs a thread whose next instruction is a call into that call.
// It returns false if a handler, job control or the thread's end comes first.
func (h *Held) runToCallEntry() bool {
	// Without this option, our death at a call's stop would send the thread SIGTRAP.
	if request(unix.PTRACE_SETOPTIONS, h.tid, 0, unix.PTRACE_O_TRACESYSGOOD) != nil {
		return false
	}
	for h.signal == 0 || !h.status().Signals("SigCgt").Has(h.signal) {
		e, err := h.step(stepPatience)
		if err != nil || e.groupStop() {
			return false
		}
		if e.callStop() {
			return true
		}
	}
	return false
}
