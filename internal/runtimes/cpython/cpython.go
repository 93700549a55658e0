// Package cpython is the plug for CPython 3.8 to 3.15. It reads each thread's
// frames and name, says which lock a thread waits on and who holds it, and
// lists asyncio's tasks. Of a program's values it shows only the names of
// threads, tasks and tests.
package cpython

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"gostack/internal/module"
	"gostack/internal/runtimes"
	"gostack/internal/source"
	"gostack/internal/target/trace"
)

type plug struct {
	runtimes.Absent
	process runtimes.Process

	// Hold uses these, beside the other methods. There is a census only once
	// the interpreter has started and its layout has passed the checks.
	python atomic.Pointer[installation]
	census atomic.Pointer[census]
	codes  codes
	depth  int

	// home is the module that has the interpreter.
	home source.Span
	// refused is set once the user has been told that this Python cannot be read.
	refused bool
	round   runtimes.Round
	// readings has the latest reading of each thread.
	readings map[int]*reading
	names    threadNames
	// evaluatorFrame is the size of the evaluator's native frame, once one has been seen.
	evaluatorFrame uint64
	// coldParts caches inColdPart.
	coldParts map[uint64]bool
	// survey is this round's look at the locks, or nil until a wait needs it.
	survey *survey
	// asyncios has what is known of that package, by interpreter.
	asyncios map[uint64]*asyncio
}

// New implements runtimes.Plug.
func New(process runtimes.Process) runtimes.Runtime {
	p := &plug{process: process, depth: maxFrames}
	if depth := process.Settings().Depth; depth > 0 {
		p.depth = min(depth, maxFrames)
	}
	return p
}

// Recognize implements runtimes.Runtime. Of several Pythons in a process, it takes the first.
func (p *plug) Recognize(m *module.Module) {
	if p.refused || p.python.Load() != nil {
		return
	}
	py, err := recognize(p.process, m)
	if err != nil {
		p.refuse(err)
	}
	if py == nil {
		return
	}
	p.home = source.Span{Start: m.Start, End: m.End}
	p.readings = map[int]*reading{}
	p.coldParts = map[uint64]bool{}
	p.asyncios = map[uint64]*asyncio{}
	p.python.Store(py)
	p.start()
}

func (p *plug) refuse(why error) {
	p.refused = true
	p.process.Note("its Python frames are not shown: " + why.Error())
}

// look returns a fresh view of memory, which also has the constants that a core leaves out. Hold must not use it.
func (p *plug) look() *memory { return p.python.Load().open(p.process.Space().ReadAt) }

// start checks the layout and takes the first census, if the interpreter has
// started. Until then, the loader may not even have filled in its types.
func (p *plug) start() {
	m := p.look()
	defer m.forget()
	if p.refused || m.pointer(m.runtime, runtimeInterpreters) == 0 {
		return
	}
	err := m.check()
	c := m.takeCensus()
	if err == nil && !c.whole && len(c.states) == 0 {
		err = errors.New("its list of threads is broken, or not laid out as that version's is")
	}
	if err != nil {
		p.refuse(fmt.Errorf("it is Python %s, but %w", m.version, err))
		return
	}
	p.census.Store(c)
	p.noteCondition(m, c)
}

// recount takes a new census.
func (p *plug) recount() *census {
	m := p.look()
	defer m.forget()
	c := m.takeCensus()
	p.census.Store(c)
	p.noteCondition(m, c)
	for tid, r := range p.readings {
		if c.byThread[r.innerID] == nil {
			delete(p.readings, tid)
		}
	}
	return c
}

// noteCondition tells the reader of a dump why frames may be missing. A profile sees these pass.
func (p *plug) noteCondition(m *memory, c *census) {
	switch {
	case p.round.Repeated:
	case m.pointer(m.runtime, runtimeFinalizing) != 0:
		p.process.Note("its Python interpreter is exiting, so Python frames may be missing")
	case !c.whole:
		p.process.Note("some threads may lack their Python frames: the interpreter's list of threads is broken, or kept changing")
	}
}

// Begin implements runtimes.Runtime.
func (p *plug) Begin(round runtimes.Round) {
	p.round = round
	if p.survey != nil {
		p.survey.forget()
		p.survey = nil
	}
	switch {
	case p.python.Load() == nil:
	case p.census.Load() == nil:
		p.start()
	case !round.Repeated:
		p.recount()
	}
}

// Notice implements runtimes.Runtime.
func (p *plug) Notice(_ int, walked *trace.Trace) bool {
	if p.refused || !p.isIn(walked) {
		return false
	}
	if p.census.Load() == nil {
		p.start()
	}
	started := p.census.Load() != nil
	if !started && !p.refused && !p.round.Repeated {
		p.process.Note("its Python frames are not shown: the interpreter has not started yet, or has ended")
	}
	return started
}

// HeldIn implements runtimes.Runtime.
func (p *plug) HeldIn(m *module.Module) string {
	if exports(m, "Py_RunMain") {
		return "Python"
	}
	return ""
}

// isIn reports whether a stack points into the interpreter.
func (p *plug) isIn(walked *trace.Trace) bool {
	return slices.ContainsFunc(walked.Modules, func(m *module.Module) bool { return p.home.Holds(m.Start) })
}
