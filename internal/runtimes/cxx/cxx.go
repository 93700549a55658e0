// Package cxx is libstdc++ as a plug. It reads the exception that ended a
// process, by the layouts of the Itanium C++ ABI and with no debug file. It runs
// no code, and so cannot ask an exception's what().
package cxx

import (
	"slices"

	"gostack/internal/arch"
	"gostack/internal/crash"
	"gostack/internal/format/decode"
	"gostack/internal/runtimes"
	"gostack/internal/source"
	"gostack/stack"
	"gostack/walk"
)

type plug struct {
	runtimes.Absent
	process runtimes.Process
}

// New implements runtimes.Plug.
func New(process runtimes.Process) runtimes.Runtime { return &plug{process: process} }

// terminators are the exported functions through which an exception ends a
// process: std::terminate, and those that call its handler directly.
var terminators = []string{"_ZSt9terminatev", "__cxa_call_terminate", "__gxx_personality_v0"}

// Crash implements runtimes.Runtime.
func (p *plug) Crash(scene *crash.Scene) *stack.Crash {
	i := slices.IndexFunc(scene.Steps, func(step walk.Step) bool {
		name, _, _ := p.process.Space().Function(step.PC - 1)
		return slices.Contains(terminators, name)
	})
	if i < 0 {
		return nil
	}
	r := reader{scene}
	thrown, found := r.current(r.candidates(i))
	if !found {
		return nil
	}
	name := r.typeName(thrown.typeInfo)
	if name == "" {
		return nil
	}
	result := &stack.Crash{Kind: stack.CrashException, Type: readableType(name)}
	result.Message, result.Cut = r.message(thrown)
	return result
}

// A reader reads the structures of the C++ ABI.
type reader struct{ *crash.Scene }

// candidates returns words that may point to the exception. The library's own
// list of those being handled is thread-local, and a core does not say where
// that is. But the functions from the terminator inwards have just handled the
// exception, so its address is in their frames, in dead ones, or in a register.
func (r reader) candidates(terminator int) []uint64 {
	const deadFrames = 8 << 10
	sp := r.Steps[0].SP
	span := source.Span{Start: sp, End: r.Steps[min(terminator+2, len(r.Steps)-1)].SP}
	if m := r.Mappings.Find(sp); m != nil {
		span.Start -= min(deadFrames, sp-m.Start)
	}
	words := r.Words(span)
	for register := range arch.Reg(arch.NumRegs) {
		words = append(words, r.Regs.Value(register))
	}
	slices.Sort(words)
	return slices.Compact(words)
}

// An exception is one that is being handled.
type exception struct {
	// header is the address of its __cxa_exception, and enclosing that of the
	// one that was being handled when it was caught.
	header, enclosing uint64
	object, typeInfo  uint64
}

// current returns the exception that was caught last, of those that some words
// point to. It finds none if they leave a doubt.
func (r reader) current(words []uint64) (exception, bool) {
	var handled []exception
	for _, word := range words {
		if e, found := r.exceptionAt(word); found {
			handled = append(handled, e)
		}
	}
	const deepestNesting = 64
	enclosing := map[uint64]bool{}
	for _, e := range handled {
		next := e.enclosing
		for i := 0; i < deepestNesting && next != 0; i++ {
			enclosing[next] = true
			next = r.Word(next + enclosingWord*r.WordSize())
		}
	}
	handled = slices.DeleteFunc(handled, func(e exception) bool { return enclosing[e.header] })
	if len(handled) != 1 {
		return exception{}, false
	}
	return handled[0], true
}

// A __cxa_exception starts with the type, three functions, the enclosing
// exception and a count of handlers. It ends with an _Unwind_Exception, which
// starts with a class, and the thrown object follows it.
const (
	enclosingWord = 4
	handlersWord  = 5
	unwindSize    = 32

	// primaryClass is "GNUCC++\0". An exception of the dependentClass comes from
	// std::rethrow_exception, and has the object's address in place of the type.
	primaryClass   = 0x474e5543432b2b00
	dependentClass = primaryClass + 1
)

// headerSize returns the offset of the _Unwind_Exception in a __cxa_exception.
func (r reader) headerSize() uint64 {
	if r.WordSize() == 4 {
		return 48
	}
	return 80
}

// exceptionAt reads the exception whose _Unwind_Exception is at an address.
func (r reader) exceptionAt(unwind uint64) (exception, bool) {
	class := decode.Uint(r.Bytes(unwind, 8), 0, 8)
	if class != primaryClass && class != dependentClass {
		return exception{}, false
	}
	e := exception{header: unwind - r.headerSize(), object: unwind + unwindSize}
	// An exception that was handled long ago may still be in memory.
	if handlers := decode.Uint(r.Bytes(e.header+handlersWord*r.WordSize(), 4), 0, 4); handlers == 0 {
		return exception{}, false
	}
	if class == dependentClass {
		e.object = r.Word(e.header)
	}
	e.enclosing = r.Word(e.header + enclosingWord*r.WordSize())
	e.typeInfo = r.Word(e.object - unwindSize - r.headerSize())
	return e, true
}
