package snapshot

import (
	"encoding/binary"
	"slices"

	"gostack/internal/format/elffile"
	"gostack/internal/module"
	"gostack/stack"
	"gostack/walk"
)

// A Trace is a walked stack. Threads with the same stack share one, so memory
// follows the distinct stacks. It outlives its target.
type Trace struct {
	End     stack.End
	places  []place
	modules []*module.Module
	guessed bool
	// goModule is a module with Go code that the stack points into.
	goModule *module.Module
	// checked and plausible cache the call test of a goroutine's stack.
	checked, plausible bool
	// symbols caches the symbols of the innermost frames.
	symbols []string
}

// A place is a step with what was at its address at the time.
type place struct {
	walk.Step
	module *module.Module
	// generated is set for a JIT's code, and name is from its map.
	generated bool
	name      string
}

// lookup is the address that names the place: a return address may lie past
// the end of the function that made the call.
func (p place) lookup() uint64 {
	if p.Exact {
		return p.PC
	}
	return p.PC - 1
}

var notCaptured = &Trace{End: stack.NotCaptured}

type traces struct {
	known map[string]*Trace
	key   []byte
}

// trace returns the shared Trace for some steps.
func (t *Target) trace(steps []walk.Step, end stack.End) *Trace {
	key := append(t.traces.key[:0], end...)
	for _, s := range steps {
		key = append(binary.LittleEndian.AppendUint64(key, s.PC), s.FoundBy[0], s.FoundBy[1], s.FoundBy[len(s.FoundBy)-1])
	}
	t.traces.key = key
	trace := t.traces.known[string(key)]
	if trace == nil {
		if t.traces.known == nil {
			t.traces.known = map[string]*Trace{}
		}
		trace = t.newTrace(steps, end)
		t.traces.known[string(key)] = trace
	}
	for _, m := range trace.modules {
		if !slices.Contains(t.used, m) {
			t.used = append(t.used, m)
		}
	}
	return trace
}

func (t *Target) newTrace(steps []walk.Step, end stack.End) *Trace {
	trace := &Trace{End: end, places: make([]place, len(steps))}
	for i, step := range steps {
		p := place{Step: step}
		_ = elffile.Guard(func() { p.module = t.space.At(p.lookup()) }) // the walk has reported any fault
		switch m := p.module; {
		case m == nil:
			if p.generated = t.space.Executable(p.lookup()) && !p.Signal; p.generated {
				p.name = t.generatedName(p.lookup())
			}
		case !slices.Contains(trace.modules, m):
			trace.modules = append(trace.modules, m)
			if m.File != nil && m.File.IsGo {
				trace.goModule = m
			}
			fallthrough
		default:
			if m.File != nil && !p.Signal {
				t.session.names.Request(m.File, p.lookup()-m.Bias)
			}
		}
		trace.places[i], trace.guessed = p, trace.guessed || step.FoundBy == stack.ByGuess
	}
	return trace
}
