package goroutine

import (
	"errors"
	"fmt"
	"strings"
)

// These are values of a goroutine's status.
const (
	statusIdle      = 0
	statusRunnable  = 1
	statusRunning   = 2
	statusSyscall   = 3
	statusWaiting   = 4
	statusDead      = 6
	statusCopystack = 8
	statusPreempted = 9
	statusLeaked    = 10
	statusDeadExtra = 11
	// statusScan is a bit that the collector adds to any of the others.
	statusScan = 0x1000
)

// statusNames is runtime.gStatusStrings as far as every release has it.
var statusNames = []string{
	statusIdle:      "idle",
	statusRunnable:  "runnable",
	statusRunning:   "running",
	statusSyscall:   "syscall",
	statusWaiting:   "waiting",
	statusDead:      "dead",
	statusCopystack: "copystack",
	statusPreempted: "preempted",
}

// firstReasons is the start of runtime.waitReasonStrings. The rest is numbered
// anew in each release, and so is read from the target. It is one string,
// because an array would itself be found when the target is a gostack.
const firstReasons = ",GC assist marking,IO wait"

var (
	errUnknownStatuses = errors.New("its goroutine states are not numbered as in Go 1.18 to 1.27")
	errUnknownReasons  = errors.New("its goroutines have no wait reasons: the runtime's list of them was not recognised")
)

// learnStates checks the runtime's numbering of statuses, which decides whose
// stack can be read, and finds its wait reasons.
func (r *Runtime) learnStates() error {
	start := r.Table.Data.Start + r.Bias
	data := r.bytes(start, min(r.Table.Data.End-r.Table.Data.Start, maxScan))
	if len(r.findStrings(data, statusNames)) == 0 {
		return errUnknownStatuses
	}
	// A debugger may hold a copy of the list, with the numbers of another release.
	if offsets := r.findStrings(data, strings.Split(firstReasons, ",")); len(offsets) == 1 {
		r.reasonsAt = start + offsets[0]
	}
	return nil
}

// findStrings returns the offsets in data of the arrays that start with some strings.
func (p *Program) findStrings(data []byte, want []string) (offsets []uint64) {
	word := p.word()
	matches := func(array []byte) bool {
		// Lengths come first, because comparing them needs no read.
		for i, text := range want {
			if p.at(array, uint64(2*i+1)*word) != uint64(len(text)) {
				return false
			}
		}
		for i, text := range want {
			if p.text(array[uint64(2*i)*word:]) != text {
				return false
			}
		}
		return true
	}
	size := 2 * word * uint64(len(want))
	secondLength := uint64(len(want[1]))
	for at := uint64(0); at+size <= uint64(len(data)); at += word {
		// Nearly every place fails the first test, which keeps the search quick.
		if data[at+3*word] == byte(secondLength) && matches(data[at:]) {
			offsets = append(offsets, at)
		}
	}
	return offsets
}

// StatusName returns the runtime's word for a status.
func StatusName(status uint32) string {
	number := status &^ statusScan
	switch {
	case number == statusLeaked:
		return "leaked"
	case number < uint32(len(statusNames)) && statusNames[number] != "":
		return statusNames[number]
	}
	return fmt.Sprintf("status %d", status)
}

// State returns what the runtime's own traceback prints in brackets.
func (r *Runtime) State(g *G) string {
	waits := g.status == statusWaiting || g.status == statusLeaked
	if !waits || g.reason == 0 {
		return StatusName(g.status)
	}
	if r.reasonsAt == 0 {
		r.warn(errUnknownReasons)
		return StatusName(g.status)
	}
	reason, known := r.reasons[g.reason]
	if !known {
		stringSize := 2 * r.word()
		reason = r.text(r.bytes(r.reasonsAt+stringSize*uint64(g.reason), stringSize))
		r.reasons[g.reason] = reason
	}
	if g.status == statusLeaked {
		return reason + " (leaked)"
	}
	return reason
}
