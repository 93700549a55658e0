package cli

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/supervise"
)

// An interruption is the user's request to end a profile, by Ctrl-C, TERM or HUP.
type interruption struct {
	// ctx ends at the first signal.
	ctx context.Context
	// hurry is closed if nobody is there to wait for a stalled output. That is not
	// so after Ctrl-C, when the output may be a pager that the user is reading.
	hurry   chan struct{}
	signals chan os.Signal
}

// echoTime is how long a further signal counts as a copy of the first, such as
// timeout(1) sends. A later one ends us outright.
const echoTime = time.Second

func awaitInterruption() *interruption {
	ctx, cancel := context.WithCancel(context.Background())
	i := &interruption{ctx: ctx, hurry: make(chan struct{}), signals: make(chan os.Signal, 1)}
	i.listen()
	go func() {
		hurry := sync.OnceFunc(func() { close(i.hurry) })
		stopListening := sync.OnceFunc(func() { time.AfterFunc(echoTime, func() { signal.Stop(i.signals) }) })
		for s := range i.signals {
			if !supervise.FromTerminal(s) {
				hurry()
			}
			cancel()
			stopListening()
		}
	}()
	return i
}

// listen asks for the signals. It takes INT even if our caller ignores it, since
// a script's background job does, and "kill -INT $!" is how scripts end a profile.
func (i *interruption) listen() {
	if !supervise.Ignored(unix.SIGHUP) {
		signal.Notify(i.signals, unix.SIGHUP)
	}
	signal.Notify(i.signals, unix.SIGINT, unix.SIGTERM)
}
