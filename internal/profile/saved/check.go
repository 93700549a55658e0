package saved

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"gostack/internal/profile"
	"gostack/stack"
)

// Limits that keep sums from overflowing, and a short file from standing for
// endless frames.
const (
	maxTimeUS  = 10 * 366 * 86400e6
	maxCount   = 1 << 28
	maxInlined = 1024
	// A file may hold freeFrames in its stacks, and framesPerEntry more for each
	// location that a stack lists.
	freeFrames     = 1 << 20
	framesPerEntry = 32
)

func checkDump(d *stack.Snapshot) error {
	if d.Processes == nil {
		return errNotOurs
	}
	for _, p := range d.Processes {
		if p == nil || slices.Contains(p.Threads, nil) || slices.Contains(p.Goroutines, nil) || slices.Contains(p.Tasks, nil) {
			return errors.New("a process, thread, goroutine or task is null")
		}
	}
	return checkTime(d.Time)
}

// checkTime refuses what Go can parse but not write again.
func checkTime(t time.Time) error {
	if _, err := t.MarshalJSON(); err != nil {
		return errors.New("the time is not in RFC 3339")
	}
	return nil
}

// A checker follows the records of one profile.
type checker struct {
	header                     stack.Header
	processes, modules, stacks int
	// locations has the number of frames of each.
	locations []int
	// surplus is the frames in stacks beyond their allowance.
	surplus int64
	// sampled says of each track whether it has had a thread's sample.
	sampled []bool
	summary stack.Summary
}

func (c *checker) check(r *stack.Record) error {
	parts := 0
	for _, set := range []bool{
		r.Profile != nil, r.Process != nil, r.Thread != nil, r.Module != nil, r.Location != nil,
		r.Stack != nil, r.Tick != nil, r.Gauges != nil, r.Note != "", r.End != nil,
	} {
		if set {
			parts++
		}
	}
	switch {
	case parts != 1:
		return errors.New("not a record of a profile")
	case r.Profile != nil:
		return c.checkHeader(r.Profile)
	case r.Process != nil:
		c.processes++
		return inTurn("process", r.Process.ID, c.processes)
	case r.Thread != nil:
		c.sampled = append(c.sampled, false)
		return cmp.Or(inTurn("thread", r.Thread.ID, len(c.sampled)), known("process", r.Thread.Process, 1, c.processes))
	case r.Module != nil:
		c.modules++
		return inTurn("module", r.Module.ID, c.modules)
	case r.Location != nil:
		l := r.Location
		c.locations = append(c.locations, len(l.Frames))
		return cmp.Or(inTurn("location", l.ID, len(c.locations)), known("module", l.Module, 0, c.modules),
			within("the number of frames", int64(len(l.Frames)), 1, maxInlined))
	case r.Stack != nil:
		return c.checkStack(r.Stack)
	case r.Tick != nil:
		return c.checkTick(r.Tick)
	case r.Gauges != nil:
		return cmp.Or(known("thread", r.Gauges.Thread, 0, len(c.sampled)), known("process", r.Gauges.Process, 0, c.processes))
	case r.End != nil:
		return within("duration_us", r.End.DurationUS, 0, maxTimeUS)
	}
	return nil
}

func (c *checker) checkHeader(h *stack.Header) error {
	c.header = *h
	if h.Mode != stack.Wall && h.Mode != stack.CPU && h.Mode != stack.Events {
		return fmt.Errorf("%.40q is not a mode", h.Mode)
	}
	if (h.Mode == stack.Events) != (h.Event != "") {
		return errors.New(`the mode "events" and the field "event" must come together`)
	}
	if h.Rate < 0.001 || h.Rate > 10000 {
		return fmt.Errorf("rate_hz is %g, and must be from 0.001 to 10000", h.Rate)
	}
	return cmp.Or(checkTime(h.Time), within("from_us", h.FromUS, 0, maxTimeUS), checkIncident(h.Incident))
}

func checkIncident(i *stack.Incident) error {
	if i == nil || i.Dump == nil {
		return nil
	}
	if i.Dump.Processes == nil {
		return errors.New("the incident's dump has no processes")
	}
	return checkDump(i.Dump)
}

func (c *checker) checkStack(s *stack.Path) error {
	for _, id := range s.Locations {
		if err := known("location", id, 1, len(c.locations)); err != nil {
			return err
		}
		c.surplus += int64(c.locations[id-1] - framesPerEntry)
	}
	if c.surplus > freeFrames {
		return fmt.Errorf("its stacks have more than %d inlined calls for each real one", framesPerEntry)
	}
	c.stacks++
	return inTurn("stack", s.ID, c.stacks)
}

func (c *checker) checkTick(t *stack.Tick) error {
	err := cmp.Or(within("at_us", t.AtUS, c.header.FromUS+c.summary.DurationUS, maxTimeUS),
		within("weight", t.Weight, 1, maxCount), within("missed", t.Missed, 0, maxTimeUS),
		within("lost", t.Lost, 0, maxTimeUS), within("unseen", t.Unseen, 0, maxTimeUS), within("cut", t.Cut, 0, maxTimeUS))
	if err != nil {
		return err
	}
	last := 0
	for _, r := range t.Same {
		if r[0] <= last || r[1] < r[0] || r[1] > len(c.sampled) || slices.Contains(c.sampled[r[0]-1:r[1]], false) {
			return fmt.Errorf("\"same\" has threads %d to %d, which are out of order or have no earlier sample", r[0], r[1])
		}
		last = r[1]
	}
	for _, s := range t.Samples {
		err := cmp.Or(known("thread", s.Thread, 1, len(c.sampled)), known("stack", s.Stack, 1, c.stacks),
			within("goroutines", s.Goroutines, 0, maxCount), within("weight", s.Weight, 0, maxCount))
		if err != nil {
			return err
		}
		c.sampled[s.Thread-1] = s.Goroutines == 0
	}
	profile.Count(&c.summary, t)
	c.summary.DurationUS = t.AtUS - c.header.FromUS
	return nil
}

func inTurn(kind string, id, want int) error {
	if id != want {
		return fmt.Errorf("%s %d comes where %s %d should; a line is missing or repeated", kind, id, kind, want)
	}
	return nil
}

func known(kind string, id, least, most int) error {
	if id < least || id > most {
		return fmt.Errorf("it refers to %s %d, which no earlier line defines", kind, id)
	}
	return nil
}

func within(field string, n, least, most int64) error {
	if n < least || n > most {
		return fmt.Errorf("%s is %d, and must be from %d to %d", field, n, least, most)
	}
	return nil
}
