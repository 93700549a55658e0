// Package trace holds walked stacks before they have names. Equal stacks share
// one Trace, so that memory follows the distinct stacks, and so that a pointer
// can stand for a stack's identity. It walks nothing and names nothing.
package trace

import (
	"slices"

	"gostack/internal/module"
	"gostack/stack"
)

// A Trace is a walked stack, innermost place first. It never changes once it
// is shared, and it outlives its process.
type Trace struct {
	Places []Place
	End    stack.End
	// Modules are those that the places point into.
	Modules []*module.Module
}

// NotCaptured is the trace of a thread or task whose stack is not known.
var NotCaptured = &Trace{End: stack.NotCaptured}

// A Place is one native frame, with what was at its address at the time.
type Place struct {
	PC      uint64
	FoundBy stack.Method
	// Exact, Signal and Guessed are as in stack.Frame.
	Exact, Signal, Guessed bool
	// Omitted is as in stack.Frame. A place that has it is at no address.
	Omitted int
	// Module is nil for an address in generated code, or in no code at all.
	Module *module.Module
	// Name is what a runtime calls generated code.
	Name string
	// Calls are those of a language that this native frame runs, innermost first.
	Calls []Call
}

// A Call is a frame of an interpreter or a virtual machine.
type Call struct {
	Language       stack.Language
	Function, File string
	// StartLine is as in stack.Frame.
	Line, StartLine int
	// Inlined is set when a compiler has merged the call into its caller.
	Inlined bool
	// Address is any stack address inside the native frame that runs the call,
	// such as that frame's sp. It decides where the call is shown.
	Address uint64
}

// Lookup returns the address that names the place: a return address may lie
// past the end of the function that made the call.
func (p *Place) Lookup() uint64 {
	if p.Exact {
		return p.PC
	}
	return p.PC - 1
}

// Frame returns the native frame, without its function, file and line.
func (p *Place) Frame() stack.Frame {
	frame := stack.Frame{PC: stack.Address(p.PC), FoundBy: p.FoundBy, Exact: p.Exact, Signal: p.Signal, Guessed: p.Guessed, Omitted: p.Omitted}
	if p.Module != nil {
		frame.Module = p.Module.Path
		frame.Offset = stack.Address(p.PC - p.Module.Start)
	}
	return frame
}

// Frame returns the frame of a call that a native frame runs.
func (c *Call) Frame(native stack.Frame) stack.Frame {
	return stack.Frame{
		PC: native.PC, Module: native.Module, Offset: native.Offset, Exact: native.Exact, FoundBy: stack.ByRuntime,
		Language: c.Language, Function: c.Function, File: c.File, Line: c.Line, StartLine: c.StartLine, Inlined: c.Inlined,
	}
}

// appendKey appends the place's part of the identity that stack.AppendKey defines.
func (p *Place) appendKey(key []byte) []byte {
	native := p.Frame()
	for i := range p.Calls {
		frame := p.Calls[i].Frame(native)
		key = frame.AppendKey(key)
	}
	return native.AppendKey(key)
}

// BrokeOff reports whether a walk ended before the stack did, and before --depth.
func BrokeOff(end stack.End) bool { return end != stack.Complete && end != stack.Depth }

// Guessed reports whether any frame was found by a guess.
func (t *Trace) Guessed() bool {
	return slices.ContainsFunc(t.Places, func(p Place) bool { return p.Guessed })
}

// SameCallers reports whether two traces differ at most in where their
// innermost function is, as those of a thread that spins do. For an
// interpreter, that is the line of its innermost call. The caller must check
// that the two innermost addresses are in one native function.
func SameCallers(a, b *Trace) bool {
	if len(a.Places) == 0 || len(b.Places) == 0 {
		return false
	}
	return string(a.callersKey()) == string(b.callersKey())
}

func (t *Trace) callersKey() []byte {
	innermost := Place{Calls: slices.Clone(t.Places[0].Calls)}
	if len(innermost.Calls) > 0 {
		innermost.Calls[0].Line = 0
	}
	key := innermost.appendKey(nil)
	for _, place := range t.Places[1:] {
		// A thread that is read in place has fewer registers, so the same frame may be a guess in one look only.
		place.Guessed = false
		key = place.appendKey(key)
	}
	return key
}

// UnknownFunction is the Function of a Call that stands for frames which could not be read.
const UnknownFunction = "<unknown>"
