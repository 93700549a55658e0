package snapshot

import (
	"errors"
	"fmt"
	"slices"

	"gostack/internal/source/gauges"
	"gostack/stack"
)

// ErrNoThreads means that no thread matched the selection.
var ErrNoThreads = errors.New("no thread matches --thread")

// assemble puts what is known into the snapshot. It reads nothing of a target.
func (d *dump) assemble(snapshot *stack.Snapshot) (failures []Failure) {
	if d.Sample.System {
		snapshot.System = gauges.System()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	snapshot.WatchUS, snapshot.Deadlocks = d.Watch.Microseconds(), d.deadlocks
	snapshot.LikelyDeadlocks = d.likely
	for _, r := range d.readings {
		switch {
		case r.err != nil:
			failures = append(failures, Failure{r.process.PID, r.err})
		case !r.finished && r.listed == nil:
			failures = append(failures, Failure{r.process.PID, errors.New("the deadline passed before it could be read; raise --deadline")})
		case r.finished && len(r.threads) == 0:
			failures = append(failures, Failure{r.process.PID, ErrNoThreads})
		default:
			snapshot.Processes = append(snapshot.Processes, r.assemble())
		}
	}
	if !d.waitsKnown && d.Sample.Thread {
		snapshot.Notes = append(snapshot.Notes, "the deadline passed before all waits and deadlocks were worked out")
	}
	return failures
}

func (r *reading) assemble() *stack.Process {
	p := r.process
	named := map[*Trace][]stack.Frame{}
	var traces []*Trace
	missed := 0
	for i, tid := range r.order() {
		t := r.threads[tid]
		if t == nil && !r.finished && r.Select == nil {
			missed++
			p.Threads = append(p.Threads, &stack.Thread{
				TID: tid, Number: i + 1, State: "unknown", Capture: stack.CaptureNone, End: stack.NotCaptured,
				Note: "the deadline passed", Frames: []stack.Frame{},
			})
		}
		if t == nil || t.Gone {
			continue
		}
		if named[t.Trace] == nil {
			named[t.Trace], traces = r.Frames(t.Trace), append(traces, t.Trace)
		}
		p.Threads = append(p.Threads, &stack.Thread{
			TID: tid, Number: i + 1, Name: t.Name, State: t.State, Capture: t.Capture, Note: t.Note, Goroutine: t.Goroutine,
			Wait: t.wait, Watch: t.watch, Sched: t.sched, Counters: t.counters,
			End: t.Trace.End, Kernel: r.KernelFrames(t.Thread), Frames: named[t.Trace],
		})
	}
	if p.Notes = slices.Clone(p.Notes); missed > 0 {
		p.Notes = append(p.Notes, fmt.Sprintf("the deadline passed with %d of its threads not captured", missed))
	} else if !r.finished {
		p.Notes = append(p.Notes, "the deadline passed before it was read to the end; threads or goroutines may be missing")
	}
	goroutines, more := r.groups.finish(r.Session)
	p.Goroutines, p.Modules = goroutines, Modules(append(traces, more...)...)
	if p.Signal != nil {
		// The thread that took the fatal signal comes first.
		if i := slices.IndexFunc(p.Threads, func(t *stack.Thread) bool { return t.TID == p.Signal.TID }); i > 0 {
			p.Threads = slices.Concat(p.Threads[i:i+1], p.Threads[:i], p.Threads[i+1:])
		}
	}
	return &p
}

// order lists the threads by id, but the main thread first.
func (r *reading) order() []int {
	tids := slices.Clone(r.listed)
	for tid := range r.threads {
		tids = append(tids, tid)
	}
	slices.Sort(tids)
	tids = slices.Compact(tids)
	if i := slices.Index(tids, r.process.PID); i > 0 {
		tids = slices.Insert(slices.Delete(tids, i, i+1), 0, r.process.PID)
	}
	return tids
}
