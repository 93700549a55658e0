package waits

import (
	"fmt"
	"time"

	"gostack/internal/format/decode"
)

// timer describes the calls that wait for time, for a signal or on System V objects.
func (p *Process) timer(t *Thread, w *wait) bool {
	args := t.Call.Args
	switch t.Call.Name {
	case "nanosleep", "clock_nanosleep":
		// The duration is left out where a stop overwrites it with what remains.
		w.Object, w.Timed = "a sleep", true
		if t.Call.Name == "nanosleep" && args[0] != args[1] {
			w.Object += p.duration(args[0])
		} else if t.Call.Name == "clock_nanosleep" && args[1] == 0 && args[2] != args[3] {
			w.Object += p.duration(args[2])
		}
	case "pause", "sigsuspend", "rt_sigsuspend":
		w.Object = "a signal"
	case "rt_sigtimedwait":
		w.Object, w.Timed = "a signal", args[2] != 0
	case "semop", "semtimedop":
		w.Object, w.Timed = fmt.Sprintf("System V semaphore %d", int32(args[0])), t.Call.Name == "semtimedop" && args[3] != 0
	case "msgrcv", "msgsnd":
		w.Object = fmt.Sprintf("System V message queue %d", int32(args[0]))
	case "vfork":
		w.Object = "its child's exec or exit"
	default:
		return false
	}
	return true
}

// duration words a timespec. That of a 32-bit program has two sizes, and is left out.
func (p *Process) duration(addr uint64) string {
	data := make([]byte, 16)
	if p.Source.Arch().Word != 8 || p.Source.ReadAt(data, addr) < len(data) {
		return ""
	}
	const century = 100 * 365 * 24 * 3600
	seconds, nanoseconds := decode.Uint(data, 0, 8), decode.Uint(data, 8, 8)
	if seconds > century || nanoseconds >= 1e9 {
		return ""
	}
	return " of " + (time.Duration(seconds)*time.Second + time.Duration(nanoseconds)).String()
}
