package dump

import (
	"context"
	"errors"
	"maps"
	"slices"

	"gostack/internal/procfs"
	"gostack/internal/runtimes"
	"gostack/internal/source"
	"gostack/internal/target"
	"gostack/internal/waits/kernel"
	"gostack/stack"
)

// A reading is the dump of one process, so far.
type reading struct {
	*dump
	// live is nil for a core.
	live *target.Process
	// suspends is set if the process must not keep descriptors open between the steps.
	suspends bool
	target   *target.Target
	// watchErr is the first reason why --watch could not look at the process.
	watchErr error

	// The dump's lock guards the rest.
	header  stack.Process
	listed  []int
	threads map[int]*thread
	tasks   taskGroups
	leaks   leaks
	// finished is set if the threads and tasks were read before the deadline.
	finished bool
	err      error
}

// A thread is a captured thread, with what the later steps add.
type thread struct {
	*target.Thread
	wait     *stack.Wait
	watch    *stack.Watch
	sched    *stack.Sched
	counters *stack.Counters
}

func (r *reading) note(notes ...string) {
	r.update(func() { r.header.Notes = append(r.header.Notes, notes...) })
}

func (r *reading) close() {
	if r.live != nil {
		r.live.Close()
	}
}

// kernel returns the kernel's view of the process, or nil for a core.
func (r *reading) kernel() source.Kernel { return r.target.Image().Kernel }

func (r *reading) readLive(ctx context.Context) error {
	err := r.live.Do(ctx, func(image *target.Target) error { return r.read(ctx, image) })
	if err == nil {
		r.readGauges()
		return nil
	}
	// Stacks that were all taken before the image ended are still worth showing.
	if r.live.Target() == nil || !r.kernel().Dead() || !r.hasStacks() {
		return err
	}
	switch {
	case errors.Is(err, source.ErrReplaced):
		r.note("it called execve during the dump; these stacks are from before")
	case errors.Is(err, source.ErrGone):
		r.note("it exited during the dump")
	default:
		return err
	}
	return nil
}

// read captures the threads and the tasks of one image, and drops any earlier image's.
func (r *reading) read(ctx context.Context, image *target.Target) error {
	r.target = image
	r.update(r.reset)
	defer r.collectNotes()

	withTasks := r.session.Tasks != target.NoTasks
	err := image.Capture(ctx, target.Round{
		Round: runtimes.Round{Tasks: withTasks},
		// A stop makes a thread run, which would hide whether it runs by itself.
		Gentle:   (r.Watch > 0 || r.OnlyBlocked) && r.session.Stop == source.StopEach,
		Baseline: r.Watch > 0, OnlyBlocked: r.OnlyBlocked,
		Listed: func(tids []int) { r.update(func() { r.listed = tids }) },
		Thread: r.keepThread,
	})
	if err == nil {
		err = r.explainCrash(ctx)
	}
	r.expectLeaks()
	if err != nil || !withTasks || !image.HasTasks() {
		return err
	}
	image.Tasks(ctx, r.keepTask)
	if r.live != nil {
		return r.kernel().Check()
	}
	return nil
}

func (r *reading) reset() {
	r.header.Arch = r.target.Image().Arch().Name
	if r.live != nil {
		r.header.Name = r.kernel().Proc().Stat.Name
		r.header.Notes = nil
	}
	r.header.AllGoroutines = 0
	r.header.AllTasks = 0
	r.listed = nil
	r.threads = map[int]*thread{}
	r.tasks = taskGroups{apart: r.session.Tasks == target.AllTasks}
}

func (r *reading) keepThread(t *target.Thread) {
	r.update(func() {
		r.threads[t.TID] = &thread{Thread: t}
		r.header.LongestPauseUS = max(r.header.LongestPauseUS, t.Pause.Microseconds())
	})
}

// keepTask keeps, under --thread, only the tasks of the chosen threads.
func (r *reading) keepTask(task runtimes.Task) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.session.Select == nil || r.threads[task.TID] != nil {
		r.tasks.add(&task)
	}
	switch {
	case r.session.Select == nil:
	case task.Kind.Native():
		r.header.AllGoroutines++
	default:
		r.header.AllTasks++
	}
}

// collectNotes takes over what the target has gathered during some captures.
func (r *reading) collectNotes() {
	r.update(func() {
		r.header.Notes = append(r.header.Notes, r.target.TakeNotes()...)
		r.header.LongestPauseUS = max(r.header.LongestPauseUS, r.target.LongestPause().Microseconds())
	})
}

func (r *reading) readGauges() {
	proc := r.kernel().Proc()
	var parent int
	var args []string
	if r.Lineage {
		parent = proc.Stat.Parent
	}
	if !r.NoArgs {
		args = procfs.Args(proc.PID)
	}
	figures := r.Sample.OfProcess(proc)
	r.update(func() {
		r.header.Parent = parent
		r.header.Args = args
		r.header.Memory = figures.Memory
		r.header.Task = figures.Task
	})
	if r.Sample.Thread {
		r.note(kernel.Limits(proc.Dir)...)
	}
	for tid, t := range r.threads {
		sched := r.Sample.OfThread(proc, tid, nil).Sched
		r.update(func() { t.sched = sched })
	}
}

// finish ends the first step.
func (r *reading) finish(ctx context.Context, err error) {
	r.update(func() {
		r.err = err
		r.finished = ctx.Err() == nil
	})
	switch {
	case err != nil:
		r.close()
	case r.suspends:
		r.kernel().Suspend()
	}
}

// use runs part of a later step with the process open. It returns an error,
// and runs nothing, if the process cannot be opened again.
func (r *reading) use(work func()) error {
	if r.suspends {
		if err := r.kernel().Resume(); err != nil {
			return err
		}
		defer r.kernel().Suspend()
	}
	work()
	return nil
}

// hasEnded tells the end of an image from a failure to look at it, as for want of descriptors.
func hasEnded(err error) bool {
	return errors.Is(err, source.ErrGone) || errors.Is(err, source.ErrReplaced)
}

func (r *reading) hasStacks() bool {
	return slices.ContainsFunc(r.present(), func(t *thread) bool { return t.Capture != stack.CaptureNone })
}

// present returns the threads that did not exit before their turn, in order.
func (r *reading) present() []*thread {
	var threads []*thread
	for _, tid := range slices.Sorted(maps.Keys(r.threads)) {
		if t := r.threads[tid]; !t.Gone {
			threads = append(threads, t)
		}
	}
	return threads
}
