// Package recorder turns the events of any producer into the records of a
// profile. It names stacks and gives out ids. It reads no process, and does not
// know how a sample was taken.
package recorder

import (
	"cmp"
	"context"
	"slices"
	"time"

	"gostack/internal/profile"
	"gostack/internal/runtimes"
	"gostack/internal/target"
	"gostack/internal/target/trace"
	"gostack/stack"
)

// A Namer names traces. A target.Session is one.
type Namer interface {
	WaitForNames(ctx context.Context) (unfinished []string)
	Frames(walked *trace.Trace, kind *runtimes.TaskKind) []stack.Frame
	Warn(message string)
}

// A Recorder records one profile. It is not safe for concurrent use.
type Recorder struct {
	namer   Namer
	emit    func(*stack.Record)
	tracks  tracks
	catalog *profile.Catalog
	summary stack.Summary
	// samples are those of the next tick.
	samples []stack.Sample

	// stacks and olderStacks cache the ids of traces, each for cachePeriod. A
	// trace keeps its files mapped, so those of ended processes must not stay.
	stacks, olderStacks map[stackKey]int
	cacheExpires        time.Time

	nameDeadline time.Duration
	// slowNames is set while names that missed their deadline are still being read.
	slowNames bool

	// renewal is nil unless ids are given out afresh from time to time.
	renewal *renewal
}

const cachePeriod = time.Second

type stackKey struct {
	trace *trace.Trace
	kind  *runtimes.TaskKind
	// kernel is the identity of the kernel's frames.
	kernel string
}

// New emits the header of a profile. nameDeadline bounds a wait for names, unless it is 0.
func New(namer Namer, header *stack.Header, nameDeadline time.Duration, emit func(*stack.Record)) *Recorder {
	emit(&stack.Record{Version: stack.Version, Profile: header})
	return &Recorder{
		namer: namer, emit: emit, nameDeadline: nameDeadline,
		tracks: tracks{emit: emit, processes: map[int]*process{}}, catalog: profile.NewCatalog(emit), stacks: map[stackKey]int{},
	}
}

// Record waits for the names that some batches need, and emits their records.
func (r *Recorder) Record(batches []*Batch) {
	r.awaitNames()
	if now := time.Now(); now.After(r.cacheExpires) {
		r.olderStacks = r.stacks
		r.stacks = map[stackKey]int{}
		r.cacheExpires = now.Add(cachePeriod)
		r.catalog.Trim()
	}
	for _, b := range batches {
		for _, e := range b.Events {
			e.record(r)
		}
	}
}

// Summary says how the sampling has gone in some time.
func (r *Recorder) Summary(elapsed time.Duration) stack.Summary {
	summary := r.summary
	summary.DurationUS = elapsed.Microseconds()
	return summary
}

// End emits the last record, and returns it.
func (r *Recorder) End(elapsed time.Duration) stack.Summary {
	summary := r.Summary(elapsed)
	r.emit(&stack.Record{End: &summary})
	return summary
}

func (e Exec) record(r *Recorder) { r.tracks.begin(e.Program) }

func (e Exit) record(r *Recorder) { r.tracks.end(e.ThreadID) }

func (e Note) record(r *Recorder) { r.emit(&stack.Record{Note: string(e)}) }

func (e Gauges) record(r *Recorder) {
	g := e.Gauges
	switch {
	case e.Of.TID != 0:
		g.Thread = r.tracks.latest(e.Of)
		if g.Thread == 0 {
			return // The thread has never been sampled.
		}
	case e.Of.PID != 0:
		g.Process = r.tracks.processID(e.Of.PID)
	}
	r.emit(&stack.Record{Gauges: &g})
}

func (e *Sample) record(r *Recorder) {
	sample := e.Sample
	sample.Thread = r.tracks.of(e)
	sample.Stack = r.stackID(e)
	r.samples = append(r.samples, sample)
}

func (e *Tick) record(r *Recorder) {
	for i := range e.Taken {
		e.Taken[i].record(r)
	}
	tick := e.Tick
	tick.Samples = r.samples
	r.samples = nil
	var same []int
	for _, thread := range e.Standing {
		// The thread's only sample may have been in a tick that was dropped.
		if track := r.tracks.latest(thread); track != 0 {
			same = append(same, track)
		}
	}
	slices.Sort(same)
	tick.Same = profile.Ranges(same)
	profile.Count(&r.summary, &tick)
	r.emit(&stack.Record{Tick: &tick})
	r.renewAfter(&tick)
}

func (r *Recorder) stackID(s *Sample) int {
	key := stackKey{trace: s.Trace, kind: cmp.Or(s.Kind, s.Runs)}
	if len(s.Kernel) > 0 {
		key.kernel = string(stack.AppendKey(nil, s.Kernel, stack.Complete))
	}
	if id := r.stacks[key]; id != 0 {
		return id
	}
	id := r.olderStacks[key]
	if id == 0 {
		frames := slices.Concat(s.Kernel, r.namer.Frames(s.Trace, key.kind))
		id = r.catalog.Stack(frames, target.Modules(s.Trace), s.Trace.End)
	}
	r.stacks[key] = id
	return id
}

// awaitNames waits for the deadline once. While the same names are still being
// read after that, it waits only a moment each time.
func (r *Recorder) awaitNames() {
	const moment = 100 * time.Millisecond
	patience := r.nameDeadline
	if r.slowNames {
		patience = min(patience, moment)
	}
	ctx := context.Background()
	if patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	unfinished := r.namer.WaitForNames(ctx)
	slow := len(unfinished) > 0
	switch {
	case slow && !r.slowNames:
		note := "the deadline passed before all names and lines were read from " + unfinished[0]
		r.namer.Warn(note)
		Note(note).record(r)
	case !slow && r.slowNames:
		// The stacks so far can have better names now.
		clear(r.stacks)
		clear(r.olderStacks)
	}
	r.slowNames = slow
}
