package arch

import (
	"strconv"
	"strings"
	"sync"
)

//go:generate go run syscall_generate.go

// A Syscall is a system call in progress. The zero value means none.
type Syscall struct {
	Name string
	Args [6]uint64
}

type syscallTable struct {
	list  string // names in order of number, with "-" for a gap
	once  sync.Once
	names []string
}

// SyscallName names a system call. The variants that 32-bit kernels added for
// wider times and offsets get their plain names, so that one rule serves all
// architectures.
func (a *Arch) SyscallName(number int64) string {
	t := a.syscalls
	t.once.Do(func() { t.names = strings.Fields(t.list) })
	if number < 0 || number >= int64(len(t.names)) || t.names[number] == "-" {
		return "syscall_" + strconv.FormatInt(number, 10)
	}
	switch name := t.names[number]; name {
	case "fcntl64":
		return "fcntl"
	case "_newselect":
		return "select"
	case "sendfile64":
		return "sendfile"
	default:
		return strings.TrimSuffix(name, "_time64")
	}
}

// Resumed names the call that restart_syscall is resuming, as it does
// after any stop. Only four calls resume that way, and their arguments are
// intact. The thread's wchan, if known, settles the few cases in which those look alike.
func (call Syscall) Resumed(channel string) string {
	const (
		lowestAddress = 4096
		futexFlags    = 128 | 256
		waitBitset    = 9
	)
	first, second, third, fourth := call.Args[0], call.Args[1], call.Args[2], call.Args[3]
	clock := first < 32 || int32(first) < 0 && (first>>32 == 0xffffffff)
	sleep := "nanosleep"
	if clock {
		sleep = "clock_nanosleep"
	}
	switch operation := second &^ futexFlags; {
	case strings.Contains(channel, "futex"):
		return "futex"
	case strings.Contains(channel, "nanosleep"):
		return sleep
	case strings.Contains(channel, "poll"):
		return "poll"
	case clock && second == 0 && third >= lowestAddress:
		return sleep
	case (operation == 0 && second != 0 || operation == waitBitset) && fourth >= lowestAddress:
		return "futex"
	case second != 0 && second < lowestAddress:
		return "poll"
	}
	return call.Name
}
