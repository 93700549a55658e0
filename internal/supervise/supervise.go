// Package supervise starts a command as gostack's caller would have, and passes
// its signals and exit status through. Run also has its process tree dumped and
// ended if it hangs. The package takes no dump itself.
package supervise

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Options say when a command counts as hung.
type Options struct {
	// Timeout and Idle are off if they are 0.
	Timeout, Idle time.Duration
	// KillAfter is the time between TERM and KILL.
	KillAfter time.Duration
	// Dump dumps some processes, and should return soon after ctx ends. ending
	// is set if the job will be ended next.
	Dump func(ctx context.Context, reason string, pids []int, ending bool)
	// DumpTime is how long a dump may take, or 0 for as long as it likes.
	DumpTime time.Duration
	Warn     func(message string)
}

// GitHub cancels a job with INT, then TERM after 7.5 seconds, and KILL after 10.
// That KILL reaches only us, so the job must have been ended by then.
const (
	// cancelTime is the most that a dump delays a runner's signal.
	cancelTime = 4 * time.Second
	// termDelay is how long after INT or HUP a job gets TERM.
	termDelay = 7 * time.Second
)

const (
	// writeTime is how long a dump that is past its deadline has to be written.
	writeTime = 900 * time.Millisecond
	// flushTime is how long the output of a job that was ended has to be read.
	flushTime = 5 * time.Second
	// signalBacklog is how many signals may wait to be handled.
	signalBacklog = 16
)

// A job is a command under supervision.
type job struct {
	Options
	tree    tree
	started time.Time
	// relay is nil unless Idle is set.
	relay   *relay
	signals chan os.Signal

	// cancelledBy is the runner's first signal, or 0.
	cancelledBy unix.Signal
	// termDue fires when a cancelled job is to get TERM.
	termDue <-chan time.Time
	// killTime is when the job is to get KILL, and killDue fires then. Both are
	// set once it has had TERM.
	killTime time.Time
	killDue  <-chan time.Time
}

// Run runs a command to its end. A *StartError means that it could not start.
func Run(argv []string, options Options) (Outcome, error) {
	j := &job{Options: options, started: time.Now(), signals: make(chan os.Signal, signalBacklog)}
	if err := j.start(argv); err != nil {
		return Outcome{}, err
	}
	outcome := j.watch()
	ended := outcome.TimedOut || j.cancelledBy != 0
	if j.relay != nil {
		j.flush(ended)
	}
	if !ended {
		j.reportDeath(argv[0], outcome)
		j.reportHolders()
	}
	if err := j.relay.loss(); err != nil {
		// The command never learnt of it, so its success must not stand.
		if !ended && outcome.Code == 0 {
			return outcome, err
		}
		j.warn(err.Error())
	}
	return outcome, nil
}

func (j *job) start(argv []string) error {
	// Orphans then become our children: we can find them, and under Yama we may
	// trace them.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("cannot become a subreaper: %w", err)
	}
	stdout, stderr := os.Stdout, os.Stderr
	if j.Idle > 0 {
		relay, err := newRelay(stdout, stderr)
		if err != nil {
			return fmt.Errorf("cannot relay the command's output: %w", err)
		}
		j.relay = relay
		stdout, stderr = relay.childEnds()
	}
	// A signal that our caller ignores, as nohup does, cancels nothing.
	wanted := slices.Concat(slices.DeleteFunc(slices.Clone(cancelling), Ignored), passing())
	notify(j.signals, wanted)
	j.tree.bystanders = findBystanders()
	child, err := Start(argv, stdout, stderr)
	if err != nil {
		return err
	}
	notify(j.signals, wanted)
	child.adopts = true
	j.tree.Child = child
	if j.relay != nil {
		j.relay.begin()
	}
	return nil
}

// after is time.After, but never fires for a duration of 0.
func after(d time.Duration) <-chan time.Time {
	if d == 0 {
		return nil
	}
	return time.After(d)
}

// inBackground starts some work, and returns a channel that is closed at its end.
func inBackground(work func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	return done
}

func (j *job) watch() Outcome {
	timeout, idle := after(j.Timeout), after(j.Idle)
	for {
		select {
		case <-j.tree.Exited():
			if j.cancelledBy != 0 {
				j.end() // What is left would keep the runner's log open.
			}
			return j.tree.Outcome()
		case s := <-j.signals:
			j.handle(s)
		case <-j.termDue:
			j.terminate()
		case <-j.killDue:
			j.end()
			if j.tree.exitsWithin(writeTime) {
				return j.tree.Outcome()
			}
			return killedBy(j.cancelledBy)
		case <-timeout:
			return j.hung(fmt.Sprintf("the command has not finished in %v", j.Timeout))
		case <-idle:
			left := j.Idle - j.relay.silence()
			if left <= 0 {
				return j.hung(fmt.Sprintf("the command has printed nothing for %v", j.Idle))
			}
			idle = after(left)
		}
	}
}

func (j *job) hung(reason string) Outcome {
	select {
	case <-j.tree.Exited():
		return j.tree.Outcome() // It ended just in time.
	default:
	}
	j.dump(reason, j.DumpTime, true)
	j.end()
	return Outcome{TimedOut: true}
}

// terminate sends TERM to every process. The first call starts the time to KILL.
func (j *job) terminate() {
	j.tree.broadcast(unix.SIGTERM)
	if j.killDue == nil {
		j.killTime = time.Now().Add(j.KillAfter)
		j.killDue = time.After(j.KillAfter)
		j.termDue = nil
	}
}

// end ends every process, with TERM if they have not had it, and then with KILL.
func (j *job) end() {
	if j.killDue == nil {
		j.terminate()
	}
	if left := j.tree.killAt(j.killTime); len(left) > 0 {
		j.warn(fmt.Sprintf("processes %v are still there after KILL: they are stuck in the kernel, or belong to another user", left))
	}
}

// warn does not wait for a log that nobody reads.
func (j *job) warn(message string) {
	select {
	case <-inBackground(func() { j.Warn(message) }):
	case <-time.After(writeTime):
	}
}

// cancels reports whether a signal is a runner's way to cancel the job. Ctrl-C is
// not: the command has had it too, and decides for itself what it means.
func cancels(s os.Signal) bool {
	number, _ := s.(unix.Signal)
	return slices.Contains(cancelling, number) && !FromTerminal(s)
}

func (j *job) handle(s os.Signal) {
	number, _ := s.(unix.Signal)
	switch {
	case number == unix.SIGQUIT:
		j.handleAfterDump(j.dump("gostack got SIGQUIT; the command goes on", j.DumpTime, false))
	case cancels(s) && j.cancelledBy == 0:
		j.cancel(number)
		later := j.dump("the job was cancelled with "+unix.SignalName(number), min(cancelTime, cmp.Or(j.DumpTime, cancelTime)), true)
		j.handleAfterDump(append([]os.Signal{s}, later...))
	case number == unix.SIGTERM:
		j.terminate()
	case cancels(s):
		j.tree.broadcast(number) // A shell in between would not pass it on.
	default:
		if number == unix.SIGWINCH && j.relay != nil {
			j.relay.resize()
		}
		j.tree.pass(s)
	}
}

func (j *job) cancel(s unix.Signal) {
	j.cancelledBy = s
	j.termDue = time.After(termDelay)
}

// handleAfterDump handles the signals that came during a dump. One that cancels
// the job needs no dump of its own.
func (j *job) handleAfterDump(signals []os.Signal) {
	for _, s := range signals {
		number, _ := s.(unix.Signal)
		if cancels(s) && j.cancelledBy == 0 {
			j.cancel(number)
		}
		j.handle(s)
	}
}

// dump gives up on a dump that runs long or cannot be written, so that the job
// always ends. It returns the signals that came meanwhile.
func (j *job) dump(reason string, limit time.Duration, ending bool) (later []os.Signal) {
	if err := CheckProc(); err != nil {
		j.warn(fmt.Sprintf("%s; cannot dump its processes: %v", reason, err))
		return nil
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	done := inBackground(func() { j.Dump(ctx, reason, j.tree.pids(), ending) })
	deadline := after(limit)
	var cancelDeadline, abandon <-chan time.Time
	cutShort := func() {
		stop()
		if abandon == nil {
			abandon = time.After(writeTime)
		}
	}
	for {
		select {
		case <-done:
			return later
		case <-abandon:
			return later
		case <-deadline:
			cutShort()
		case <-cancelDeadline:
			cutShort()
		case s := <-j.signals:
			if s != unix.SIGQUIT {
				later = append(later, s)
			}
			if cancels(s) && cancelDeadline == nil {
				cancelDeadline = time.After(cancelTime)
			}
		}
	}
}

// flush passes on the last of the output. It waits for our reader as long as
// that takes, unless the job was ended or we are told to end.
func (j *job) flush(ended bool) {
	done := inBackground(j.relay.finish)
	var abandon <-chan time.Time
	for {
		if ended && abandon == nil {
			abandon = time.After(flushTime)
		}
		select {
		case <-done:
			return
		case <-abandon:
			return
		case s := <-j.signals:
			number, _ := s.(unix.Signal)
			ended = ended || slices.Contains(cancelling, number)
		}
	}
}
