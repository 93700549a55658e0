package waits

import (
	"time"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
	"gostack/stack"
)

// timeOrSignal describes the calls that wait for time, for a signal or on
// System V objects. It returns nil for any other.
func (p *Process) timeOrSignal(call arch.Syscall) *wait {
	args := call.Args
	w := &wait{}
	switch call.Name {
	case "nanosleep":
		return p.sleep(args[0], args[1])
	case "clock_nanosleep":
		if absolute := args[1] != 0; absolute {
			return p.sleep(0, 0)
		}
		return p.sleep(args[2], args[3])
	case "sigsuspend", "rt_sigsuspend":
		w.Kind = stack.WaitSignal
	case "rt_sigtimedwait":
		w.Kind = stack.WaitSignal
		w.Timed = args[2] != 0
	case "semop", "semtimedop":
		w.Kind = stack.WaitSysVSemaphore
		w.ID = int(int32(args[0]))
		w.Timed = call.Name == "semtimedop" && args[3] != 0
	case "msgrcv", "msgsnd":
		w.Kind = stack.WaitSysVQueue
		w.ID = int(int32(args[0]))
	case "vfork":
		w.Kind = stack.WaitVfork
	default:
		return nil
	}
	return w
}

// sleep describes a sleep, given the addresses of its request and of what remains.
func (p *Process) sleep(request, remainder uint64) *wait {
	w := on(stack.Resource{Kind: stack.WaitSleep})
	w.Timed = true
	// If the two are one, a stop has overwritten the request. A 32-bit program's
	// timespec has either of two sizes.
	if request == remainder || p.Image.Arch().Word != 8 {
		return w
	}
	const century = 100 * 365 * 24 * 3600
	c := decode.At(p.read(request, 16), 0)
	seconds := c.Uint(8)
	nanoseconds := c.Uint(8)
	if !c.Failed && seconds <= century && nanoseconds < uint64(time.Second) {
		w.DurationNS = int64(seconds)*int64(time.Second) + int64(nanoseconds)
	}
	return w
}
