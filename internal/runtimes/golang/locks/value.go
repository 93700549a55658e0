package locks

import (
	"maps"
	"slices"

	"gostack/internal/arch"
)

// A value is some origin plus a constant. Equal values are the same number in
// one call of a function, apart from what is loaded from memory that changes.
type value struct {
	origin
	offset int64
}

// An origin names a number that the code does not tell.
type origin struct {
	source source
	// These tell the origins of one source apart.
	first, second int32
}

type source uint8

const (
	// constant is the number zero. The zero source is no value at all.
	constant source = iota + 1
	// entryRegister and entrySlot are what a register or a word of the stack had at the function's start.
	entryRegister
	entrySlot
	// result is what one instruction left in one register.
	result
	// loaded is the word at an address, which is in the function's list of loads.
	loaded
	// merged is one of two values, depending on the path.
	merged
	// loopRegister and loopSlot are what a loop changes, at the start of one round.
	loopRegister
	loopSlot
)

func named(s source, first, second int64) value {
	return value{origin: origin{source: s, first: int32(first), second: int32(second)}}
}

func (v value) plus(offset int64) value {
	v.offset += offset
	return v
}

// An abi is how Go code calls, on one architecture.
type abi struct {
	word int64
	// pushed is the size of the return address that a call pushes.
	pushed uint64
	// argument has the first argument. If it is NoReg, that lies argumentsAt above the caller's sp.
	argument    arch.Reg
	argumentsAt int64
	// closure points at the variables that a function has captured.
	closure arch.Reg
}

func abiOf(a *arch.Arch) abi {
	switch a {
	case arch.I386:
		return abi{word: 4, pushed: 4, argument: arch.NoReg, closure: 2}
	case arch.ARM:
		return abi{word: 4, argument: arch.NoReg, argumentsAt: 4, closure: 7}
	case arch.ARM64:
		return abi{word: 8, argument: 0, argumentsAt: 8, closure: 26}
	}
	return abi{word: 8, pushed: 8, argument: 0, closure: 1}
}

// A frame is one call of a function, in which values can be looked up.
type frame struct {
	*Analyzer
	*facts
	stack *Stack
	// entrySP is 0 for a call that has yet to begin, and closure is known only then.
	entrySP, closure uint64
}

// resolve returns the number that a value is in this call.
func (f *frame) resolve(v value) (number uint64, known bool) {
	base, known := f.resolveOrigin(v.origin)
	return f.reader.Arch.Wrap(base + uint64(v.offset)), known
}

func (f *frame) resolveOrigin(o origin) (number uint64, known bool) {
	switch o {
	case origin{}:
		return 0, false
	case origin{source: constant}:
		return 0, true
	case named(entryRegister, int64(f.reader.Arch.SP), 0).origin:
		return f.entrySP, f.entrySP != 0
	case named(entryRegister, int64(f.abi.closure), 0).origin:
		if f.closure != 0 {
			return f.closure, true
		}
	}
	// The frame need not keep what it has passed to the Lock that it waits in.
	if f.locking && f.stack.Wanted != 0 && f.wanted.origin == o {
		return f.stack.Wanted - uint64(f.wanted.offset), true
	}
	for _, slot := range slices.Backward(slices.Sorted(maps.Keys(f.slots))) {
		if kept := f.slots[slot]; kept.origin == o {
			word, ok := f.stack.Memory.Word(f.entrySP + uint64(slot))
			return word - uint64(kept.offset), ok
		}
	}
	if o.source != loaded {
		return 0, false
	}
	// An address is older than the load from it, so this ends.
	addr, known := f.resolve(f.function.loads[o.first])
	if !known {
		return 0, false
	}
	return f.stack.Memory.Word(addr)
}
