package v8

import (
	"gostack/internal/module"
	"gostack/internal/runtimes"
)

// An engine is the V8 of one process, with all that has been learnt about it.
//
// The collector moves objects and code, and gives their addresses to others. So
// what is remembered is found by the numbers that V8 gives to scripts, functions
// and compilations, which are read anew for each stack.
type engine struct {
	*layout
	process runtimes.Process
	file    *module.File
	heap    heap
	// outrun is set for a thread whose objects had gone before they were read, at its last capture.
	outrun runtimes.Lessons[bool]
	// profiling is set in a profile, where a capture is not worth many attempts.
	profiling bool
	// proven is set once a frame has been read, which shows that the layout is right.
	proven bool

	scripts map[scriptKey]*script
	// remembered is roughly the bytes that scripts holds.
	remembered int
	// learning has the scripts that the present frame has added to.
	learning []*script
	// codeStarts has where the code in a block of addresses began when it was
	// last seen. That is only a hint of where to look.
	codeStarts map[uint64]uint64
	// builtin says of addresses in file whether they are in a builtin.
	builtin map[uint64]bool
	// bytecodeSizes is nil until Sparkplug's code needs it, and empty if the file lacks it.
	bytecodeSizes []byte
}

// Bounds on what a long profile remembers.
const (
	maxRemembered = 64 << 20
	maxAddresses  = 64 << 10
)

func newEngine(process runtimes.Process, m *module.Module, l *layout) *engine {
	return &engine{
		layout: l, process: process, file: m.File, heap: newHeap(l, process.Space().ReadAt),
		scripts: map[scriptKey]*script{}, codeStarts: map[uint64]uint64{}, builtin: map[uint64]bool{},
	}
}

// trim forgets what has grown too large. Call it only between stacks.
func (e *engine) trim() {
	if e.remembered > maxRemembered {
		clear(e.scripts)
		e.remembered = 0
	}
	if len(e.codeStarts) > maxAddresses {
		clear(e.codeStarts)
	}
}

// A codeKind says who made the code at an address.
type codeKind uint8

const (
	// foreignCode is a compiler's, such as V8's own C++, or is no code at all.
	foreignCode codeKind = iota
	// builtinCode was generated when V8 was built. It is in the file, but has no unwind table.
	builtinCode
	// generatedCode is in no file.
	generatedCode
)

func (e *engine) kindOf(addr uint64) codeKind {
	space := e.process.Space()
	m := space.At(addr)
	if m == nil && space.Executable(addr) {
		return generatedCode
	}
	// Node 20 and 22 map their builtins a second time, so the module may be another.
	if m == nil || m.File != e.file {
		return foreignCode
	}
	isBuiltin, known := e.builtin[addr-m.Bias]
	if !known {
		if len(e.builtin) == maxAddresses {
			clear(e.builtin)
		}
		isBuiltin = space.Row(addr) == nil
		e.builtin[addr-m.Bias] = isBuiltin
	}
	if isBuiltin {
		return builtinCode
	}
	return foreignCode
}
