package procfs

// A Process is the open entry of one process.
type Process struct {
	PID int
	// Stat is its main thread's, from when the entry was opened.
	Stat Stat
	// Dir is its directory, and Tasks the directory of its threads.
	Dir, Tasks Dir
}
