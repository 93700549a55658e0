// Package convert turns perf's records, in order of time, into the recorder's
// events. It follows each process's threads and mappings as the records change
// them, and walks each sample with the mappings of its moment. It does not know
// whether the records come from a ring or from a file.
package convert

import (
	"math"
	"math/rand/v2"
	"time"

	"gostack/internal/arch"
	"gostack/internal/format/perfevent"
	"gostack/internal/sampler/recorder"
	"gostack/internal/source"
	"gostack/internal/source/sampled"
	"gostack/internal/target"
	"gostack/stack"
)

// Options say what the records are, and what to make of them.
type Options struct {
	// Mode is CPU for samples of a clock, and Events for those of anything else.
	// Wall needs samples of a clock, switch records, and calls of Blocked.
	Mode stack.Mode
	// Start is the time of the profile's start, as records give times.
	Start uint64
	// Period is the length of a tick. A sample of a clock with a shorter period
	// counts only by chance, so that one sample always stands for one Period.
	Period time.Duration
	// Duration, unless 0, is when the last tick ends.
	Duration time.Duration
	// Sparse leaves out the ticks that have no sample.
	Sparse bool
	// Machine is the architecture of the kernel that wrote the records.
	Machine *arch.Arch
	// Follow takes every process that a record is about. Otherwise there are only
	// those given to Describe, and with Tree their descendants.
	Follow bool
	// Tree also records each process's parent.
	Tree bool
	// UserOnly says that the clock gave no sample while a thread was in the kernel.
	UserOnly bool

	Host Host
	// KernelName, unless nil, names an address of the kernel's, whose frames are then kept.
	KernelName func(addr uint64) string
	// Held, unless nil, is told of each process whose stacks point into a runtime that
	// needs held threads. It returns whether to keep the sample, which lacks that runtime's part.
	Held func(pid int, runtime string) (keep bool)
	// Ended, unless nil, is told of each process whose last thread has exited.
	Ended func(pid int)
}

// A Host is the machine on which the processes ran.
type Host interface {
	// Store returns where the files of a process are. It is called once for each
	// image that has a sample, and release when that image has ended.
	Store(pid int, layout sampled.Layout) (store sampled.Store, release func())
	// Args returns a process's command line, or nil.
	Args(pid int) []string
}

// A Converter converts the records of one profile. It is not safe for concurrent use.
type Converter struct {
	Options
	session   *target.Session
	processes map[int]*process

	// events wait for Take. In wall mode, so do the ticks among them that lack a stack.
	events []recorder.Event
	gaps   map[*recorder.Tick]int
	// ticks counts the periods that have had their tick, and due is the time of the next.
	ticks int64
	due   uint64
	// now is the latest time so far, and round counts the calls of Take.
	now   uint64
	round int
	// open is set while there are samples that no tick has followed.
	open bool
	// copies counts the stack copies that were walked, and cuts those that were too short.
	copies, cuts int64
	// missed, losses and the pauses go into the next tick.
	missed              int64
	losses              stack.Losses
	pause, longestPause time.Duration

	// copied and chain are scratch space.
	copied map[int]*source.Copy
	chain  []uint64
}

// New returns a converter that knows no process.
func New(session *target.Session, options Options) *Converter {
	c := &Converter{
		Options: options, session: session, now: options.Start,
		processes: map[int]*process{}, gaps: map[*recorder.Tick]int{},
		copied: map[int]*source.Copy{4: source.NewCopy(4), 8: source.NewCopy(8)},
	}
	c.planTick()
	return c
}

// Add takes the next record, and keeps none of its bytes. One that is a little
// late counts as if it had come at the latest time so far.
func (c *Converter) Add(r *perfevent.Record) {
	c.Advance(r.Time)
	if r.Guest {
		return
	}
	switch r.Kind {
	case perfevent.Sample:
		c.sample(r)
	case perfevent.Mmap, perfevent.Mmap2:
		c.mapped(r)
	case perfevent.Comm:
		c.named(r)
	case perfevent.Fork:
		c.forked(r)
	case perfevent.Exit:
		c.exited(r)
	case perfevent.Switch, perfevent.SwitchOfCPU:
		c.switched(r)
	case perfevent.Lost, perfevent.LostSamples:
		c.losses.Lost += int64(min(r.Count, maxWeight))
	default:
	}
}

// Advance says that all records up to a time have been added.
func (c *Converter) Advance(to uint64) {
	for c.due <= to && c.due != never {
		c.now = max(c.now, c.due)
		c.tick()
		if c.Sparse {
			c.ticks = max(c.ticks, int64((to-c.Start)/uint64(c.Period)))
		}
		c.planTick()
	}
	c.now = max(c.now, to)
}

// Due returns the time of the next tick.
func (c *Converter) Due() uint64 { return c.due }

// Ticks returns how many periods have had their tick.
func (c *Converter) Ticks() int64 { return c.ticks }

// planTick puts a tick at the end of its period, after the samples that it
// holds. In wall mode a tick is one instant, and is put where nothing in the
// target can keep step with it.
func (c *Converter) planTick() {
	from := time.Duration(c.ticks) * c.Period
	length := c.Period
	if c.Duration > 0 {
		if c.ticks >= max(int64((c.Duration+c.Period/2)/c.Period), 1) {
			c.due = never
			return
		}
		length = min(length, c.Duration-from)
	}
	if c.Mode == stack.Wall {
		length = rand.N(length)
	}
	c.due = c.Start + uint64(from+length)
}

const never = math.MaxUint64

// Miss gives up on the ticks before the period that holds a time. The next tick counts them.
func (c *Converter) Miss(until uint64) {
	skipped := max(int64((until-1-c.Start)/uint64(c.Period))-c.ticks-1, 0)
	c.missed += skipped
	c.ticks += skipped
	c.planTick()
}

func (c *Converter) tick() {
	at := time.Duration(c.ticks) * c.Period
	c.ticks++
	if c.Sparse && !c.open && c.losses == (stack.Losses{}) {
		return
	}
	tick := &recorder.Tick{Tick: stack.Tick{AtUS: at.Microseconds(), Weight: 1, Missed: c.missed, Losses: c.losses}}
	if c.Mode == stack.Wall {
		tick.AtUS = time.Duration(c.due - c.Start).Microseconds()
		c.fill(tick)
	}
	c.events = append(c.events, tick)
	c.open = false
	c.missed = 0
	c.losses = stack.Losses{}
}

// Emit adds an event of the caller's own, such as a note.
func (c *Converter) Emit(e recorder.Event) { c.events = append(c.events, e) }

// Unseen counts samples that were due, and of which the kernel says nothing.
func (c *Converter) Unseen(samples int64) { c.losses.Unseen += samples }

// Cuts returns how many stacks have gone beyond their copy, and of how many.
func (c *Converter) Cuts() (cuts, copies int64) { return c.cuts, c.copies }

// Take returns the events that are ready. Call it every few thousand samples at least.
func (c *Converter) Take() *recorder.Batch {
	c.round++
	ready := c.countReady()
	batch := &recorder.Batch{Events: c.events[:ready:ready]}
	c.events = append([]recorder.Event(nil), c.events[ready:]...)
	return batch
}

// Finish returns all the events that are left, and lets go of the processes.
// The recorder still knows those that have not exited.
func (c *Converter) Finish() *recorder.Batch {
	if c.Mode != stack.Wall && (c.open || c.losses != stack.Losses{}) {
		c.tick()
	}
	for tick := range c.gaps {
		c.giveUp(tick)
	}
	for _, p := range c.processes {
		p.release()
	}
	return c.Take()
}
