package stack

// Sched is the scheduler's account of a thread since it started.
type Sched struct {
	CPU      int `json:"cpu"`
	Priority int `json:"priority"`
	Nice     int `json:"nice"`
	// RunNS is time on a processor, and WaitNS time ready but without one.
	RunNS       uint64 `json:"run_ns"`
	WaitNS      uint64 `json:"wait_ns"`
	Voluntary   uint64 `json:"voluntary_switches"`
	Involuntary uint64 `json:"involuntary_switches"`
}

// Counters are a thread's hardware counts in user mode since counting began.
type Counters struct {
	Cycles       uint64 `json:"cycles"`
	Instructions uint64 `json:"instructions"`
}

// Memory is a process's use of memory.
type Memory struct {
	RSSBytes    uint64 `json:"rss_bytes"`
	SwapBytes   uint64 `json:"swap_bytes"`
	MinorFaults uint64 `json:"minor_faults"`
	MajorFaults uint64 `json:"major_faults"`
}

// Task is a process's totals since it started.
type Task struct {
	Threads  int    `json:"threads"`
	UserMS   uint64 `json:"user_ms"`
	SystemMS uint64 `json:"system_ms"`
	// ReadBytes and WrittenBytes count what passed through system calls.
	ReadBytes    uint64 `json:"read_bytes"`
	WrittenBytes uint64 `json:"written_bytes"`
}

// System is the state of the host.
type System struct {
	TotalBytes     uint64 `json:"total_bytes"`
	AvailableBytes uint64 `json:"available_bytes"`
	// Load holds the load averages over 1, 5 and 15 minutes.
	Load [3]float64 `json:"load"`
}
