// Package javathread says what Java knows of a thread, beside its frames: its
// name and state, what it waits on, and who holds that. It also finds the
// virtual threads. Of a program's values it shows only the names of threads.
//
// What a thread waits on is read while it is held, so that it fits the frames.
// The holder is read later, and only if the thread is still in that wait.
package javathread

import (
	"sync"
	"sync/atomic"
	"time"

	"gostack/internal/arch"
	"gostack/internal/module"
	"gostack/internal/runtimes"
	"gostack/internal/runtimes/hotspot/heap"
	"gostack/internal/runtimes/hotspot/vmstructs"
	"gostack/internal/source"
	"gostack/internal/target/trace"
)

const (
	// patience is how long a dump waits in all for the collector to leave objects alone.
	patience = 500 * time.Millisecond
	// nameLife is how long a profile goes on with a thread's name before it reads that again.
	nameLife = 250 * time.Millisecond
	// maxNames bounds the names that a profile keeps.
	maxNames = 1 << 14
)

const unsteadyNote = "its collector was moving objects, so the names of its Java threads may be wrong, and some of their waits are missing"

// A Reader reads the threads of one VM. Hold may be called at any time, and the
// other methods one at a time.
type Reader struct {
	process runtimes.Process
	library *module.Module
	tables  *vmstructs.Tables
	read    vmstructs.Read
	heap    *heap.Heap
	layout  layout
	thaw    Thaw
	classes virtualClasses
	// safepoints has the VM's state and count of those, or is nil until one is met.
	safepoints *[2]vmstructs.Field
	// live is false for a core, which is one instant and cannot be read again to any use.
	live bool
	// observes is set if Hold is to read objects.
	observes atomic.Bool

	round runtimes.Round
	// spare is how much longer this round may wait for the collector.
	spare time.Duration
	// indexing is how long it has spent on indexes of the owners of monitors.
	indexing time.Duration
	// threads has the latest reading of each Java thread, and others the stacks of the rest.
	threads map[int]*Thread
	others  map[int]*trace.Trace
	// frozen has the virtual threads off their carriers whose waits may be part of a verdict.
	frozen map[uint64]*virtualThread
	// named counts the waits of such threads that have been given names.
	named int
	// These are nil until a wait of this round needs them.
	roster    *roster
	virtual   *virtualThreads
	safepoint *safepoint

	labels labels
	roles  map[*trace.Trace]role
	names  map[int]cachedName
}

// A Thread is a Java thread as it was while it was held.
type Thread struct {
	tid int
	// addr is that of its JavaThread.
	addr uint64
	// blocked is set if it slept in the VM's own code.
	blocked bool
	running bool
	attempt int
	// seen has only the place until observed is set.
	seen     observation
	observed bool
	// name is "" unless it could be read with seen.
	name string

	frames func() []Frame
	trace  *trace.Trace
}

// A Frame is a call of a Java method.
type Frame struct {
	// Class is as Java writes it, and Klass is its address.
	Class, Method string
	Klass         uint64
	Call          trace.Call
}

type cachedName struct {
	text string
	read time.Time
}

// New returns the reader of a VM that has started. library is the module that has the VM.
func New(process runtimes.Process, library *module.Module, tables *vmstructs.Tables, thaw Thaw) (*Reader, error) {
	image := process.Image()
	r := &Reader{
		process: process, library: library, tables: tables, read: image.ReadAt, live: image.Kernel != nil, thaw: thaw,
		frozen:  map[uint64]*virtualThread{},
		threads: map[int]*Thread{}, others: map[int]*trace.Trace{}, roles: map[*trace.Trace]role{}, names: map[int]cachedName{},
	}
	if !r.live {
		r.read = process.Space().ReadAt
	}
	colours := heap.OneHot
	if image.Arch() == arch.ARM64 {
		colours = heap.OneCold
	}
	var err error
	r.heap, err = heap.Open(tables, r.read, colours)
	if err != nil {
		return nil, err
	}
	need := tables.Need()
	r.layout = findLayout(need)
	return r, need.Err()
}

// Begin announces a round of captures.
func (r *Reader) Begin(round runtimes.Round) {
	r.round = round
	r.observes.Store(r.live && !round.Repeated)
	r.spare = patience
	if round.Repeated {
		r.spare = 0
	}
	r.indexing = 0
	// The rounds of --watch are of some threads only, and the waits of all are asked for after them.
	if round.Repeated || round.Tasks {
		clear(r.threads)
		clear(r.others)
		clear(r.frozen)
		r.named = 0
	}
	clear(r.roles)
	r.roster = nil
	r.virtual = nil
	r.safepoint = nil
	r.labels.rest()
}

// Hold reads a thread that is held, given the address of its JavaThread and a
// copy of that. In a profile it reads nothing more.
func (r *Reader) Hold(held *source.Thread, addr uint64, fields []byte) *Thread {
	t := &Thread{tid: held.TID, addr: addr, running: held.State == source.Running, attempt: held.Attempt}
	t.blocked = r.layout.state.In(fields) == r.layout.blocked && !t.running
	t.seen.place = r.layout.placeIn(fields)
	if r.observes.Load() {
		v := r.heap.Look()
		defer v.Forget()
		seen := r.observe(v, addr, t.seen.place)
		name := nameOf(v, v.Held(addr, r.layout.object))
		if v.Steady() {
			t.seen = seen
			t.observed = true
			t.name = name
		}
	}
	return t
}

// Finish says what Java knows of a thread, whose frames are innermost first.
func (r *Reader) Finish(t *Thread, walked *trace.Trace, frames func() []Frame) runtimes.Thread {
	t.frames = sync.OnceValue(frames)
	t.trace = walked
	r.threads[t.tid] = t
	if r.round.Repeated {
		return runtimes.Thread{Name: r.RecentName(t.tid, func() uint64 { return t.addr })}
	}
	// Reading a name here also finds the class of threads.
	if t.name == "" || r.classes.thread == nil {
		r.observeLate(t)
	}
	result := runtimes.Thread{Name: t.name}
	if t.observed {
		result.State = t.seen.status.state()
		result.Virtual = t.seen.carried()
	}
	// One of the threads that want a monitor wakes now and then to look at it.
	const attempts = 3
	result.Again = t.running && t.seen.pending != 0 && t.attempt < attempts
	return result
}

// observeLate reads what Hold could not. A wait counts only if the thread is still in it.
func (r *Reader) observeLate(t *Thread) {
	var now observation
	steady := r.settle(func(v *heap.View) {
		t.name = r.readName(v, t.addr)
		if !t.observed {
			now = r.observe(v, t.addr, r.layout.placeOf(v, t.addr))
		}
	})
	if !t.observed && steady && now.place == t.seen.place {
		t.seen = now
		t.observed = true
	}
}

// Notice is told of the stack of a thread that is not Java's.
func (r *Reader) Notice(tid int, walked *trace.Trace) { r.others[tid] = walked }

func (r *Reader) readName(v *heap.View, addr uint64) string {
	thread := v.Held(addr, r.layout.object)
	if r.classes.thread == nil {
		r.classes.thread = v.ClassOf(thread).Ancestor(threadClass)
	}
	return nameOf(v, thread)
}

// RecentName returns a thread's name for a profile, which reads it only now and
// then. find returns the address of the thread's JavaThread, or 0.
func (r *Reader) RecentName(tid int, find func() uint64) string {
	name := r.names[tid]
	if time.Since(name.read) < nameLife {
		return name.text
	}
	var text string
	if addr := find(); addr != 0 && !r.settle(func(v *heap.View) { text = r.readName(v, addr) }) {
		return name.text
	}
	if len(r.names) == maxNames {
		clear(r.names)
	}
	r.names[tid] = cachedName{text: text, read: time.Now()}
	return text
}

// settle calls read until no object has moved under it, and reports whether that
// came about. A dump that runs out of patience gets a note.
func (r *Reader) settle(read func(*heap.View)) bool {
	const pause = 200 * time.Microsecond
	for {
		start := time.Now()
		v := r.heap.Look()
		read(v)
		steady := v.Steady()
		v.Forget()
		if steady {
			return true
		}
		if !r.live || r.spare <= 0 {
			if !r.round.Repeated {
				r.process.Note(unsteadyNote)
			}
			return false
		}
		time.Sleep(pause)
		r.spare -= time.Since(start)
	}
}
