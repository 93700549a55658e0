package snapshot

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/format/elffile"
	"gostack/internal/source/gauges"
	"gostack/stack"
)

const (
	watchLooks = 4
	// countingTime is how long counters count if nothing is watched.
	countingTime = 100 * time.Millisecond
)

// A watched is one thread during --watch.
type watched struct {
	*threadReading
	progress stack.Progress
	runs     uint64
	startNS  uint64
	counter  *gauges.Counter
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
	for r, threads := range all {
		r.stopWatching(threads, time.Since(start), ctx.Err() == nil)
	}
}

func (r *reading) startWatching() (threads []*watched) {
	for _, t := range r.present() {
		now, _ := r.live.Tasks.Schedstat(t.TID)
		w := &watched{threadReading: t, progress: stack.HasNotRun, runs: t.Runs, startNS: now.RunNS}
		// A thread without a stack cannot have moved from it.
		if t.Capture == stack.CaptureNone && t.State != "running" {
			w.runs = now.Runs
		}
		if r.Sample.Counters {
			var err error
			if w.counter, err = gauges.OpenCounter(t.TID); err != nil && !errors.Is(err, unix.ESRCH) {
				r.Warn(err.Error())
			}
		}
		threads = append(threads, w)
	}
	return threads
}

func (r *reading) lookAgain(ctx context.Context, threads []*watched) {
	ran := map[int]*watched{}
	var tids []int
	for _, w := range threads {
		now, err := r.live.Tasks.Schedstat(w.TID)
		switch {
		case err != nil:
			w.progress = stack.Exited
		case now.Runs != w.runs && w.progress != stack.Moving:
			w.progress, ran[w.TID], tids = stack.SameStack, w, append(tids, w.TID)
		}
	}
	if len(tids) == 0 {
		return
	}
	latest := map[int]*Thread{}
	err := r.target.Capture(ctx, Round{TIDs: tids, Gentle: true, Baseline: true, Thread: func(t *Thread) {
		r.update(func() {
			latest[t.TID] = t
			r.process.LongestPauseUS = max(r.process.LongestPauseUS, t.Pause.Microseconds())
		})
	}})
	for tid, t := range latest {
		if w := ran[tid]; t.Gone {
			w.progress = stack.Exited
		} else if w.runs = t.Runs; err != nil || t.Capture == stack.CaptureNone || !r.target.sameStack(w.Trace, t.Trace) {
			w.progress = stack.Moving
		}
	}
}

// sameStack allows the innermost pc to move within its function, as it does
// in a thread that spins.
func (t *Target) sameStack(a, b *Trace) (same bool) {
	if len(a.places) == 0 || len(b.places) == 0 ||
		!slices.EqualFunc(a.places[1:], b.places[1:], func(x, y place) bool { return x.PC == y.PC }) {
		return false
	}
	_ = elffile.Guard(func() {
		_, start, end := t.space.Function(a.places[0].PC)
		same = a.places[0].PC == b.places[0].PC || b.places[0].PC-start < end-start
	})
	return same
}

func (r *reading) stopWatching(threads []*watched, elapsed time.Duration, whole bool) {
	for _, w := range threads {
		now, _ := r.live.Tasks.Schedstat(w.TID)
		counters := w.counter.Read()
		w.counter.Close()
		share := float64(now.RunNS-min(w.startNS, now.RunNS)) / float64(elapsed)
		r.update(func() {
			if w.counters = counters; r.Watch > 0 && whole {
				w.watch = &stack.Watch{Progress: w.progress, CPU: float64(int(min(share, 1)*1000)) / 1000}
			}
		})
	}
}
