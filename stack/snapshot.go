// Package stack holds gostack's results as plain data: snapshots, processes,
// threads, goroutines and frames. Its JSON encoding is the saved format that
// docs/formats.md describes. It reads no process and prints nothing.
package stack

import "time"

// Version is the version of the saved formats that this build writes.
const Version = 1

// A Snapshot is one dump of one or more processes on one host.
type Snapshot struct {
	Version   int               `json:"version"`
	Host      string            `json:"host"`
	Time      time.Time         `json:"time"`
	Tags      map[string]string `json:"tags"`
	Processes []*Process        `json:"processes"`
	Deadlocks []Deadlock        `json:"deadlocks"`
	// LikelyDeadlocks rest on a holder that is inferred. Deadlocks are proved.
	LikelyDeadlocks []Deadlock `json:"likely_deadlocks,omitempty"`
	// WatchUS is how long the threads were watched, if they were.
	WatchUS int64   `json:"watch_us,omitempty"`
	System  *System `json:"system,omitempty"`
	// Notes say why the dump was taken and what it lacks.
	Notes []string `json:"notes,omitempty"`
}

// A Process is the state of one process.
type Process struct {
	PID  int    `json:"pid"`
	Name string `json:"name"`
	// Arch is amd64, 386, arm64 or arm.
	Arch           string `json:"arch"`
	LongestPauseUS int64  `json:"longest_pause_us"`
	// Parent and Args are set when a tree of processes was dumped.
	Parent     int          `json:"parent,omitempty"`
	Args       []string     `json:"args,omitempty"`
	Signal     *Signal      `json:"signal,omitempty"`
	Crash      *Crash       `json:"crash,omitempty"`
	Notes      []string     `json:"notes,omitempty"`
	Memory     *Memory      `json:"memory,omitempty"`
	Task       *Task        `json:"task,omitempty"`
	Threads    []*Thread    `json:"threads"`
	Goroutines []*Goroutine `json:"goroutines"`
	Tasks      []*TaskGroup `json:"tasks,omitempty"`
	Leaks      []Leak       `json:"leaks,omitempty"`
	LeakSearch *LeakSearch  `json:"leak_search,omitempty"`
	// AllThreads, AllGoroutines and AllTasks are how many the process has. They
	// are set if only some were chosen for the dump.
	AllThreads    int      `json:"all_threads,omitempty"`
	AllGoroutines int      `json:"all_goroutines,omitempty"`
	AllTasks      int      `json:"all_tasks,omitempty"`
	Modules       []Module `json:"modules"`
}

// A Signal is what ended the process that left a core file.
type Signal struct {
	Number int    `json:"number"`
	Name   string `json:"name"`
	TID    int    `json:"tid"`
	// Cause explains a fault, such as "address not mapped".
	Cause   string   `json:"cause,omitempty"`
	Address *Address `json:"address,omitempty"`
}

// A Module is an ELF file that some frame points into.
type Module struct {
	Path    string `json:"path"`
	BuildID string `json:"build_id"`
	// Start is the address of the file's first loaded page, and End the
	// address past its last loaded byte.
	Start Address `json:"start"`
	End   Address `json:"end"`
}
