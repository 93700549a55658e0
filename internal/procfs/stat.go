package procfs

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// Stat is a stat file. Times are in clock ticks, which are 10 ms on every
// architecture that gostack runs on.
type Stat struct {
	Name                     string
	State                    byte
	Parent                   int
	Flags                    uint64
	MinorFaults, MajorFaults uint64
	UserTime, SystemTime     uint64
	Priority, Nice           int
	Threads                  int
	StartTime                uint64
	CPU                      int
}

// TickMS is the length of a clock tick in milliseconds.
const TickMS = 10

const (
	flagExiting      = 0x4
	flagForked       = 0x40
	flagKernelThread = 0x200000
)

// workerFlags returns the flags that mark a worker on a kernel release. Before
// a kernel had such workers, the same bits marked ordinary threads, such as
// one that runs a virtual machine.
func workerFlags(release string) uint64 {
	const ioWorker, userWorker = 0x10, 0x4000
	var version [2]int
	_, _ = fmt.Sscanf(release, "%d.%d", &version[0], &version[1])
	switch {
	case slices.Compare(version[:], []int{6, 4}) >= 0:
		return ioWorker | userWorker
	case slices.Compare(version[:], []int{5, 12}) >= 0:
		return ioWorker
	}
	return 0
}

var runningWorkerFlags = sync.OnceValue(func() uint64 {
	var system unix.Utsname
	_ = unix.Uname(&system)
	return workerFlags(unix.ByteSliceToString(system.Release[:]))
})

// KernelThread reports whether the task has no user space at all.
func (s Stat) KernelThread() bool { return s.Flags&flagKernelThread != 0 }

// Worker reports whether the thread is one that the kernel runs inside a
// process, for io_uring or vhost, and that has no user stack.
func (s Stat) Worker() bool { return s.Flags&runningWorkerFlags() != 0 }

// Forked reports whether the process came from fork and has not called execve.
func (s Stat) Forked() bool { return s.Flags&flagForked != 0 }

// Exiting reports whether the task is ending or has ended.
func (s Stat) Exiting() bool { return s.Flags&flagExiting != 0 || s.Dead() }

// Dead reports whether the task has ended.
func (s Stat) Dead() bool { return s.State == 'Z' || s.State == 'X' }

// ProcessDead reports, of a main thread, whether its whole process has ended.
// The main thread alone may end long before the others.
func (s Stat) ProcessDead() bool { return s.Dead() && s.Threads <= 1 }

// StateName puts the state in words.
func (s Stat) StateName() string {
	switch s.State {
	case 'R':
		return "running"
	case 'S', 'I':
		return "sleeping"
	case 'D':
		return "uninterruptible"
	case 'T':
		return "stopped"
	case 't':
		return "traced"
	case 'Z', 'X':
		return "exited"
	}
	return "state " + string(s.State)
}

// Stat reads a stat file below d.
func (d Dir) Stat(name string) (Stat, error) {
	var buffer [1024]byte
	line, err := d.ReadLine(name, buffer[:])
	if err != nil {
		return Stat{}, err
	}
	return ParseStat(line)
}

// ParseStat parses a stat file. The name in it may hold any byte.
func ParseStat(line []byte) (Stat, error) {
	open, end := bytes.IndexByte(line, '('), bytes.LastIndexByte(line, ')')
	if open < 0 || end < open || end+2 >= len(line) {
		return Stat{}, errors.New("malformed stat file")
	}
	s := Stat{Name: string(line[open+1 : end]), State: line[end+2]}
	var f [40]int64 // numbered as in proc(5)
	rest := line[end+2:]
	for n := 3; n < len(f); n++ {
		var field []byte
		field, rest, _ = bytes.Cut(rest, []byte(" "))
		if n > 3 && n <= 22 || n == 39 {
			f[n], _ = strconv.ParseInt(string(field), 10, 64)
		}
	}
	s.Parent, s.Flags = int(f[4]), uint64(f[9])
	s.MinorFaults, s.MajorFaults = uint64(f[10]), uint64(f[12])
	s.UserTime, s.SystemTime = uint64(f[14]), uint64(f[15])
	s.Priority, s.Nice, s.Threads = int(f[18]), int(f[19]), int(f[20])
	s.StartTime, s.CPU = uint64(f[22]), int(f[39])
	return s, nil
}

// Schedstat is a schedstat file.
type Schedstat struct {
	RunNS, WaitNS uint64
	// Runs counts the times that the thread was put on a processor. It is 0
	// only on a kernel that does not count.
	Runs uint64
}

// ParseSchedstat parses a schedstat file.
func ParseSchedstat(line []byte) Schedstat {
	var s Schedstat
	for _, value := range []*uint64{&s.RunNS, &s.WaitNS, &s.Runs} {
		var field []byte
		field, line, _ = bytes.Cut(line, []byte(" "))
		*value, _ = strconv.ParseUint(string(bytes.TrimSpace(field)), 10, 64)
	}
	return s
}

// Schedstat reads the schedstat of a thread, given a task directory. Where
// the kernel keeps none, it counts context switches instead.
func (d Dir) Schedstat(tid int) (Schedstat, error) {
	var buffer [96]byte
	line, _ := d.ReadLine(strconv.Itoa(tid)+"/schedstat", buffer[:])
	if s := ParseSchedstat(line); s.Runs != 0 {
		return s, nil
	}
	data, err := d.Read(strconv.Itoa(tid) + "/status")
	if err != nil {
		return Schedstat{}, err
	}
	stat, err := d.Stat(strconv.Itoa(tid) + "/stat")
	status := Fields(data)
	return Schedstat{
		RunNS: (stat.UserTime + stat.SystemTime) * TickMS * 1e6,
		Runs:  2*(status.Number("voluntary_ctxt_switches")+status.Number("nonvoluntary_ctxt_switches")) + running(stat),
	}, err
}

func running(s Stat) uint64 {
	if s.State == 'R' {
		return 1
	}
	return 0
}
