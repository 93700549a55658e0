package cli

import (
	"io"
	"sync"
	"time"

	"gostack/output"
	"gostack/stack"
)

// A jobLog writes the dumps of a job. What a job prints as it is ended would push
// the summary off the screen: make alone has a line for each recipe. So the
// summary of the last dump is held back until the job has gone.
type jobLog struct {
	*destination

	mu sync.Mutex
	// writeHeld is nil unless a summary was held back. It does its work only once.
	writeHeld func()
}

// longestHold bounds the wait for a job to end, since a runner may soon kill us too.
const longestHold = 3 * time.Second

// dump writes a dump. ending says that the job is about to be ended.
func (l *jobLog) dump(s *stack.Snapshot, ending bool) error {
	if !ending || l.format != "text" {
		return l.writeSnapshots(s)
	}
	stacks := l.text
	stacks.NoSummary = true
	if err := l.write(func(w io.Writer) error { return output.Text(w, s, stacks) }); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writeHeld = sync.OnceFunc(func() {
		reportError(l.write(func(w io.Writer) error { return output.SummaryText(w, s, l.text) }))
	})
	time.AfterFunc(longestHold, l.writeHeld)
	return nil
}

// finish writes any summary that is still held back, but does not wait for a log that nobody reads.
func (l *jobLog) finish() {
	l.mu.Lock()
	writeHeld := l.writeHeld
	l.mu.Unlock()
	if writeHeld == nil {
		return
	}
	written := make(chan struct{})
	go func() {
		defer close(written)
		writeHeld()
	}()
	select {
	case <-written:
	case <-time.After(stallTime):
	}
}
