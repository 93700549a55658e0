package cli

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/supervise"
)

// An interruption is the user's request to end a profile, by Ctrl-C, TERM or HUP.
type interruption struct {
	// ctx ends at the first signal.
	ctx context.Context
	// end ends ctx as a signal would, for a key that quits.
	end context.CancelFunc
	// hurry is closed if nobody is there to wait for a stalled output. That is not
	// so after Ctrl-C, when the output may be a pager that the user is reading.
	hurry   chan struct{}
	signals chan os.Signal
	// child is the command that is being profiled, if any.
	child atomic.Pointer[supervise.Child]
}

// echoTime is how long a further signal counts as a copy of the first, such as
// timeout(1) sends. A later one ends us outright.
const echoTime = time.Second

func awaitInterruption() *interruption {
	ctx, cancel := context.WithCancel(context.Background())
	i := &interruption{ctx: ctx, end: cancel, hurry: make(chan struct{}), signals: make(chan os.Signal, 1)}
	i.listen()
	go i.watch()
	return i
}

func (i *interruption) watch() {
	hurry := sync.OnceFunc(func() { close(i.hurry) })
	var first time.Time
	for s := range i.signals {
		if first.IsZero() {
			first = time.Now()
		}
		if time.Since(first) > echoTime {
			i.die(s)
		}
		if !supervise.FromTerminal(s) {
			hurry()
		}
		i.end()
	}
}

// die does not leave behind a command that has ignored the earlier signals.
func (i *interruption) die(s os.Signal) {
	if child := i.child.Load(); child != nil {
		child.Signal(unix.SIGKILL)
	}
	number, _ := s.(unix.Signal)
	supervise.DieOf(number)
}

// listen asks for the signals. It takes INT even if our caller ignores it, since
// a script's background job does, and "kill -INT $!" is how scripts end a profile.
func (i *interruption) listen() {
	if !supervise.Ignored(unix.SIGHUP) {
		signal.Notify(i.signals, unix.SIGHUP)
	}
	signal.Notify(i.signals, unix.SIGINT, unix.SIGTERM)
}
