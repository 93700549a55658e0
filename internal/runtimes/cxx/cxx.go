// Package cxx is libstdc++ as a plug. It reads the exception that ended a
// process, by the layouts of the Itanium C++ ABI and with no debug file. It runs
// no code, and so cannot ask an exception's what().
package cxx

import (
	"debug/elf"
	"slices"

	"gostack/internal/arch"
	"gostack/internal/crash"
	"gostack/internal/format/decode"
	"gostack/internal/module"
	"gostack/internal/runtimes"
	"gostack/internal/source"
	"gostack/stack"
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
	library := p.terminating(scene)
	if library == nil {
		return nil
	}
	locals := library.File.Segment(elf.PT_TLS)
	if locals == nil {
		return nil
	}
	r := reader{scene}
	thrown, found := r.current(locals.MemSize)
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

// terminating returns the module that has libstdc++, if that is ending the process.
func (p *plug) terminating(scene *crash.Scene) *module.Module {
	space := p.process.Space()
	for _, step := range scene.Steps {
		if name, _, _ := space.Function(step.PC - 1); slices.Contains(terminators, name) {
			return space.At(step.PC - 1)
		}
	}
	return nil
}

// A reader reads the structures of the C++ ABI.
type reader struct{ *crash.Scene }

// An exception is a thrown object with its std::type_info.
type exception struct{ object, typeInfo uint64 }

// current returns the exception that the thread caught last, as the library
// does before it terminates. A thread-local variable without a name points to
// it, so all blocks of those are searched, as far as the library's reaches.
func (r reader) current(blockSize uint64) (exception, bool) {
	found := map[exception]bool{}
	var last exception
	for _, block := range r.localBlocks() {
		for _, word := range r.Words(source.Span{Start: block, End: block + blockSize}) {
			if e, isException := r.exceptionAt(word); isException {
				found[e] = true
				last = e
			}
		}
	}
	return last, len(found) == 1
}

// localBlocks returns where each module has the thread's variables. glibc lists
// them in a vector of pairs, whose length is in the pair before its start.
func (r reader) localBlocks() []uint64 {
	const mostModules = 1024
	word := r.WordSize()
	vector := r.Word(r.ThreadPointer + word)
	if r.Arch == arch.ARM64 {
		vector = r.Word(r.ThreadPointer)
	}
	var blocks []uint64
	for i := range min(r.Word(vector-2*word), mostModules) {
		if block := r.Word(vector + (i+1)*2*word); r.Mappings.Find(block) != nil {
			blocks = append(blocks, block)
		}
	}
	return blocks
}

// A __cxa_exception starts with the type. It ends with an _Unwind_Exception,
// which starts with a class, and the thrown object follows it.
const (
	unwindSize = 32
	// primaryClass is "GNUCC++\0". An exception of the dependentClass comes from
	// std::rethrow_exception, and has the object's address in place of the type.
	primaryClass   = 0x474e5543432b2b00
	dependentClass = primaryClass + 1
)

// unwindOffset returns where a __cxa_exception has its _Unwind_Exception.
func (r reader) unwindOffset() uint64 {
	if r.WordSize() == 4 {
		return 48
	}
	return 80
}

// exceptionAt reads the __cxa_exception at an address, if there is one.
func (r reader) exceptionAt(header uint64) (exception, bool) {
	if r.Mappings.Find(header) == nil {
		return exception{}, false
	}
	size := r.unwindOffset() + unwindSize
	var object uint64
	switch decode.Uint(r.Bytes(header+r.unwindOffset(), 8), 0, 8) {
	case primaryClass:
		object = header + size
	case dependentClass:
		object = r.Word(header)
	default:
		return exception{}, false
	}
	return exception{object: object, typeInfo: r.Word(object - size)}, true
}
