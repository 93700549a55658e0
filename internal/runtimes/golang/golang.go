// Package golang is the Go runtime as a plug. It leads walks across Go's stack
// switches, and lists goroutines as tasks. Package goroutine reads the
// runtime's structures; this one decides when to read them, and what to believe.
package golang

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gostack/internal/format/elffile"
	"gostack/internal/module"
	"gostack/internal/runtimes"
	"gostack/internal/runtimes/golang/goroutine"
	"gostack/internal/target/trace"
)

// A plug is what is known of the Go runtime in one process.
type plug struct {
	runtimes.Absent
	process runtimes.Process
	// module holds the runtime. It is nil in a process without Go code.
	module *module.Module
	// failure says why the module's runtime cannot be read.
	failure error
	// view is replaced whole, since tracers read it while they hold a thread.
	view atomic.Pointer[view]

	round runtimes.Round
	// now returns the process's clock, as it was first read in this round.
	now func() time.Duration
	// noticed has the threads for which the view was read again in this round.
	noticed map[int]bool
	// onThreads has the goroutines that this round found on threads, by id. It
	// is nil unless the round wants tasks.
	onThreads map[uint64]*onThread
	// waits returns the reader of waits, or nil after a note that says why there is none.
	waits func() *goroutine.Waits
	// idleThreads has the threads that ran no goroutine when they were captured.
	idleThreads map[int]bool
	// threadWaits is what the latest listing of goroutines has shown of the threads.
	threadWaits map[int]runtimes.ThreadWait
	// instant has the goroutines as they were while all threads were held.
	instant [][]goroutine.Reading
	// failedReadings counts the times that a profile found the runtime unreadable.
	failedReadings int
	// statement is scratch space for the trace of a go statement.
	statement trace.Walk
}

// A view is a readable runtime, with its threads at one time.
type view struct {
	*goroutine.Runtime
	// threads is by our id of the thread, and tids by the address of its runtime.m.
	threads map[int]thread
	tids    map[uint64]int
}

type thread struct {
	// m is the address of its runtime.m.
	m uint64
	// innerID is the id by which the process knows it.
	innerID int
}

// New implements runtimes.Plug.
func New(process runtimes.Process) runtimes.Runtime {
	p := &plug{process: process, noticed: map[int]bool{}, idleThreads: map[int]bool{}}
	p.waits = sync.OnceValue(p.openWaits)
	return p
}

// Recognize implements runtimes.Runtime.
func (p *plug) Recognize(m *module.Module) {
	switch {
	case !m.File.IsGo:
	case p.module == nil:
		p.module = m
		p.open()
	case p.module.File != m.File:
		p.process.Warn(m.Path + " has a second Go runtime, whose goroutines are not shown")
	}
}

// open sets either the view or the failure.
func (p *plug) open() {
	file := p.module.File
	if file.Go() == nil {
		p.failure = errors.New("its function table cannot be read")
		return
	}
	space := p.process.Space()
	program := goroutine.Program{
		Arch: p.process.Image().Arch(), File: file.File, Table: file.Go(), Bias: p.module.Bias,
		Read: space.ReadAt, Mappings: space.Mappings,
		Warn: func(err error) { p.process.Warn(p.module.Path + ": " + err.Error()) },
	}
	var runtime *goroutine.Runtime
	if fault := elffile.Guard(func() { runtime, p.failure = goroutine.Open(program) }); fault != nil {
		p.failure = fault
	}
	if p.failure == nil {
		p.readThreads(runtime)
	}
}

func (p *plug) starting() bool { return errors.Is(p.failure, goroutine.ErrStarting) }

// readThreads replaces the view with one that has the threads of now.
func (p *plug) readThreads(runtime *goroutine.Runtime) {
	fresh := &view{Runtime: runtime, threads: map[int]thread{}, tids: map[uint64]int{}}
	known := runtime.Threads()
	threads := p.process.Image().Threads
	tids, _ := threads.TIDs() // The capture reports a process that has gone.
	for _, tid := range tids {
		inner := threads.InnerID(tid)
		if m := known[inner]; m != 0 {
			fresh.threads[tid] = thread{m: m, innerID: inner}
			fresh.tids[m] = tid
		}
	}
	p.view.Store(fresh)
}

// Begin implements runtimes.Runtime.
func (p *plug) Begin(round runtimes.Round) {
	if p.starting() {
		p.open()
	}
	p.round = round
	p.now = sync.OnceValue(p.clock)
	clear(p.noticed)
	p.instant = nil
	p.onThreads = nil
	if round.Tasks {
		p.onThreads = map[uint64]*onThread{}
		clear(p.idleThreads)
	}
	// Instant needs it, and must not search for types while the threads are held.
	if p.explains() && p.view.Load() != nil {
		p.waits()
	}
}

// Instant implements runtimes.Runtime.
func (p *plug) Instant() {
	current := p.view.Load()
	if current == nil || !p.round.Tasks {
		return
	}
	p.instant = nil
	for batch := range slices.Chunk(current.List(), goroutine.BatchSize) {
		p.instant = append(p.instant, p.readBatch(current, batch))
	}
}

// Notice implements runtimes.Runtime. An unknown thread that runs Go code is
// newer than the view, or the runtime was still starting.
func (p *plug) Notice(tid int, walked *trace.Trace) bool {
	isOurs := func(m *module.Module) bool { return m.File == p.module.File }
	if p.module == nil || p.noticed[tid] || !slices.ContainsFunc(walked.Modules, isOurs) {
		return false
	}
	p.noticed[tid] = true
	if p.knows(tid) {
		return true
	}
	// In a young process the heap may be newer than the mappings.
	p.process.Refresh()
	if p.starting() {
		p.open()
	} else if current := p.view.Load(); current != nil {
		p.readThreads(current.Runtime)
	}
	return p.knows(tid)
}

func (p *plug) knows(tid int) bool {
	current := p.view.Load()
	return current != nil && current.threads[tid].m != 0
}
