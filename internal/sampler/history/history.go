// Package history keeps the latest part of a profile in bounded memory. Its
// samples point to their threads and stacks, so the collector frees whatever
// only older ones used. It does not decide when that part is saved.
package history

import (
	"maps"
	"slices"
	"time"
	"unsafe"

	"gostack/internal/profile"
	"gostack/internal/sampler/recorder"
	"gostack/stack"
)

// MostBytes bounds a history, whatever its length.
const MostBytes = 256 << 20

const mostNotes = 100

// A History is the latest ticks of one profile. It is not safe for concurrent use.
type History struct {
	// Header is that of the whole profile.
	Header stack.Header
	// OnTick, unless nil, sees each tick as it comes. It must not keep the list.
	OnTick func(at time.Duration, looks []Look)

	length time.Duration
	ticks  []*tick
	// next gathers what comes before the next tick.
	next  *tick
	bytes int
	// before has each track's latest sample from before the first tick.
	before map[int]Sample
	// squeezed is set if the last tick to be dropped went for want of room.
	squeezed bool
	notes    []string
	looks    []Look

	// The rest turn the ids in records into what they stand for.
	processes map[int]*stack.Program
	threads   map[int]*Thread
	modules   []*stack.Module
	locations []*location
	stacks    []*Stack
	details   map[detailKey]*Detail
}

// A Thread is a track.
type Thread struct {
	stack.Track
	Of     *stack.Program
	latest Look
}

// A Sample is where a thread was, or some goroutines were.
type Sample struct {
	Thread *Thread
	Stack  *Stack
	*Detail
	// Goroutines and Weight are as in stack.Sample.
	Goroutines, Weight int32
}

// A Detail is the part of a sample that many have in common.
type Detail struct {
	State, Syscall, Wait string
	Labels               map[string]string
	InGoroutine          bool
}

type detailKey struct {
	state, syscall, wait, labels string
	inGoroutine                  bool
}

// A Look is a sample of the latest tick.
type Look struct {
	Sample
	stack.Clues
	// Still is set if the thread has not run since it was last seen.
	Still bool
}

type tick struct {
	// Tick has no Samples, and its Same has the ids of the whole profile.
	stack.Tick
	samples []Sample
	// gauges came since the tick before, and ended has the tracks that ended by then.
	gauges []gauges
	ended  []int
	// bytes is about what it takes, with the stacks that were new to it.
	bytes int
}

type gauges struct {
	stack.Gauges
	thread  *Thread
	process *stack.Program
}

// New returns an empty history, which will keep the ticks of some length of time.
func New(length time.Duration) *History {
	return &History{
		length: length, next: &tick{}, before: map[int]Sample{},
		processes: map[int]*stack.Program{}, threads: map[int]*Thread{}, details: map[detailKey]*Detail{},
	}
}

// Generation implements recorder.Follower. Each generation has its own copy of a
// stack, so there are only a few.
func (h *History) Generation() time.Duration {
	const generations, shortest = 6, 2 * time.Second
	return max(h.length/generations, shortest)
}

// Renew implements recorder.Follower.
func (h *History) Renew(living recorder.Living) {
	h.modules = nil
	h.locations = nil
	h.stacks = nil
	clear(h.details)
	maps.DeleteFunc(h.processes, func(id int, _ *stack.Program) bool { return !living.Processes[id] })
	for id := range h.threads {
		if !living.Tracks[id] {
			delete(h.threads, id)
			h.next.ended = append(h.next.ended, id)
		}
	}
}

// Processes returns the processes that have been seen, with those that ended lately.
func (h *History) Processes() []*stack.Program {
	return slices.SortedFunc(maps.Values(h.processes), func(a, b *stack.Program) int { return a.ID - b.ID })
}

// Add takes the next record of the profile.
func (h *History) Add(r *stack.Record) {
	switch {
	case r.Profile != nil:
		h.Header = *r.Profile
	case r.Process != nil:
		h.processes[r.Process.ID] = r.Process
	case r.Thread != nil:
		h.threads[r.Thread.ID] = &Thread{Track: *r.Thread, Of: h.processes[r.Thread.Process]}
		h.next.bytes += int(unsafe.Sizeof(Thread{}))
	case r.Module != nil:
		h.modules = append(h.modules, &r.Module.Module)
	case r.Location != nil:
		h.addLocation(r.Location)
	case r.Stack != nil:
		h.addStack(r.Stack)
	case r.Gauges != nil:
		g := gauges{Gauges: *r.Gauges, thread: h.threads[r.Gauges.Thread], process: h.processes[r.Gauges.Process]}
		h.next.gauges = append(h.next.gauges, g)
		h.next.bytes += int(unsafe.Sizeof(g) + unsafe.Sizeof(stack.Sched{}))
	case r.Tick != nil:
		h.addTick(r.Tick)
	case r.Note != "" && len(h.notes) < mostNotes:
		h.notes = append(h.notes, r.Note)
	}
}

func (h *History) addTick(from *stack.Tick) {
	t := h.next
	h.next = &tick{}
	t.Tick = *from
	t.Samples = nil
	t.samples = make([]Sample, len(from.Samples))
	h.looks = h.looks[:0]
	for i := range from.Samples {
		s := &from.Samples[i]
		thread := h.threads[s.Thread]
		t.samples[i] = Sample{
			Thread: thread, Stack: h.stacks[s.Stack-1], Detail: h.detail(s),
			Goroutines: int32(s.Goroutines), Weight: int32(s.Weight),
		}
		thread.latest = Look{Sample: t.samples[i], Clues: s.Clues}
		h.looks = append(h.looks, thread.latest)
	}
	t.bytes += int(unsafe.Sizeof(*t)) + len(t.samples)*int(unsafe.Sizeof(Sample{})) + len(t.Same)*int(unsafe.Sizeof([2]int{}))
	h.bytes += t.bytes
	h.ticks = append(h.ticks, t)
	h.dropOld(t.AtUS - h.length.Microseconds())
	if h.OnTick != nil {
		h.show(from)
	}
}

func (h *History) show(t *stack.Tick) {
	for id := range profile.Unchanged(t) {
		look := h.threads[id].latest
		look.Still = true
		h.looks = append(h.looks, look)
	}
	h.OnTick(time.Duration(t.AtUS)*time.Microsecond, h.looks)
}

func (h *History) detail(s *stack.Sample) *Detail {
	key := detailKey{s.State, s.Syscall, s.Wait, profile.LabelKey(s.Labels), s.InGoroutine}
	d := h.details[key]
	if d == nil {
		d = &Detail{State: s.State, Syscall: s.Syscall, Wait: s.Wait, Labels: s.Labels, InGoroutine: s.InGoroutine}
		h.details[key] = d
		h.next.bytes += int(unsafe.Sizeof(*d)) + len(key.wait) + len(key.labels)
	}
	return d
}

func (h *History) dropOld(oldestUS int64) {
	for len(h.ticks) > 1 && (h.ticks[0].AtUS < oldestUS || h.bytes > MostBytes) {
		t := h.ticks[0]
		h.ticks[0] = nil
		h.ticks = h.ticks[1:]
		h.bytes -= t.bytes
		h.squeezed = t.AtUS >= oldestUS
		for _, id := range t.ended {
			delete(h.before, id)
		}
		for _, s := range t.samples {
			h.before[s.Thread.ID] = s
		}
	}
}
