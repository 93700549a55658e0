package cli

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"gostack/stack"
)

// progress is a line on the terminal that is written over and over.
type progress struct{ enabled, shown bool }

func newProgress(wanted bool) *progress {
	return &progress{enabled: wanted && isTerminal(os.Stderr) && os.Getenv("TERM") != "dumb"}
}

func (p *progress) show(s stack.Summary) {
	// A job in the background must leave the terminal alone.
	if !p.enabled || inBackground(os.Stderr) {
		return
	}
	elapsed := (time.Duration(s.DurationUS) * time.Microsecond).Truncate(time.Second)
	// The cursor goes back to the margin, where a message would start.
	fmt.Fprintf(messages.Load(), "\x1b[K%s, %d ticks, %d missed; Ctrl-C ends\r", elapsed, s.Taken, s.Missed)
	p.shown = true
}

func (p *progress) clear() {
	if p.shown {
		fmt.Fprint(messages.Load(), "\r\x1b[K")
		p.shown = false
	}
}

func inBackground(terminal *os.File) bool {
	group, err := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && int(group) != unix.Getpgrp()
}
