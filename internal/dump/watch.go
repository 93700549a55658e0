package dump

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
	"gostack/internal/runtimes"
	"gostack/internal/source"
	"gostack/internal/source/gauges"
	"gostack/internal/target"
	"gostack/stack"
)

const (
	watchLooks = 4
	// countingTime is how long counters count if nothing is watched.
	countingTime = 100 * time.Millisecond
)

// A watched is one thread during --watch.
type watched struct {
	*thread
	progress stack.Progress
	// runs is how often it had been scheduled when it was last known to be at its stack.
	runs uint64
	// startNS and endNS are its processor time at the first look and at the last.
	startNS, endNS uint64
	counter        *gauges.Counter
}

// watch looks at the threads again, to tell stuck ones from slow ones.
func (d *dump) watch(ctx context.Context) {
	duration := d.Watch
	if duration == 0 && d.Sample.Counters {
		duration = countingTime
	}
	if duration == 0 {
		return
	}
	start := time.Now()
	all := map[*reading][]*watched{}
	for _, r := range d.readings {
		if r.err == nil && r.live != nil {
			all[r] = r.startWatching()
		}
	}
	for look := 1; look <= watchLooks && ctx.Err() == nil; look++ {
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(start.Add(duration * time.Duration(look) / watchLooks))):
		}
		if d.Watch > 0 {
			d.each(func(r *reading) { r.lookAgain(ctx, all[r]) })
		}
	}
	elapsed := time.Since(start)
	for r, threads := range all {
		r.stopWatching(threads, elapsed, ctx.Err() == nil)
	}
}

func (r *reading) startWatching() []*watched {
	var threads []*watched
	for _, t := range r.present() {
		threads = append(threads, &watched{thread: t, progress: stack.HasNotRun, runs: t.Runs})
	}
	r.watchErr = r.use(func() {
		for _, w := range threads {
			r.takeBaseline(w)
		}
	})
	return threads
}

func (r *reading) takeBaseline(w *watched) {
	now, _ := r.kernel().Proc().Tasks.Schedstat(w.TID) // The next look finds a thread that has exited.
	w.startNS = now.RunNS
	w.endNS = now.RunNS
	// A thread without a stack cannot have moved from it.
	if w.Capture == stack.CaptureNone && w.State != source.Running {
		w.runs = now.Runs
	}
	if !r.Sample.Counters {
		return
	}
	var err error
	w.counter, err = gauges.OpenCounter(w.TID)
	if err != nil && !errors.Is(err, unix.ESRCH) {
		r.session.Warn(err.Error())
	}
}

func (r *reading) lookAgain(ctx context.Context, threads []*watched) {
	if len(threads) == 0 {
		return
	}
	err := r.use(func() {
		r.recapture(ctx, r.thoseThatRan(threads))
		for _, watcher := range r.tasks.watchers() {
			watcher.Look(ctx)
		}
		r.collectNotes()
	})
	r.watchErr = cmp.Or(r.watchErr, err)
}

// thoseThatRan returns the threads that have run since the last look, and are not yet known to move.
func (r *reading) thoseThatRan(threads []*watched) []*watched {
	var ran []*watched
	for _, w := range threads {
		now, err := r.kernel().Proc().Tasks.Schedstat(w.TID)
		if procfs.Gone(err) {
			w.progress = stack.Exited
			continue
		}
		if err != nil {
			r.watchErr = cmp.Or(r.watchErr, err)
			continue
		}
		w.endNS = now.RunNS
		if now.Runs != w.runs && w.progress != stack.Moving {
			w.progress = stack.SameStack
			ran = append(ran, w)
		}
	}
	return ran
}

// recapture finds out which of some threads have left their stacks.
func (r *reading) recapture(ctx context.Context, threads []*watched) {
	if len(threads) == 0 {
		return
	}
	var tids []int
	for _, w := range threads {
		tids = append(tids, w.TID)
	}
	latest := map[int]*target.Thread{}
	err := r.target.Capture(ctx, target.Round{
		TIDs: tids, Gentle: true, Baseline: true,
		Thread: func(t *target.Thread) { latest[t.TID] = t },
	})
	r.collectNotes()
	for _, w := range threads {
		t := latest[w.TID]
		switch {
		case t == nil:
		case t.Gone:
			w.progress = stack.Exited
		case err != nil || !r.target.SameStack(w.Trace, t.Trace):
			w.progress = stack.Moving
		default:
			w.runs = t.Runs
		}
	}
}

// stopWatching records the outcome. whole is false if the deadline cut the watch short.
func (r *reading) stopWatching(threads []*watched, elapsed time.Duration, whole bool) {
	judged := r.Watch > 0 && whole
	ended := hasEnded(r.watchErr)
	if judged && r.watchErr != nil && !ended {
		r.note("it could not be watched: " + r.watchErr.Error())
		judged = false
	}
	for _, w := range threads {
		if ended {
			w.progress = stack.Exited
		}
		counters := w.counter.Read()
		w.counter.Close()
		share := float64(w.endNS-min(w.startNS, w.endNS)) / float64(elapsed)
		r.update(func() {
			w.counters = counters
			if judged {
				w.watch = &stack.Watch{Progress: w.progress, CPU: math.Floor(min(share, 1)*1000) / 1000}
			}
		})
	}
	if judged {
		r.update(r.markTasks)
	}
}

func (gs *taskGroups) watchers() []runtimes.Watcher {
	var watchers []runtimes.Watcher
	for _, g := range gs.all {
		if g.watcher != nil && !slices.Contains(watchers, g.watcher) {
			watchers = append(watchers, g.watcher)
		}
	}
	return watchers
}

// progresses are in order, from the least progress to the most.
var progresses = []stack.Progress{stack.HasNotRun, stack.SameStack, stack.Moving, stack.Exited}

// markTasks gives each group the outcome of the watch, after the threads have theirs.
func (r *reading) markTasks() {
	for _, g := range r.tasks.all {
		if g.watcher == nil {
			continue
		}
		ids := map[stack.Progress][]uint64{}
		for _, m := range g.members {
			progress := r.progressOf(g, m)
			ids[progress] = append(ids[progress], m.id)
		}
		g.watch = &stack.GroupWatch{}
		for _, progress := range progresses {
			switch part := ids[progress]; {
			case len(part) == len(g.members):
				g.watch.Progress = progress
			case len(part) > 0:
				slices.Sort(part)
				g.watch.Parts = append(g.watch.Parts, stack.WatchedPart{Progress: progress, IDs: part})
			}
		}
	}
}

func (r *reading) progressOf(g *taskGroup, m member) stack.Progress {
	if hasEnded(r.watchErr) {
		return stack.Exited
	}
	progress := g.watcher.Progress(m.id)
	// A runtime does not see what a task does inside a system call, or in C.
	if t := r.threads[m.tid]; g.inKernel && progress == stack.HasNotRun && t != nil && t.watch != nil {
		return t.watch.Progress
	}
	return progress
}
