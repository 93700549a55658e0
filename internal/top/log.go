package top

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"gostack/output"
)

// A Log takes what would garble the screen: messages, and a command's output. It
// shows the last line for a while, and holds the rest back until it is released.
type Log struct {
	// In is the end of a pipe to write to.
	In      *os.File
	to      io.Writer
	changed chan struct{}
	drained chan struct{}

	mu       sync.Mutex
	released bool
	// tail is the end of all that came, and dropped counts the bytes before it.
	tail    []byte
	dropped int
	last    time.Time
}

const (
	mostHeld = 1 << 20
	showTime = 10 * time.Second
)

// NewLog returns a log that is released to a writer.
func NewLog(to io.Writer) (*Log, error) {
	out, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	l := &Log{In: in, to: to, changed: make(chan struct{}, 1), drained: make(chan struct{})}
	go func() {
		defer close(l.drained)
		_, _ = io.Copy(l, out) // Write takes all that it is given.
	}()
	return l, nil
}

// Write implements io.Writer.
func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.released {
		_, _ = l.to.Write(p) // A command must not block because of our output.
	}
	l.tail = append(l.tail, p...)
	over := max(len(l.tail)-mostHeld, 0)
	l.tail = l.tail[over:]
	l.dropped += over
	// A flood of output is shown at the pace of the pictures.
	if time.Since(l.last) > Period/10 {
		select {
		case l.changed <- struct{}{}:
		default:
		}
	}
	l.last = time.Now()
	return len(p), nil
}

// latest returns the last line, escaped, unless that is old.
func (l *Log) latest() string {
	const longest = 1024
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.last) > showTime {
		return ""
	}
	text := bytes.TrimSpace(l.tail[max(len(l.tail)-longest, 0):])
	return output.Escape(string(text[bytes.LastIndexAny(text, "\r\n")+1:]))
}

// Release writes what was held back, and from then on all that comes.
func (l *Log) Release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.released {
		return
	}
	l.released = true
	if l.dropped > 0 {
		fmt.Fprintf(l.to, "gostack: %d bytes of output are left out; redirect standard error to keep them all\n", l.dropped)
	}
	_, _ = l.to.Write(l.tail) // There is nowhere to report that.
}

// Close releases the log, and waits a moment for the last of it. A daemon that
// the command has started may keep the pipe open for good.
func (l *Log) Close() {
	const patience = 200 * time.Millisecond
	l.Release()
	_ = l.In.Close()
	select {
	case <-l.drained:
	case <-time.After(patience):
	}
}
