package dump

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"gostack/internal/runtimes"
	"gostack/internal/target"
	"gostack/internal/target/trace"
	"gostack/stack"
)

// ErrNoThreads means that no thread matched the selection.
var ErrNoThreads = errors.New("no thread matches --thread")

var errNotReached = errors.New("the deadline passed before it could be read; raise --deadline")

// assemble puts what is known into the snapshot. It reads nothing of a target.
func (d *dump) assemble(snapshot *stack.Snapshot) []Failure {
	snapshot.System = d.Sample.OfHost()
	snapshot.WatchUS = d.Watch.Microseconds()

	d.mu.Lock()
	defer d.mu.Unlock()
	snapshot.Deadlocks = d.deadlocks
	snapshot.LikelyDeadlocks = d.likelyDeadlocks
	var failures []Failure
	for _, r := range d.readings {
		if err := r.failure(); err != nil {
			failures = append(failures, Failure{PID: r.header.PID, Err: err})
		} else {
			snapshot.Processes = append(snapshot.Processes, r.assemble())
		}
	}
	if d.Sample.Thread && !d.waitsKnown {
		snapshot.Notes = append(snapshot.Notes, "the deadline passed before all waits and deadlocks were worked out")
	}
	return failures
}

// failure says why there is nothing to show of a process, or returns nil.
func (r *reading) failure() error {
	switch {
	case r.err != nil:
		return r.err
	case !r.finished && r.listed == nil:
		return errNotReached
	case r.finished && len(r.threads) == 0:
		return ErrNoThreads
	}
	return nil
}

func (r *reading) assemble() *stack.Process {
	p := r.header
	p.Notes = slices.Clone(p.Notes)
	names := &namer{session: r.session, named: map[namedKey][]stack.Frame{}}
	missed := 0
	for i, tid := range r.order() {
		t := r.threads[tid]
		switch {
		case t != nil && !t.Gone:
			assembled := t.assemble(i+1, names)
			if !r.NoArgs {
				assembled.Command = t.Runtime.Command
			}
			p.Threads = append(p.Threads, assembled)
		case t == nil && !r.finished && r.session.Select == nil:
			missed++
			p.Threads = append(p.Threads, missedThread(tid, i+1))
		}
	}
	switch {
	case missed > 0:
		p.Notes = append(p.Notes, fmt.Sprintf("the deadline passed with %d of its threads not captured", missed))
	case !r.finished:
		p.Notes = append(p.Notes, "the deadline passed before it was read to the end; threads or goroutines may be missing")
	}
	if r.session.Select != nil {
		p.AllThreads = len(r.order())
	}
	p.Goroutines, p.Tasks = r.tasks.assemble(names)
	r.leaks.assemble(&p, names)
	p.Modules = target.Modules(names.traces...)
	if p.Signal != nil {
		p.Threads = moveToFront(p.Threads, func(t *stack.Thread) bool { return t.TID == p.Signal.TID })
	}
	return &p
}

func (t *thread) assemble(number int, names *namer) *stack.Thread {
	assembled := &stack.Thread{
		TID: t.TID, Number: number, Name: t.Name, RuntimeName: t.Runtime.Name, State: string(t.State), Capture: t.Capture,
		Note: joinNotes(t.Note, string(t.Runtime.Doubt)), HoldsGIL: t.Runtime.HoldsGIL, Test: t.Runtime.Test,
		RuntimeState: t.Runtime.State, Virtual: t.Runtime.Virtual,
		Wait: t.wait, Watch: t.watch, Sched: t.sched, Counters: t.counters,
		End: t.Trace.End, Kernel: names.session.KernelFrames(t.Thread), Frames: names.frames(t.Trace, nil),
	}
	if task := t.Runtime.Task; task.Kind != nil && task.Kind.Native() {
		assembled.Goroutine = task.ID
	}
	return assembled
}

func joinNotes(first, second string) string {
	if first != "" && second != "" {
		return first + "; " + second
	}
	return cmp.Or(first, second)
}

// missedThread stands for a thread whose turn had not come by the deadline.
func missedThread(tid, number int) *stack.Thread {
	return &stack.Thread{
		TID: tid, Number: number, State: "unknown", Capture: stack.CaptureNone, End: stack.NotCaptured,
		Note: "the deadline passed", Frames: []stack.Frame{},
	}
}

// order lists the threads by id, but the main thread first.
func (r *reading) order() []int {
	tids := slices.AppendSeq(slices.Clone(r.listed), maps.Keys(r.threads))
	slices.Sort(tids)
	return moveToFront(slices.Compact(tids), func(tid int) bool { return tid == r.header.PID })
}

func moveToFront[T int | *stack.Thread](list []T, chosen func(T) bool) []T {
	i := slices.IndexFunc(list, chosen)
	if i <= 0 {
		return list
	}
	return slices.Concat(list[i:i+1], list[:i], list[i+1:])
}

// A namer names each trace of a process once, so that equal stacks share their frames.
type namer struct {
	session *target.Session
	named   map[namedKey][]stack.Frame
	// traces are all that it has named.
	traces []*trace.Trace
}

type namedKey struct {
	trace *trace.Trace
	kind  *runtimes.TaskKind
}

func (n *namer) frames(walked *trace.Trace, kind *runtimes.TaskKind) []stack.Frame {
	key := namedKey{trace: walked, kind: kind}
	frames, known := n.named[key]
	if !known {
		frames = n.session.Frames(walked, kind)
		n.named[key] = frames
		n.traces = append(n.traces, walked)
	}
	return frames
}
