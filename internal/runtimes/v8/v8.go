// Package v8 is the plug for the JavaScript of Node 20, 22, 24 and 26. It leads
// the walk through V8's code, and gives each frame its function, script and
// line. It reads the heap after the thread has been let go. The collector may
// have moved objects since, so a frame counts only if its function owns the
// bytecode or the code that the frame runs. It leaves WebAssembly to a perf map.
package v8

import (
	"sync/atomic"

	"gostack/internal/module"
	"gostack/internal/runtimes"
	"gostack/internal/source"
	"gostack/internal/target/trace"
)

// The symbols by which V8, and node around it, are known.
const (
	v8Symbol   = "_ZN2v82V810GetVersionEv"
	nodeSymbol = "node_module_register"
)

type plug struct {
	runtimes.Absent
	process runtimes.Process
	// engine is nil until a V8 has passed the checks. Hold uses it beside the other methods.
	engine atomic.Pointer[engine]
	// refused is set once the user has been told that this V8 cannot be read.
	refused bool
}

// New implements runtimes.Plug.
func New(process runtimes.Process) runtimes.Runtime { return &plug{process: process} }

func exports(m *module.Module, symbol string) bool {
	_, found := m.Address(symbol)
	return found
}

// Recognize implements runtimes.Runtime. Of several V8s in a process, it takes the first.
func (p *plug) Recognize(m *module.Module) {
	if p.refused || p.engine.Load() != nil || !exports(m, v8Symbol) {
		return
	}
	m = loaded(p.process.Space(), m)
	l, err := readLayout(p.process, m)
	if err != nil {
		p.refused = true
		p.process.Note(notShown + err.Error())
		return
	}
	p.engine.Store(newEngine(p.process, m, l))
}

// loaded returns a module's file as the loader has mapped it. Node 20 and 22
// map their builtins a second time, with none of the rest around them.
func loaded(space *module.Space, m *module.Module) *module.Module {
	isWhole := func(candidate *module.Module) bool {
		addr, _ := candidate.Address(v8Symbol)
		there := space.At(addr)
		return there != nil && there.File == m.File && there.Bias == candidate.Bias
	}
	if isWhole(m) {
		return m
	}
	for start := range space.Spans() {
		if other := space.At(start); other != nil && other.File == m.File && isWhole(other) {
			return other
		}
	}
	return m
}

const notShown = "its JavaScript frames are not shown: "

// Begin implements runtimes.Runtime.
func (p *plug) Begin(round runtimes.Round) {
	if e := p.engine.Load(); e != nil {
		e.profiling = round.Repeated
	}
}

// Hold implements runtimes.Runtime. Only a walk shows whether a thread runs JavaScript.
func (p *plug) Hold(t *source.Thread) runtimes.Reading {
	e := p.engine.Load()
	if e == nil || t.Stack == nil {
		return nil
	}
	return e.hold(t)
}

// Notice implements runtimes.Runtime. A shared libnode is known only once a stack has pointed into it.
func (p *plug) Notice(_ int, walked *trace.Trace) bool {
	e := p.engine.Load()
	if e == nil {
		return false
	}
	for i := range walked.Places {
		if e.kindOf(walked.Places[i].Lookup()) != foreignCode {
			return true
		}
	}
	return false
}

// HeldIn implements runtimes.Runtime. By the time that a perf sample is read,
// the functions on its stack may have been moved several times.
func (p *plug) HeldIn(m *module.Module) string {
	if exports(m, v8Symbol) && exports(m, nodeSymbol) {
		return "JavaScript"
	}
	return ""
}
