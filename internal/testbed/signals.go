package testbed

import (
	"os"
	"os/signal"

	"golang.org/x/sys/unix"

	"gostack/internal/supervise"
)

// DefaultSignalsForChildren keeps the programs that the tests start from
// inheriting ignored signals, as they would under nohup or in a script's
// background. A signal that we catch has its default action in a child, and
// catching it to no effect still lets the tests outlive their terminal.
func DefaultSignalsForChildren() {
	// The Go runtime catches all others by itself.
	for _, s := range []unix.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU} {
		if supervise.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
}
