package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"gostack/internal/profile"
	"gostack/stack"
)

// A replay gives ids to what some ticks use, as a recorder would have.
type replay struct {
	emit      func(*stack.Record)
	startUS   int64
	catalog   *profile.Catalog
	stacks    map[*Stack]int
	processes map[*stack.Program]int
	// tracks and latest go by the ids of the whole profile.
	tracks  map[int]int
	latest  map[int]Sample
	summary stack.Summary
}

// Replay gives emit a profile of its own, with the ticks between two times. Those
// count from the start of the whole profile, as do the times in the incident.
func (h *History) Replay(from, to time.Duration, incident stack.Incident, emit func(*stack.Record)) {
	r := &replay{
		emit: emit, catalog: profile.NewCatalog(emit), latest: maps.Clone(h.before),
		stacks: map[*Stack]int{}, processes: map[*stack.Program]int{}, tracks: map[int]int{},
	}
	first := h.firstFrom(from)
	for _, t := range h.ticks[:first] {
		r.remember(t)
	}
	r.startUS = max(from.Microseconds(), 0)
	if first < len(h.ticks) {
		// A tick stands for time before it. A header's time is in milliseconds.
		t := h.ticks[first]
		r.startUS = max(t.AtUS-t.Weight*h.Header.Period().Microseconds(), 0) / 1000 * 1000
	}

	emit(&stack.Record{Version: stack.Version, Profile: r.header(h.Header, incident)})
	for _, note := range h.notes {
		emit(&stack.Record{Note: note})
	}
	if h.squeezed && first == 0 {
		emit(&stack.Record{Note: fmt.Sprintf("older ticks did not fit in the recorder's %d MiB; a lower --rate keeps a longer time", MostBytes>>20)})
	}
	endUS := to.Microseconds()
	for _, t := range h.ticks[first:] {
		r.gauges(t.gauges)
		r.tick(t)
		endUS = max(endUS, t.AtUS)
	}
	r.gauges(h.next.gauges)
	r.summary.DurationUS = endUS - r.startUS
	emit(&stack.Record{End: &r.summary})
}

// firstFrom returns the index of the first tick at some time or later.
func (h *History) firstFrom(at time.Duration) int {
	i, _ := slices.BinarySearchFunc(h.ticks, at.Microseconds(), func(t *tick, us int64) int { return cmp.Compare(t.AtUS, us) })
	return i
}

// Since yields the samples that were taken from some time on, each with the
// periods or events that it stands for. It does not repeat a thread that stood still.
func (h *History) Since(at time.Duration) func(yield func(*Sample, int64) bool) {
	return func(yield func(*Sample, int64) bool) {
		for _, t := range h.ticks[h.firstFrom(at):] {
			for i := range t.samples {
				s := &t.samples[i]
				if !yield(s, int64(max(s.Goroutines, 1))*cmp.Or(int64(s.Weight), t.Weight)) {
					return
				}
			}
		}
	}
}

func (r *replay) header(header stack.Header, incident stack.Incident) *stack.Header {
	header.Time = header.Time.Add(time.Duration(r.startUS) * time.Microsecond)
	incident.AtUS -= r.startUS
	if incident.Stall != nil {
		stall := *incident.Stall
		stall.StartUS -= r.startUS
		incident.Stall = &stall
	}
	header.Incident = &incident
	return &header
}

func (r *replay) remember(t *tick) {
	for _, s := range t.samples {
		r.latest[s.Thread.ID] = s
	}
}

func (r *replay) tick(from *tick) {
	t := from.Tick
	t.AtUS -= r.startUS
	var same []int
	for id := range profile.Unchanged(&from.Tick) {
		if track := r.tracks[id]; track != 0 {
			same = append(same, track)
		} else {
			// The thread has stood still since before the first tick.
			t.Samples = append(t.Samples, r.sample(r.latest[id]))
		}
	}
	slices.Sort(same)
	t.Same = profile.Ranges(same)
	for _, s := range from.samples {
		t.Samples = append(t.Samples, r.sample(s))
	}
	profile.Count(&r.summary, &t)
	r.emit(&stack.Record{Tick: &t})
}

func (r *replay) sample(s Sample) stack.Sample {
	if r.stacks[s.Stack] == 0 {
		r.stacks[s.Stack] = r.catalog.Stack(s.Stack.Frames(), s.Stack.modules(), s.Stack.End)
	}
	return stack.Sample{
		Thread: r.track(s.Thread), Stack: r.stacks[s.Stack],
		State: s.State, Syscall: s.Syscall, Wait: s.Wait, Labels: s.Labels, InGoroutine: s.InGoroutine,
		Goroutines: int64(s.Goroutines), Weight: int64(s.Weight),
	}
}

func (r *replay) track(t *Thread) int {
	if r.tracks[t.ID] == 0 {
		track := t.Track
		track.Process = r.process(t.Of)
		track.ID = len(r.tracks) + 1
		r.tracks[t.ID] = track.ID
		r.emit(&stack.Record{Thread: &track})
	}
	return r.tracks[t.ID]
}

func (r *replay) process(p *stack.Program) int {
	if r.processes[p] == 0 {
		program := *p
		program.ID = len(r.processes) + 1
		r.processes[p] = program.ID
		r.emit(&stack.Record{Process: &program})
	}
	return r.processes[p]
}

// gauges leaves out those of a thread that has had no sample yet, as the recorder does.
func (r *replay) gauges(all []gauges) {
	for _, from := range all {
		g := from.Gauges
		g.AtUS = max(g.AtUS-r.startUS, 0)
		switch {
		case from.thread != nil:
			g.Thread = r.tracks[from.thread.ID]
			if g.Thread == 0 {
				continue
			}
		case from.process != nil:
			g.Process = r.process(from.process)
		}
		r.emit(&stack.Record{Gauges: &g})
	}
}
