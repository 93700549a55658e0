package stack

import "time"

// A Record is one line of a saved profile. Exactly one of its parts is set,
// and Version goes with Profile, which comes first. The ids of each kind count
// from 1, and a record refers only to earlier ones.
type Record struct {
	Version  int       `json:"version,omitempty"`
	Profile  *Header   `json:"profile,omitempty"`
	Process  *Program  `json:"process,omitempty"`
	Thread   *Track    `json:"thread,omitempty"`
	Module   *Object   `json:"module,omitempty"`
	Location *Location `json:"location,omitempty"`
	Stack    *Path     `json:"stack,omitempty"`
	Tick     *Tick     `json:"tick,omitempty"`
	Gauges   *Gauges   `json:"gauges,omitempty"`
	Note     string    `json:"note,omitempty"`
	End      *Summary  `json:"end,omitempty"`
}

// Mode says which threads are sampled.
type Mode string

// The modes of a profile. Once is that of a dump among the sources of a Profile.
const (
	Wall Mode = "wall"
	CPU  Mode = "cpu"
	Once Mode = "dump"
	// Events samples at every so many of some event, and so says nothing of time.
	Events Mode = "events"
	// Folded is that of folded stacks among the sources of a Profile. They have no threads, states or times.
	Folded Mode = "folded"
)

// An Engine is a way to sample running threads.
type Engine string

// The engines.
const (
	Ptrace Engine = "ptrace"
	Perf   Engine = "perf"
)

// A Header says where, when and how a profile was taken.
type Header struct {
	Host string            `json:"host"`
	Time time.Time         `json:"time"`
	Mode Mode              `json:"mode"`
	Rate float64           `json:"rate_hz"`
	Tags map[string]string `json:"tags"`
	// FromUS is where a window that was cut from a longer profile starts.
	FromUS int64 `json:"from_us,omitempty"`
	// Engine is the one that the profile began with, and EngineReason says why, if gostack chose it.
	Engine       Engine `json:"engine,omitempty"`
	EngineReason string `json:"engine_reason,omitempty"`
	// PerfData is set for a profile that was made of perf's recording. Its ticks
	// only group the samples by time.
	PerfData bool `json:"perf_data,omitempty"`
	// Event is what a profile in Events mode counts. Every is how many of them
	// there are to a sample, or 0 if that varies.
	Event string `json:"event,omitempty"`
	Every int64  `json:"every,omitempty"`
	// Incident is set in a profile that the flight recorder saved.
	Incident *Incident `json:"incident,omitempty"`
}

// Period returns the mean time between ticks, or 0 for a dump.
func (h *Header) Period() time.Duration {
	if h.Rate == 0 {
		return 0
	}
	return time.Duration(float64(time.Second) / h.Rate)
}

// A Program is a process between one execve and the next.
type Program struct {
	ID     int      `json:"id"`
	PID    int      `json:"pid"`
	Name   string   `json:"name"`
	Arch   string   `json:"arch"`
	Parent int      `json:"parent,omitempty"`
	Args   []string `json:"args,omitempty"`
}

// A Track is a thread while it has one name, or the goroutines of a process
// that are on no thread. Another language's tasks count as goroutines, and
// Name says what they are.
type Track struct {
	ID         int    `json:"id"`
	Process    int    `json:"process"`
	TID        int    `json:"tid,omitempty"`
	Name       string `json:"name"`
	Goroutines bool   `json:"goroutines,omitempty"`
}

// An Object is a module, at the address where it was first seen.
type Object struct {
	ID int `json:"id"`
	Module
}

// A Location is one code address: a frame after those inlined into it.
type Location struct {
	ID int `json:"id"`
	// Module is 0 for kernel and generated code.
	Module int     `json:"module,omitempty"`
	Frames []Frame `json:"frames"`
}

// A Path is a distinct stack, innermost location first.
type Path struct {
	ID        int   `json:"id"`
	Locations []int `json:"locations"`
	End       End   `json:"end"`
}

// A Tick is one look at all the targets.
type Tick struct {
	// AtUS is the time since the profile's start.
	AtUS int64 `json:"at_us"`
	// Weight is how many periods each of its samples stands for, and Missed
	// how many ticks were missed just before it or while it was taken.
	Weight         int64    `json:"weight"`
	Missed         int64    `json:"missed,omitempty"`
	PauseUS        int64    `json:"pause_us,omitempty"`
	LongestPauseUS int64    `json:"longest_pause_us,omitempty"`
	Samples        []Sample `json:"samples,omitempty"`
	// Same has ascending ranges of tracks, first and last, whose latest sample still holds.
	Same [][2]int `json:"same,omitempty"`
	Losses
}

// Losses count what perf events did not show.
type Losses struct {
	// Lost samples were dropped by the kernel, because its buffer was full.
	Lost int64 `json:"lost,omitempty"`
	// Unseen samples were due, but no stack was to be had: the thread was in the
	// kernel, where we may not sample, or it ran or slept too briefly.
	Unseen int64 `json:"unseen,omitempty"`
	// Cut samples lack their outer frames, which were beyond the copy of the stack.
	Cut int64 `json:"cut,omitempty"`
}

// A Sample is where a thread was, or some goroutines were.
type Sample struct {
	Thread  int               `json:"thread"`
	Stack   int               `json:"stack"`
	State   string            `json:"state"`
	Syscall string            `json:"syscall,omitempty"`
	Wait    string            `json:"wait,omitempty"`
	Labels  map[string]string `json:"labels,omitempty"`
	// InGoroutine is set in a wall profile for a thread that runs a goroutine.
	// Its stack then has the form of those that are on no thread.
	InGoroutine bool `json:"in_goroutine,omitempty"`
	// Goroutines is how many the sample stands for. They are read at a rate of
	// their own, so Weight replaces the tick's. Both are 0 for a thread,
	// except in Events mode, where Weight is the number of events.
	Goroutines int64 `json:"goroutines,omitempty"`
	Weight     int64 `json:"weight,omitempty"`
	// Clues are known only while the flight recorder runs, and are not saved.
	Clues Clues `json:"-"`
}

// Clues are what it takes, beside a sample, to tell a stall from slow going.
type Clues struct {
	// IDs are those of the first of the goroutines, or of the one on the thread.
	IDs []uint64
	// Ran is the CPU time that a running thread has had since the last tick.
	Ran time.Duration
	// Awaited is the kind of resource that the thread waits on, if that was read.
	Awaited WaitKind
	// Presumed is set for a sleep that could not be read, and is shown as the thread's last one.
	Presumed bool
}

// Gauges are the figures of a thread, of a process or of the host at one time.
type Gauges struct {
	AtUS     int64     `json:"at_us"`
	Thread   int       `json:"thread,omitempty"`
	Sched    *Sched    `json:"sched,omitempty"`
	Counters *Counters `json:"counters,omitempty"`
	Process  int       `json:"process,omitempty"`
	Memory   *Memory   `json:"memory,omitempty"`
	Task     *Task     `json:"task,omitempty"`
	System   *System   `json:"system,omitempty"`
}

// A Summary says how well the sampling went.
type Summary struct {
	DurationUS     int64 `json:"duration_us"`
	Wanted         int64 `json:"ticks_wanted"`
	Taken          int64 `json:"ticks_taken"`
	Missed         int64 `json:"ticks_missed"`
	PauseUS        int64 `json:"pause_us"`
	LongestPauseUS int64 `json:"longest_pause_us"`
	// GoroutineTicks counts the ticks at which goroutines were read.
	GoroutineTicks int64 `json:"goroutine_ticks,omitempty"`
	// CutOff is set when the profiler was killed before it could finish.
	CutOff bool `json:"cut_off,omitempty"`
	Losses
}

// A Profile is the sum of some profiles and dumps. In each of its lists, the
// element with id n is at index n-1.
type Profile struct {
	Sources   []*Source
	Modules   []Object
	Locations []Location
	Stacks    []Path
	Threads   []*Sampled
	Totals    []Total
	// Period is the time that a count of 1 stands for, or 0 if there are only dumps.
	Period time.Duration
	// Event, unless "", is what the counts are of. Period is then only the length of a tick.
	Event string
	// Timeline divides the totals into spans of length Step, from each source's start.
	Timeline [][]Share
	Step     time.Duration
	// Coverage has an element for each span.
	Coverage []Coverage
}

// A Source is one profile or dump of a Profile.
type Source struct {
	Header
	Summary
	Processes []*Profiled
	Notes     []string
	// Samples is how many were taken, whatever their weights.
	Samples int64
	// Overview has the lines of a dump's summary, for a format that shows them.
	Overview []string
	// System is the latest reading.
	System *System
}

// Profiled is a process of a Profile, with its latest figures. PID is 0 where
// it stands for many.
type Profiled struct {
	Program
	Source  *Source
	Memory  *Memory
	PeakRSS uint64
	Task    *Task
}

// Sampled is a track of a Profile, with its latest figures. TID is 0 where it
// stands for many threads.
type Sampled struct {
	Track
	Of       *Profiled
	Sched    *Sched
	Counters *Counters
}

// A Total is the sum of the samples that are alike. Count is in periods, and
// a dump adds 1 for each thread or goroutine.
type Total struct {
	Thread, Stack        int
	State, Syscall, Wait string
	Labels               map[string]string
	Count                int64
	// InGoroutine is as in Sample.
	InGoroutine bool
}

// A Share is the part of the total at an index that fell in one span of time.
type Share struct {
	Total int
	Count int64
}
