// Package host has the changes to gostack's own process that reading a target
// needs: the Go runtime's settings, signal handlers, locked threads and
// processors. No library below the commands makes such a change by itself.
package host

import (
	"os"
	"runtime"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// Prepare tunes the Go runtime so that it never makes a held thread wait for
// us. Call it once, at the start of a command.
func Prepare() {
	// A tracer must never queue behind goroutines that read DWARF.
	const mostProcessors, spare = 8, 4
	runtime.GOMAXPROCS(min(runtime.NumCPU(), mostProcessors) + spare)
	// The first collection comes at 32 MB in place of 4, after most dumps have
	// ended. It restores the usual pace.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(800)
		runtime.AddCleanup(new([32]byte), func(percent int) { debug.SetGCPercent(percent) }, 100)
	}
}

// SpareDescriptors returns how many descriptors may be kept open to save time.
// It leaves half of the limit, and a few more, to what must be opened.
func SpareDescriptors() int {
	const most, reserved = 1 << 20, 32
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return 0
	}
	return max(int(min(limit.Cur, most))/2-reserved, 0)
}
