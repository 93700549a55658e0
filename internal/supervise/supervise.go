// Package supervise runs a command, passes its signals and exit status
// through, and has its process tree dumped and ended if it hangs. It takes no
// dump itself.
package supervise

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
)

// Options say when a command counts as hung.
type Options struct {
	// Timeout and Idle are off if they are 0.
	Timeout, Idle time.Duration
	KillAfter     time.Duration
	// Dump dumps some processes, and should return soon after ctx ends.
	Dump func(ctx context.Context, reason string, pids []int)
	// DumpTime is how long a dump may take, or 0 for as long as it likes.
	DumpTime time.Duration
	Warn     func(message string)
}

// An Outcome is how a command ended.
type Outcome struct {
	// Code is its exit code, or 128 plus the signal that killed it.
	Code     int
	TimedOut bool
}

const (
	// cancelTime is the most that a dump delays a runner's signal. GitHub
	// follows INT with TERM after 7.5 seconds, and with KILL after 10.
	cancelTime = 4 * time.Second
	// writeTime is how long a dump that is past its deadline has to be written.
	writeTime = 900 * time.Millisecond
)

type job struct {
	Options
	tree    *tree
	relay   *relay
	signals chan os.Signal
	// cancelled is set once a runner's signal has had its dump.
	cancelled bool
}

var forwarded = []os.Signal{unix.SIGTERM, unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGWINCH}

// Run runs a command to its end. A *StartError means that it could not start.
func Run(argv []string, options Options) (Outcome, error) {
	j := &job{Options: options, signals: make(chan os.Signal, 16)}
	for _, s := range forwarded {
		// Under nohup the command must inherit the ignored signal.
		if !signal.Ignored(s) {
			signal.Notify(j.signals, s)
		}
	}
	files := []*os.File{os.Stdin, os.Stdout, os.Stderr}
	var err error
	if j.Idle > 0 {
		if j.relay, err = newRelay(); err != nil {
			return Outcome{}, fmt.Errorf("cannot relay the command's output: %w", err)
		}
		files[1], files[2] = j.relay.childEnds()
	}
	j.tree, err = start(argv, files)
	j.relay.begin()
	if err != nil {
		return Outcome{}, err
	}
	outcome := j.watch()
	// All output is passed on, unless the job is being ended and nobody reads it.
	patience := time.Duration(0)
	if outcome.TimedOut || j.cancelled {
		patience = 5 * time.Second
	}
	j.relay.finish(patience)
	return outcome, nil
}

func after(d time.Duration) <-chan time.Time {
	if d == 0 {
		return nil
	}
	return time.After(d)
}

// within waits for some work, but not past a limit unless that is 0.
func within(limit time.Duration, work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	select {
	case <-done:
	case <-after(limit):
	}
}

func (j *job) watch() Outcome {
	timeout, idle := after(j.Timeout), after(j.Idle)
	for {
		select {
		case code := <-j.tree.exit:
			if j.cancelled {
				j.end() // what is left would keep the runner's log open
			}
			return Outcome{Code: code}
		case s := <-j.signals:
			j.handle(s)
		case <-timeout:
			return j.hung(fmt.Sprintf("the command has not finished in %v", j.Timeout))
		case <-idle:
			if left := j.Idle - j.relay.silence(); left > 0 {
				idle = after(left)
			} else {
				return j.hung(fmt.Sprintf("the command has printed nothing for %v", j.Idle))
			}
		}
	}
}

func (j *job) hung(reason string) Outcome {
	select {
	case code := <-j.tree.exit:
		return Outcome{Code: code} // just in time
	default:
	}
	j.dump(reason, j.DumpTime)
	j.end()
	return Outcome{TimedOut: true}
}

func (j *job) end() {
	if left := j.tree.end(j.KillAfter); len(left) > 0 {
		within(writeTime, func() {
			j.Warn(fmt.Sprintf("processes %v are still there after KILL: they are stuck in the kernel, or belong to another user", left))
		})
	}
}

func (j *job) handle(s os.Signal) {
	sig, _ := s.(unix.Signal)
	switch {
	case sig == unix.SIGQUIT:
		for _, later := range j.dump("gostack got SIGQUIT; the command goes on", j.DumpTime) {
			j.cancelled = j.cancelled || isCancel(later) // it has just had its dump
			j.handle(later)
		}
	case sig == unix.SIGWINCH:
		j.relay.resize()
	case sig == unix.SIGINT && inForeground():
		// The terminal has sent Ctrl-C to the command as well.
	case isCancel(sig) && !j.cancelled:
		j.cancelled = true
		later := j.dump("the job was cancelled with "+unix.SignalName(sig), min(cancelTime, cmp.Or(j.DumpTime, cancelTime)))
		for _, s := range append([]os.Signal{sig}, later...) {
			j.handle(s)
		}
	case isCancel(sig):
		j.tree.broadcast(sig) // a shell in between would not pass it on
	default:
		j.tree.signal(sig)
	}
}

func isCancel(s os.Signal) bool { return s == unix.SIGTERM || s == unix.SIGHUP || s == unix.SIGINT }

// inForeground reports whether a terminal's keys signal our process group.
func inForeground() bool {
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer unix.Close(terminal)
	group, err := unix.IoctlGetUint32(terminal, unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}

// dump gives up on a dump that runs long or cannot be written, so that the job
// always ends. It returns the signals that came meanwhile.
func (j *job) dump(reason string, limit time.Duration) (later []os.Signal) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		j.Dump(ctx, reason, j.tree.pids())
	}()
	deadline, hurry := after(limit), after(0)
	for abandon := after(0); ; {
		select {
		case <-done:
			return later
		case <-abandon:
			return later
		case s := <-j.signals:
			if s != unix.SIGQUIT {
				later = append(later, s)
			}
			if isCancel(s) && hurry == nil {
				hurry = after(cancelTime)
			}
			continue
		case <-deadline:
		case <-hurry:
		}
		if cancel(); abandon == nil {
			abandon = after(writeTime)
		}
	}
}
