package snapshot

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"gostack/internal/source"
	"gostack/internal/source/gauges"
	"gostack/internal/waits"
	"gostack/internal/waits/kernel"
	"gostack/stack"
)

// A Request says what a dump holds beside stacks.
type Request struct {
	// Lineage adds each process's parent and, unless NoArgs is set, its command line.
	Lineage, NoArgs bool
	Watch           time.Duration
	Sample          gauges.Set
	Tags            map[string]string
}

// A Failure is a process that could not be dumped.
type Failure struct {
	PID int
	Err error
}

// A dump is the state of one call of Dump. Its steps run in the background
// and add to it under mu, so that what is known can be had at any time, even
// if a step is stuck in the kernel.
type dump struct {
	*Session
	Request
	// imaged is set if the source is not a live process.
	imaged    bool
	mu        sync.Mutex
	readings  []*reading
	deadlocks []stack.Deadlock
	likely    []stack.Deadlock
	// waitsKnown is set once the waits and deadlocks are worked out.
	waitsKnown bool
}

// Dump dumps live processes. When ctx ends, it returns what is known by then.
func (s *Session) Dump(ctx context.Context, pids []int, request Request) (*stack.Snapshot, []Failure) {
	d := &dump{Session: s, Request: request}
	for _, pid := range pids {
		d.readings = append(d.readings, &reading{dump: d, process: stack.Process{PID: pid}})
	}
	return d.run(ctx, (*reading).readLive)
}

// DumpImage dumps a source that is not a live process. What the source says of
// the process is in header.
func (s *Session) DumpImage(ctx context.Context, src source.Source, header stack.Process, request Request) (*stack.Snapshot, []Failure) {
	d := &dump{Session: s, Request: request, imaged: true}
	d.readings = []*reading{{dump: d, process: header}}
	return d.run(ctx, func(r *reading, ctx context.Context) error { return r.read(ctx, src) })
}

// grace is how long steps get to notice that the deadline has passed.
const grace = 100 * time.Millisecond

func (d *dump) run(ctx context.Context, read func(*reading, context.Context) error) (*stack.Snapshot, []Failure) {
	host, _ := os.Hostname()
	snapshot := &stack.Snapshot{Version: stack.Version, Host: host, Time: time.Now().UTC().Truncate(time.Millisecond), Tags: d.Tags}
	done := make(chan struct{})
	go func() {
		defer close(done)
		d.each(func(r *reading) {
			err := read(r, ctx)
			r.update(func() { r.err, r.finished = err, ctx.Err() == nil })
		})
		d.watch(ctx)
		d.explainWaits(ctx)
	}()
	select {
	case <-done:
	case <-ctx.Done():
		select {
		case <-done:
		case <-time.After(grace):
		}
	}
	for _, path := range d.WaitForNames(ctx) {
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

// each works on a few processes at once, so that a stuck one delays no other.
func (d *dump) each(work func(*reading)) {
	var running sync.WaitGroup
	slots := make(chan struct{}, 4)
	for _, r := range d.readings {
		slots <- struct{}{}
		free := sync.OnceFunc(func() { <-slots })
		running.Go(func() {
			defer free()
			defer time.AfterFunc(time.Second, free).Stop()
			work(r)
		})
	}
	running.Wait()
}

func (d *dump) explainWaits(ctx context.Context) {
	view := kernel.New(ctx)
	defer view.Close()
	analysis := waits.New(ctx, view)
	if d.imaged {
		analysis = waits.New(ctx, nil)
	}
	var deadlocks, likely []stack.Deadlock
	if d.Sample.Thread {
		for _, r := range d.readings {
			if r.err == nil && r.target != nil {
				r.describeWaits(analysis)
			}
		}
		deadlocks, likely = analysis.Deadlocks()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.likely = likely
	d.deadlocks, d.waitsKnown = deadlocks, ctx.Err() == nil
}
