package profile

import (
	"time"

	"gostack/stack"
)

// A Window passes on the part of each profile between two times.
type Window struct {
	bounds Bounds
	emit   func(*stack.Record)

	// fromUS and toUS are the bounds for the profile that is being read.
	fromUS, toUS int64
	// startUS is where the profile starts, and firstUS where its window does.
	startUS, firstUS int64
	periodUS         float64
	ofEvents         bool
	summary          stack.Summary
	// unsent has each track's latest sample, if that was left out.
	unsent map[int]stack.Sample
}

// NewWindow returns a window that gives what it keeps to emit. A to of 0 means the end.
func NewWindow(from, to time.Duration, emit func(*stack.Record)) *Window {
	return Bounds{From: Moment{Offset: from}, To: Moment{Offset: to}}.Window(emit)
}

// Window returns a window that gives what it keeps to emit.
func (b Bounds) Window(emit func(*stack.Record)) *Window { return &Window{bounds: b, emit: emit} }

// Add takes the next record, and may change it.
func (w *Window) Add(r *stack.Record) {
	switch {
	case r.Profile != nil:
		from, to := w.bounds.offsets(r.Profile.Time, r.Profile.First())
		w.fromUS = from.Microseconds()
		w.toUS = to.Microseconds()
		w.startUS = r.Profile.FromUS
		w.firstUS = max(r.Profile.FromUS, w.fromUS)
		w.periodUS = 1e6 / r.Profile.Rate
		w.summary = stack.Summary{}
		w.unsent = map[int]stack.Sample{}
		w.ofEvents = r.Profile.Mode == stack.Events
		r.Profile.FromUS = w.firstUS
	case r.Gauges != nil && (r.Gauges.AtUS < w.fromUS || r.Gauges.AtUS >= w.toUS):
		return
	case r.Tick != nil:
		if !w.keep(r.Tick) {
			return
		}
	case r.End != nil:
		endUS := w.startUS + r.End.DurationUS
		w.summary.DurationUS = max(min(endUS, w.toUS)-w.firstUS, 0)
		w.summary.CutOff = r.End.CutOff
		if w.fromUS > w.startUS || w.toUS < endUS {
			r.End = new(w.summary)
		}
	}
	w.emit(r)
}

func (w *Window) keep(t *stack.Tick) bool {
	if t.AtUS >= w.toUS {
		return false
	}
	if t.AtUS < w.fromUS {
		for _, s := range t.Samples {
			w.unsent[s.Thread] = s
		}
		return false
	}
	for _, s := range t.Samples {
		delete(w.unsent, s.Thread)
	}
	if len(w.unsent) > 0 {
		w.restate(t)
	}
	// A sample stands for time before it, which must lie in the window too.
	if w.fromUS > w.startUS && !w.ofEvents {
		most := 1 + int64(float64(t.AtUS-w.fromUS)/w.periodUS)
		t.Weight = min(t.Weight, most)
		t.Missed = min(t.Missed, most-1)
		for i := range t.Samples {
			t.Samples[i].Weight = min(t.Samples[i].Weight, most)
		}
	}
	Count(&w.summary, t)
	return true
}

// restate spells out the samples that a tick repeats from before the window.
func (w *Window) restate(t *stack.Tick) {
	var same []int
	for id := range Unchanged(t) {
		if s, found := w.unsent[id]; found {
			t.Samples = append(t.Samples, s)
			delete(w.unsent, id)
		} else {
			same = append(same, id)
		}
	}
	t.Same = Ranges(same)
}
