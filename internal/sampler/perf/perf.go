// Package perf produces samples from perf events, which stop no thread. The
// kernel copies each sample's registers and stack into a ring, and package
// convert walks them as they arrive. The poller assists with blocked threads,
// and takes over where a sample cannot show what a held thread would.
package perf

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
	"gostack/internal/sampler/convert"
	"gostack/internal/sampler/event"
	"gostack/internal/sampler/poll"
	"gostack/internal/source"
	"gostack/internal/source/perfring"
	"gostack/internal/target"
)

// Options say what to sample, and for how long.
type Options struct {
	poll.Options
	// Event is nil unless Mode is stack.Events.
	Event *event.Event
	// Yield lets the poller take over as soon as it would see more.
	Yield bool
}

// An Engine produces the samples of one profile.
type Engine struct {
	Options
	session *target.Session
	poller  *poll.Poller
	events  *events
	host    *host
	// listings are the targets as they were at the time armed.
	listings []*convert.Listing
	armed    uint64
	// kernelName is nil if there are to be no kernel frames.
	kernelName func(addr uint64) string
	ranOut     atomic.Bool
}

// A Shortage is an error for want of descriptors or of locked memory.
type Shortage struct{ error }

// New opens the rings, or says why perf events, or the event, cannot be had.
// Close must follow, unless Produce does.
func New(session *target.Session, poller *poll.Poller, options Options) (*Engine, error) {
	opened, err := openEvents(&options, session.Kernel)
	if err != nil {
		return nil, err
	}
	return &Engine{Options: options, session: session, poller: poller, events: opened, host: newHost(session, options.NoArgs)}, nil
}

// Close closes all events.
func (e *Engine) Close() { e.events.close() }

// SeesKernel reports whether threads are sampled while they are in the kernel.
func (e *Engine) SeesKernel() bool { return e.events.seesKernel }

// RanOut reports whether Produce ended because nothing was left to sample.
func (e *Engine) RanOut() bool { return e.ranOut.Load() }

// Obstacle says why perf events would show less of the targets than ptrace, or returns nil.
func (e *Engine) Obstacle(ctx context.Context) error {
	if !e.SeesKernel() && e.session.Stop != source.StopNone {
		return errors.New("perf events would miss the time in the kernel, which needs " + perfring.ForKernel)
	}
	var obstacle error
	for _, pid := range e.poller.PIDs() {
		// Attach reports a process that cannot be read.
		_ = e.poller.With(ctx, pid, func(t *target.Target) error {
			if name := (target.Held{}).In(t, t.Loaded()); name != "" {
				obstacle = needsHold(pid, name)
			} else if t.Image().Arch().Thumb {
				obstacle = errors.New("a perf sample does not tell ARM code from Thumb")
			}
			return nil
		})
	}
	return obstacle
}

func needsHold(pid int, runtime string) error {
	return fmt.Errorf("process %d runs %s, of which a perf sample shows too little", pid, runtime)
}

// Attach opens the events on the poller's targets, and with Tree on their descendants.
func (e *Engine) Attach(ctx context.Context) error {
	e.kernelName = e.kernelNames()
	roots := e.poller.PIDs()
	var attached []int
	// Later children inherit the events, so the searches soon catch up.
	for fresh, searches := roots, 0; len(fresh) > 0; searches++ {
		for _, pid := range fresh {
			if err := e.attach(ctx, pid, slices.Contains(roots, pid)); err != nil {
				return err
			}
		}
		attached = append(attached, fresh...)
		fresh = nil
		if e.Tree && searches < maxSearches {
			fresh = slices.DeleteFunc(procfs.Descendants(roots...), func(pid int) bool {
				return pid == unix.Getpid() || slices.Contains(attached, pid)
			})
		}
	}
	for _, pid := range attached {
		if listing := e.list(ctx, pid); listing != nil {
			e.listings = append(e.listings, listing)
		}
	}
	e.armed = now()
	return nil
}

// attach opens the events on one process. Only a shortage, or a failure with a
// process that the user named, is an error.
func (e *Engine) attach(ctx context.Context, pid int, named bool) error {
	err := e.poller.With(ctx, pid, func(t *target.Target) error {
		if err := t.Image().Kernel.Check(); err != nil {
			return err
		}
		var triggers []event.Trigger
		if e.Event != nil {
			t.Remap()
			var err error
			// A descendant may well be another program, without the function.
			if triggers, err = e.Event.Triggers(t); err != nil && named {
				return fmt.Errorf("process %d: %w", pid, err)
			}
		}
		return e.events.attach(t.Image(), triggers)
	})
	var shortage Shortage
	switch {
	case err == nil || errors.Is(err, source.ErrGone):
		return nil
	case named || errors.As(err, &shortage):
		return err
	}
	e.poller.Note(fmt.Sprintf("cannot follow %d: %v", pid, err))
	return nil
}

// list returns a process as it is now, or nil if it has gone.
func (e *Engine) list(ctx context.Context, pid int) *convert.Listing {
	listing := &convert.Listing{PID: pid}
	err := e.poller.With(ctx, pid, func(t *target.Target) (err error) {
		image := t.Image()
		proc := image.Kernel.Proc()
		listing.Name = proc.Stat.Name
		listing.Parent = proc.Stat.Parent
		listing.Threads = nil
		tids, _ := image.Threads.TIDs() // Mappings says why there are none.
		for _, tid := range tids {
			// A thread that is exiting may have had its last record.
			if stat, err := proc.Tasks.Stat(fmt.Sprintf("%d/stat", tid)); err == nil && !stat.Exiting() {
				running := stat.State == 'R' || stat.State == 't' && pid == e.Until
				listing.Threads = append(listing.Threads, convert.ListedThread{TID: tid, Name: stat.Name, Running: running})
			}
		}
		listing.Mappings, err = image.Mappings()
		return err
	})
	if err != nil || len(listing.Threads) == 0 {
		return nil
	}
	return listing
}

// now returns the time as records give it, which no time namespace shifts.
func now() uint64 {
	var clock unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &clock) // Every kernel has this clock.
	return uint64(time.Duration(clock.Nano()) - ownClockOffset())
}
