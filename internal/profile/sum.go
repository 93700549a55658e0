package profile

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"gostack/stack"
)

// Limits that keep a long profile's memory to its distinct stacks. Each is per source.
const (
	// maxApart is how many threads, and processes, are told apart. As many
	// again are told apart by name, and the rest not at all.
	maxApart = 4096
	// maxDetails bounds the distinct waits and sets of labels.
	maxDetails = 65536
	maxNotes   = 100
)

// A Sum adds up profiles and dumps.
type Sum struct {
	profile  stack.Profile
	catalog  *Catalog
	totals   map[totalKey]int
	timeline *timeline
	reading
}

// reading is the state of the source that is being added. Its lists turn the
// source's ids into ours.
type reading struct {
	source                             *stack.Source
	processes                          []*stack.Profiled
	modules, locations, stacks, tracks []int
	// latest has the total of each track's latest sample.
	latest        []int
	threadsBefore int
	// uncovered is the time of the first period that no tick stands for yet.
	uncovered     time.Duration
	processByName map[string]*stack.Profiled
	trackByName   map[stack.Track]int
	details       map[detail]bool
}

type detail struct{ wait, labels string }

type totalKey struct {
	thread, stack  int
	state, syscall string
	inGoroutine    bool
	detail
}

// NewSum returns an empty sum. It keeps a timeline only if asked.
func NewSum(withTimeline bool) *Sum {
	s := &Sum{totals: map[totalKey]int{}}
	if withTimeline {
		s.timeline = &timeline{}
	}
	s.catalog = NewCatalog(func(r *stack.Record) {
		p := &s.profile
		switch {
		case r.Module != nil:
			p.Modules = append(p.Modules, *r.Module)
		case r.Location != nil:
			p.Locations = append(p.Locations, *r.Location)
		default:
			p.Stacks = append(p.Stacks, *r.Stack)
		}
	})
	return s
}

// Add takes the next record of a well-formed profile.
func (s *Sum) Add(r *stack.Record) {
	switch {
	case r.Profile != nil:
		s.reading = reading{
			source: &stack.Source{Header: *r.Profile}, threadsBefore: len(s.profile.Threads),
			processByName: map[string]*stack.Profiled{}, trackByName: map[stack.Track]int{}, details: map[detail]bool{},
		}
		s.profile.Sources = append(s.profile.Sources, s.source)
		s.timeline.seek(0, 0)
	case r.Process != nil:
		s.addProcess(r.Process)
	case r.Thread != nil:
		s.addTrack(r.Thread)
	case r.Module != nil:
		s.modules = append(s.modules, s.catalog.module(r.Module.Module))
	case r.Location != nil:
		module := 0
		if r.Location.Module != 0 {
			module = s.modules[r.Location.Module-1]
		}
		s.locations = append(s.locations, s.catalog.location(module, r.Location.Frames))
	case r.Stack != nil:
		locations := make([]int, len(r.Stack.Locations))
		for i, id := range r.Stack.Locations {
			locations[i] = s.locations[id-1]
		}
		s.stacks = append(s.stacks, s.catalog.path(locations, r.Stack.End))
	case r.Tick != nil:
		s.addTick(r.Tick)
	case r.Gauges != nil:
		s.addGauges(r.Gauges)
	case r.End != nil:
		s.source.Summary = *r.End
	default:
		s.note(r.Note)
	}
}

func (s *Sum) note(text string) {
	if notes := s.source.Notes; len(notes) < maxNotes && !slices.Contains(notes, text) {
		s.source.Notes = append(notes, text)
	}
}

func (s *Sum) addProcess(p *stack.Program) {
	entry := &stack.Profiled{Program: *p, Source: s.source}
	if known := len(s.source.Processes); known >= maxApart {
		entry.Program = stack.Program{Name: p.Name, Arch: p.Arch}
		if known >= 2*maxApart && s.processByName[p.Name] == nil {
			entry.Name = "other processes"
		}
		if earlier := s.processByName[entry.Name]; earlier != nil {
			s.processes = append(s.processes, earlier)
			return
		}
		s.processByName[entry.Name] = entry
	}
	entry.ID = len(s.source.Processes) + 1
	s.processes = append(s.processes, entry)
	s.source.Processes = append(s.source.Processes, entry)
}

func (s *Sum) addTrack(t *stack.Track) int {
	of := s.processes[t.Process-1]
	track := stack.Track{Process: of.ID, TID: t.TID, Name: t.Name, Goroutines: t.Goroutines}
	id := 0
	if known := len(s.profile.Threads) - s.threadsBefore; known >= maxApart {
		s.note(fmt.Sprintf("threads after the first %d are added up by name", maxApart))
		track.TID = 0
		if known >= 2*maxApart && s.trackByName[track] == 0 && !t.Goroutines {
			track.Name = "other threads"
		}
		id = s.trackByName[track]
		s.trackByName[track] = cmp.Or(id, len(s.profile.Threads)+1)
	}
	if id == 0 {
		id = len(s.profile.Threads) + 1
		track.ID = id
		s.profile.Threads = append(s.profile.Threads, &stack.Sampled{Track: track, Of: of})
	}
	s.tracks = append(s.tracks, id)
	s.latest = append(s.latest, 0)
	return id
}

func (s *Sum) addTick(t *stack.Tick) {
	s.timeline.seek(s.lastPeriodOf(t), s.source.Period())
	s.timeline.cover(t)
	s.source.Samples += int64(len(t.Samples))
	for i := range t.Samples {
		sample := &t.Samples[i]
		total := s.total(s.tracks[sample.Thread-1], s.stacks[sample.Stack-1], sample)
		s.latest[sample.Thread-1] = total
		s.countWeighted(total, max(sample.Goroutines, 1), cmp.Or(sample.Weight, t.Weight))
	}
	for id := range Unchanged(t) {
		s.source.Samples++
		s.countWeighted(s.latest[id-1], 1, t.Weight)
	}
}

// lastPeriodOf returns the time of the last period that a tick stands for. That is
// later than the tick if it took so long that others were missed meanwhile.
func (s *Sum) lastPeriodOf(t *stack.Tick) time.Duration {
	const longestTick = 10 * time.Second
	at, period := time.Duration(max(t.AtUS-s.source.FromUS, 0))*time.Microsecond, s.source.Period()
	if period == 0 {
		return at
	}
	weight := time.Duration(min(t.Weight-1, int64(longestTick/period))) * period
	last := max(at, min(s.uncovered, at)+weight)
	s.uncovered = last + period
	return last
}

// total returns the index of the total that a sample belongs to.
func (s *Sum) total(thread, path int, sample *stack.Sample) int {
	key, labels := totalKey{thread, path, sample.State, sample.Syscall, sample.InGoroutine, detail{sample.Wait, LabelKey(sample.Labels)}}, sample.Labels
	if len(s.details) < maxDetails {
		s.details[key.detail] = true
	} else if !s.details[key.detail] && key.detail != (detail{}) {
		s.note(fmt.Sprintf("waits and labels after the first %d distinct ones are left out", maxDetails))
		key.detail = detail{}
		labels = nil
	}
	i, known := s.totals[key]
	if !known {
		i = len(s.profile.Totals)
		s.totals[key] = i
		s.profile.Totals = append(s.profile.Totals, stack.Total{
			Thread: thread, Stack: path, State: key.state, Syscall: key.syscall, Wait: key.wait, Labels: labels, InGoroutine: key.inGoroutine,
		})
	}
	return i
}

func (s *Sum) count(total int, n int64) {
	s.profile.Totals[total].Count += n
	s.timeline.add(total, n, 1)
}

// countWeighted counts n samples of some weight. Under a clock, the weight is
// the periods up to the tick that they stand for.
func (s *Sum) countWeighted(total int, n, weight int64) {
	if s.source.Mode != stack.Wall && s.source.Mode != stack.CPU {
		s.count(total, n*weight)
		return
	}
	s.profile.Totals[total].Count += n * weight
	s.timeline.add(total, n, weight)
}

func (s *Sum) addGauges(g *stack.Gauges) {
	s.source.System = cmp.Or(g.System, s.source.System)
	if g.Thread != 0 {
		if t := s.profile.Threads[s.tracks[g.Thread-1]-1]; t.TID != 0 {
			t.Sched = cmp.Or(g.Sched, t.Sched)
			t.Counters = cmp.Or(g.Counters, t.Counters)
		}
	}
	if g.Process != 0 {
		if p := s.processes[g.Process-1]; p.PID != 0 {
			p.Memory = cmp.Or(g.Memory, p.Memory)
			p.Task = cmp.Or(g.Task, p.Task)
			if g.Memory != nil {
				p.PeakRSS = max(p.PeakRSS, g.Memory.RSSBytes)
			}
		}
	}
}

// Profile ends the sum. Counts become periods of the fastest source, so that
// equal times weigh the same whatever their rates. Counts of events stay as they
// are: the caller must have added only sources with the same Event.
func (s *Sum) Profile() *stack.Profile {
	p := &s.profile
	for _, source := range p.Sources {
		p.Event = source.Event
		if period := source.Period(); period > 0 {
			p.Period = min(cmp.Or(p.Period, period), period)
		}
	}
	scaled := func(total int, count int64) int64 {
		if period := p.Threads[p.Totals[total].Thread-1].Of.Source.Period(); period > p.Period && p.Event == "" {
			return int64(math.Round(float64(count) * float64(period) / float64(p.Period)))
		}
		return count
	}
	for i := range p.Totals {
		p.Totals[i].Count = scaled(i, p.Totals[i].Count)
	}
	if s.timeline != nil && p.Period > 0 {
		p.Timeline = s.timeline.spans
		p.Coverage = s.timeline.coverage
		p.Step = cmp.Or(s.timeline.step, p.Period)
		for _, span := range p.Timeline {
			for i, share := range span {
				span[i].Count = scaled(share.Total, share.Count)
			}
		}
	}
	return p
}
