package snapshot

import (
	"context"
	"errors"
	"maps"
	"slices"

	"gostack/internal/procfs"
	"gostack/internal/source"
	"gostack/internal/source/gauges"
	"gostack/internal/source/live"
	"gostack/internal/waits"
	"gostack/internal/waits/kernel"
	"gostack/stack"
)

// A reading is the dump of one process, so far.
type reading struct {
	*dump
	live   *live.Process
	target *Target

	// The dump's lock guards these.
	process  stack.Process
	listed   []int
	threads  map[int]*threadReading
	groups   groups
	finished bool
	err      error
}

type threadReading struct {
	*Thread
	wait     *stack.Wait
	watch    *stack.Watch
	sched    *stack.Sched
	counters *stack.Counters
}

func (r *reading) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *reading) note(notes ...string) {
	r.update(func() { r.process.Notes = append(r.process.Notes, notes...) })
}

func (r *reading) close() {
	if r.live != nil {
		r.live.Close()
		r.live = nil
	}
}

// maxImages bounds the tries at a process that keeps calling execve.
const maxImages = 20

func (r *reading) readLive(ctx context.Context) (err error) {
	for attempt := 1; ; attempt++ {
		r.close()
		if r.live, err = live.Open(r.process.PID); err != nil {
			return err
		}
		r.update(func() { r.process.Name = r.live.Stat.Name })
		err = r.read(ctx, r.live)
		if !errors.Is(err, live.ErrReplaced) || attempt == maxImages || ctx.Err() != nil {
			break
		}
	}
	switch {
	case err == nil:
		r.readGauges()
	case !r.live.Dead() || !r.hasStacks():
	case errors.Is(err, live.ErrReplaced):
		r.note("it called execve during the dump; these stacks are from before")
		return nil
	case errors.Is(err, live.ErrGone):
		r.note("it exited during the dump")
		return nil
	}
	return err
}

func (r *reading) hasStacks() bool {
	return slices.ContainsFunc(r.present(), func(t *threadReading) bool { return t.Capture != stack.CaptureNone })
}

// present returns the threads that did not exit before their turn, in order.
func (r *reading) present() []*threadReading {
	var threads []*threadReading
	for _, tid := range slices.Sorted(maps.Keys(r.threads)) {
		if t := r.threads[tid]; !t.Gone {
			threads = append(threads, t)
		}
	}
	return threads
}

func (r *reading) read(ctx context.Context, src source.Source) (err error) {
	r.update(func() {
		r.process.Arch, r.listed, r.threads = src.Arch().Name, nil, map[int]*threadReading{}
		r.groups = groups{apart: r.Goroutines == All, byKey: map[groupKey]*group{}, uptime: src.Uptime()}
	})
	if r.target, err = r.Attach(src); err != nil {
		return err
	}
	wanted := r.Goroutines != None
	err = r.target.Capture(ctx, Round{
		// A stop makes a thread run, which would hide whether it runs by itself.
		Goroutines: wanted, Gentle: r.Watch > 0 && r.Stop == source.StopEach, Baseline: r.Watch > 0,
		Listed: func(tids []int) { r.update(func() { r.listed = tids }) },
		Thread: r.keep,
	})
	if err != nil || !wanted {
		return err
	}
	failure := r.target.Goroutines(ctx, func(g Goroutine) {
		r.update(func() {
			if r.Select == nil || r.threads[g.TID] != nil {
				r.groups.add(g)
			}
		})
	})
	r.update(func() { r.process.LongestPauseUS = max(r.process.LongestPauseUS, r.target.longestPause.Microseconds()) })
	if failure != nil {
		r.note("its goroutines cannot be shown: " + failure.Error())
	}
	if r.live != nil && r.target.golang.module != nil {
		return r.live.Check()
	}
	return nil
}

func (r *reading) keep(t *Thread) {
	r.mu.Lock()
	defer r.mu.Unlock()
	earlier := r.threads[t.TID]
	// A second capture is for a longer stack. If it gives none, the first stands.
	if earlier != nil && t.Capture == stack.CaptureNone && t.Attempt > 0 {
		return
	}
	r.threads[t.TID] = &threadReading{Thread: t}
	r.process.LongestPauseUS = max(r.process.LongestPauseUS, t.Pause.Microseconds())
}

func (r *reading) readGauges() {
	dir := r.live.Dir
	var header stack.Process
	if r.Lineage {
		if header.Parent = r.live.Stat.Parent; !r.NoArgs {
			header.Args = procfs.Args(r.live.PID)
		}
	}
	if r.Sample.Memory {
		header.Memory = gauges.Memory(dir)
	}
	if r.Sample.Task {
		header.Task = gauges.Task(dir)
	}
	r.update(func() {
		r.process.Parent, r.process.Args, r.process.Memory, r.process.Task = header.Parent, header.Args, header.Memory, header.Task
	})
	if r.Sample.Thread {
		r.note(kernel.Limits(dir)...)
	}
	for tid, t := range r.threads {
		if r.Sample.Sched {
			sched := gauges.Sched(r.live.Tasks, tid)
			r.update(func() { t.sched = sched })
		}
	}
}

func (r *reading) describeWaits(analysis *waits.Analysis) {
	threads := r.present()
	p := r.target.WaitingProcess(r.process.PID, r.process.Name)
	for _, t := range threads {
		p.Threads = append(p.Threads, r.target.WaitingThread(t.Thread))
	}
	analysis.Describe(p)
	r.update(func() {
		for i, t := range threads {
			t.wait = p.Threads[i].Wait()
		}
	})
}
