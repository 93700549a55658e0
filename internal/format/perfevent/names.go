package perfevent

import (
	"slices"

	"golang.org/x/sys/unix"
)

// A Counter is an event that the kernel knows by number on every machine.
type Counter struct {
	// Names has perf's name for it, and then any others.
	Names  []string
	Type   uint32
	Config uint64
}

func software(config uint64, names ...string) Counter {
	return Counter{Names: names, Type: unix.PERF_TYPE_SOFTWARE, Config: config}
}

func hardware(config uint64, names ...string) Counter {
	return Counter{Names: names, Type: unix.PERF_TYPE_HARDWARE, Config: config}
}

// Counters lists them.
func Counters() []Counter {
	return append([]Counter{
		software(unix.PERF_COUNT_SW_CPU_CLOCK, "cpu-clock"),
		software(unix.PERF_COUNT_SW_TASK_CLOCK, "task-clock"),
		software(unix.PERF_COUNT_SW_PAGE_FAULTS, "page-faults", "faults"),
		software(unix.PERF_COUNT_SW_CONTEXT_SWITCHES, "context-switches", "cs"),
		software(unix.PERF_COUNT_SW_CPU_MIGRATIONS, "cpu-migrations", "migrations"),
		software(unix.PERF_COUNT_SW_PAGE_FAULTS_MIN, "minor-faults"),
		software(unix.PERF_COUNT_SW_PAGE_FAULTS_MAJ, "major-faults"),
		software(unix.PERF_COUNT_SW_ALIGNMENT_FAULTS, "alignment-faults"),
		software(unix.PERF_COUNT_SW_EMULATION_FAULTS, "emulation-faults"),
		hardware(unix.PERF_COUNT_HW_CPU_CYCLES, "cycles", "cpu-cycles"),
		hardware(unix.PERF_COUNT_HW_INSTRUCTIONS, "instructions"),
		hardware(unix.PERF_COUNT_HW_CACHE_REFERENCES, "cache-references"),
		hardware(unix.PERF_COUNT_HW_CACHE_MISSES, "cache-misses"),
		hardware(unix.PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "branches", "branch-instructions"),
		hardware(unix.PERF_COUNT_HW_BRANCH_MISSES, "branch-misses"),
		hardware(unix.PERF_COUNT_HW_BUS_CYCLES, "bus-cycles"),
		hardware(unix.PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, "stalled-cycles-frontend", "idle-cycles-frontend"),
		hardware(unix.PERF_COUNT_HW_STALLED_CYCLES_BACKEND, "stalled-cycles-backend", "idle-cycles-backend"),
		hardware(unix.PERF_COUNT_HW_REF_CPU_CYCLES, "ref-cycles"),
	}, cacheCounters()...)
}

// cacheCounters has one counter for each cache, operation and result. Those
// three are numbered in the order of the lists here.
func cacheCounters() []Counter {
	operations := [][2]string{{"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}}
	var counters []Counter
	for cache, prefix := range []string{"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"} {
		for operation, results := range operations {
			for result, suffix := range results {
				config := uint64(cache | operation<<8 | result<<16)
				counters = append(counters, Counter{Names: []string{prefix + "-" + suffix}, Type: unix.PERF_TYPE_HW_CACHE, Config: config})
			}
		}
	}
	return counters
}

// CounterNamed returns the counter of a name.
func CounterNamed(name string) (Counter, bool) {
	for _, c := range Counters() {
		if slices.Contains(c.Names, name) {
			return c, true
		}
	}
	return Counter{}, false
}

// Name returns perf's name for the event, or "" if it is not a Counter.
func (a *Attr) Name() string {
	for _, c := range Counters() {
		if c.Type == a.Type && c.Config == a.Config {
			return c.Names[0]
		}
	}
	return ""
}

// IsClock reports whether the event counts nanoseconds on a CPU.
func (a *Attr) IsClock() bool {
	return a.Type == unix.PERF_TYPE_SOFTWARE && (a.Config == unix.PERF_COUNT_SW_CPU_CLOCK || a.Config == unix.PERF_COUNT_SW_TASK_CLOCK)
}
