// Package dump takes one dump of some processes, or of a core. run is the list
// of its steps. It owns the deadline, and reads no process by itself: that is
// the job of packages target and waits.
package dump

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"gostack/internal/host"
	"gostack/internal/source"
	"gostack/internal/source/gauges"
	"gostack/internal/target"
	"gostack/stack"
)

// A Request says what a dump holds beside stacks.
type Request struct {
	// Lineage adds each process's parent, and NoArgs leaves out its command line.
	Lineage, NoArgs bool
	// Leaks adds the tasks that can never wake, for which all threads are held at once.
	Leaks bool
	// OnlyBlocked stops no running thread, and a blocked one only if its stack needs that.
	OnlyBlocked bool
	Watch       time.Duration
	Sample      gauges.Set
	Tags        map[string]string
}

// A Failure is a process that could not be dumped.
type Failure struct {
	PID int
	Err error
}

// A dump is the state of one dump. Its steps run in the background and add to
// it under mu, so that what is known can be had at any time, even if a step is
// stuck in the kernel.
type dump struct {
	Request
	session  *target.Session
	readings []*reading
	// isLive is false for a core.
	isLive bool

	mu                         sync.Mutex
	deadlocks, likelyDeadlocks []stack.Deadlock
	// waitsKnown is set once the waits and deadlocks are worked out.
	waitsKnown bool
}

// descriptorsPerProcess is how many an open live image takes.
const descriptorsPerProcess = 4

// Live dumps live processes. When ctx ends, it returns what is known by then.
func Live(ctx context.Context, session *target.Session, pids []int, request Request) (*stack.Snapshot, []Failure) {
	d := &dump{Request: request, session: session, isLive: true}
	mayStayOpen := host.SpareDescriptors() / descriptorsPerProcess
	for i, pid := range pids {
		d.readings = append(d.readings, &reading{
			dump: d, header: stack.Process{PID: pid},
			live: session.Follow(pid, session.Open), suspends: i >= mayStayOpen,
		})
	}
	return d.run(ctx, (*reading).readLive)
}

// Image dumps an image that is not live. What its source says of the process is in header.
func Image(ctx context.Context, session *target.Session, image source.Image, header stack.Process, request Request) (*stack.Snapshot, []Failure) {
	d := &dump{Request: request, session: session}
	if request.NoArgs {
		header.Args = nil
	}
	d.readings = []*reading{{dump: d, header: header}}
	return d.run(ctx, func(r *reading, ctx context.Context) error {
		attached, err := session.Attach(image)
		if err != nil {
			return err
		}
		return r.read(ctx, attached)
	})
}

func (d *dump) run(ctx context.Context, read func(*reading, context.Context) error) (*stack.Snapshot, []Failure) {
	hostname, _ := os.Hostname() // A dump without it is still of use.
	snapshot := &stack.Snapshot{Version: stack.Version, Host: hostname, Time: time.Now().UTC().Truncate(time.Millisecond), Tags: d.Tags}

	done := make(chan struct{})
	go func() {
		defer close(done)
		d.each(func(r *reading) { r.finish(ctx, read(r, ctx)) })
		d.watch(ctx)
		d.explainWaits(ctx)
		d.findLeaks(ctx)
	}()
	await(ctx, done)
	for _, path := range d.session.WaitForNames(ctx) {
		snapshot.Notes = append(snapshot.Notes, fmt.Sprintf("the deadline passed before all names and lines were read from %s", path))
	}
	failures := d.assemble(snapshot)

	go func() {
		<-done
		for _, r := range d.readings {
			r.close()
		}
	}()
	return snapshot, failures
}

// await waits for the steps, and gives them a moment to notice a deadline.
func await(ctx context.Context, done <-chan struct{}) {
	const grace = 100 * time.Millisecond
	select {
	case <-done:
		return
	case <-ctx.Done():
	}
	select {
	case <-done:
	case <-time.After(grace):
	}
}

// each works on a few processes at once. One that takes long gives up its
// turn, so that a stuck process delays no other.
func (d *dump) each(work func(*reading)) {
	const atOnce, longestTurn = 4, time.Second
	var running sync.WaitGroup
	turns := make(chan struct{}, atOnce)
	for _, r := range d.readings {
		turns <- struct{}{}
		endTurn := sync.OnceFunc(func() { <-turns })
		running.Go(func() {
			overdue := time.AfterFunc(longestTurn, endTurn)
			work(r)
			overdue.Stop()
			endTurn()
		})
	}
	running.Wait()
}

// update changes what assemble reads.
func (d *dump) update(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}
