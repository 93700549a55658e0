// Package gauges reads what --sample records beside stacks: the kernel's
// figures for a thread, a process and the host.
package gauges

import (
	"strconv"
	"strings"

	"gostack/internal/procfs"
	"gostack/stack"
)

// A Set says which samplers are on, beside user stacks.
type Set struct {
	Kernel, Thread, Sched, Memory, Task, System, Counters bool
}

// OfHost reads the state of the host, or returns nil if the set does not ask for it.
func (s Set) OfHost() *stack.System {
	if !s.System {
		return nil
	}
	return readSystem()
}

// OfProcess reads those figures of a process that the set asks for.
func (s Set) OfProcess(proc procfs.Process) stack.Gauges {
	var g stack.Gauges
	if s.Memory {
		g.Memory = readMemory(proc.Dir)
	}
	if s.Task {
		g.Task = readTask(proc.Dir)
	}
	return g
}

// OfThread reads those figures of a thread that the set asks for. counter may be nil.
func (s Set) OfThread(proc procfs.Process, tid int, counter *Counter) stack.Gauges {
	g := stack.Gauges{Counters: counter.Read()}
	if s.Sched {
		g.Sched = readSched(proc.Tasks, tid)
	}
	return g
}

// readSched reads a thread's figures from a task directory, or returns nil.
func readSched(tasks procfs.Dir, tid int) *stack.Sched {
	stat, err := tasks.Stat(strconv.Itoa(tid) + "/stat")
	if err != nil {
		return nil
	}
	times, _ := tasks.Schedstat(tid)
	status := procfs.Fields(tasks.Text(strconv.Itoa(tid) + "/status"))
	return &stack.Sched{
		CPU: stat.CPU, Priority: stat.Priority, Nice: stat.Nice, RunNS: times.RunNS, WaitNS: times.WaitNS,
		Voluntary: status.Number("voluntary_ctxt_switches"), Involuntary: status.Number("nonvoluntary_ctxt_switches"),
	}
}

// readMemory reads a process's use of memory, or returns nil.
func readMemory(process procfs.Dir) *stack.Memory {
	stat, err := process.Stat("stat")
	if err != nil || stat.ProcessDead() {
		return nil
	}
	status := process.Status()
	return &stack.Memory{
		RSSBytes: status.Number("VmRSS") << 10, SwapBytes: status.Number("VmSwap") << 10,
		MinorFaults: stat.MinorFaults, MajorFaults: stat.MajorFaults,
	}
}

// readTask reads a process's totals, or returns nil.
func readTask(process procfs.Dir) *stack.Task {
	stat, err := process.Stat("stat")
	if err != nil {
		return nil
	}
	io := procfs.Fields(process.Text("io"))
	return &stack.Task{
		Threads: stat.Threads, UserMS: stat.UserTime * procfs.TickMS, SystemMS: stat.SystemTime * procfs.TickMS,
		ReadBytes: io.Number("rchar"), WrittenBytes: io.Number("wchar"),
	}
}

// readSystem reads the state of the host.
func readSystem() *stack.System {
	memory := procfs.Fields(procfs.Root.Text("/proc/meminfo"))
	s := &stack.System{TotalBytes: memory.Number("MemTotal") << 10, AvailableBytes: memory.Number("MemAvailable") << 10}
	for i, field := range strings.Fields(procfs.Root.Text("/proc/loadavg")) {
		if i < len(s.Load) {
			s.Load[i], _ = strconv.ParseFloat(field, 64)
		}
	}
	return s
}
