package v8

import (
	"fmt"
	"strings"

	"gostack/internal/arch"
	"gostack/internal/runtimes"
	"gostack/internal/source"
	"gostack/internal/target/trace"
	"gostack/stack"
	"gostack/walk"
)

// A reading is one capture of one thread.
type reading struct {
	*engine
	tid, attempt int
	regs         arch.Regs
	stack        *source.Copy
	// pinned, unless nil, has the functions of the closures as they were while the thread was held.
	pinned map[uint64]object

	steps []walk.Step
	calls []trace.Call
	// failed counts the frames whose objects did not fit together.
	failed int
	test   string
}

// A frame is a step in V8's code.
type frame struct {
	walk.Step
	index int
	kind  codeKind
	// built is set if FP is the step's own, and not that of its caller.
	built bool
}

// Lead implements runtimes.Reading. On arm64 the walk's own use of frame records is enough.
func (r *reading) Lead(start *walk.Start) {
	r.trim()
	r.heap.forget()
	r.heap.trail = r.heap.trail[:0]
	if r.process.Image().Arch() == arch.AMD64 {
		start.Guide = r.guide
	}
}

// Calls implements runtimes.Reading.
func (r *reading) Calls(steps []walk.Step) []trace.Call {
	if len(steps) == 0 {
		return nil
	}
	r.steps = steps
	inV8 := false
	for i, step := range steps {
		f := frame{Step: step, index: i, kind: r.kindOf(lookup(step.PC, step.Exact))}
		if f.kind == foreignCode {
			continue
		}
		if !inV8 {
			r.addInterpretedRegexp(i)
		}
		inV8 = true
		f.built = f.FP >= f.SP && (i+1 == len(steps) || steps[i+1].FP != f.FP)
		first := len(r.calls)
		if !r.soundly(func() bool { return r.add(f) }) {
			r.failed++
			r.calls = append(r.calls[:first], trace.Call{Language: stack.JavaScript, Function: trace.UnknownFunction})
		}
		r.noteTest(f, r.calls[first:])
		for j := first; j < len(r.calls); j++ {
			r.calls[j].Address = f.SP
		}
	}
	if r.failed > 0 && !r.proven && !r.mayRetry() {
		return nil
	}
	return r.calls
}

func (r *reading) mayRetry() bool {
	const inDump, inProfile = 5, 2
	if r.process.Image().Kernel == nil {
		return false
	}
	return r.attempt < inProfile || r.attempt < inDump && !r.profiling
}

// Finish implements runtimes.Reading.
func (r *reading) Finish(*trace.Trace) runtimes.Thread {
	if len(r.calls) > 0 {
		r.outrun.Set(r.tid, r.failed > 0)
	}
	switch {
	case r.failed == 0:
		return runtimes.Thread{Test: r.test}
	case r.mayRetry():
		return runtimes.Thread{Again: true, Doubt: unreadable}
	case !r.proven:
		r.process.Note(fmt.Sprintf("%sit is Node %d, but its heap is damaged, or not laid out as that version's is", notShown, r.node))
		return runtimes.Thread{}
	}
	return runtimes.Thread{Test: r.test, Doubt: unreadable}
}

const unreadable runtimes.Doubt = "some of its JavaScript frames could not be read: the heap kept changing, or is damaged"

// slot returns a word below a frame's record, if the frame has grown so far.
func (r *reading) slot(f frame, below uint64) (uint64, bool) {
	if !f.built || f.FP-below < f.SP {
		return 0, false
	}
	return r.stack.Word(f.FP - below)
}

// add appends the calls of a frame, if it has any. It returns false if it should have some, but they cannot be read.
func (r *reading) add(f frame) bool {
	context, haveContext := r.slot(f, frameContext)
	// Any frame but a function's has its type in place of a context.
	if haveContext && !isPointer(context) {
		r.addTyped(f, context>>1)
		return true
	}
	closure, haveClosure := r.slot(f, frameFunction)
	if f.kind == generatedCode {
		c, found := r.codeAt(lookup(f.PC, f.Exact))
		switch {
		// WebAssembly has no such objects, and has not yet marked its frame at this point.
		case !found:
			return !haveClosure
		case !haveClosure:
			return r.addUnbuilt(f, c)
		case r.isOptimized(c):
			return r.addOptimized(f, c, r.sharedOf(closure))
		case r.isSparkplug(c):
			return r.addSparkplug(f, c, closure)
		}
		// The rest are copies of the interpreter, which --interpreted-frames-native-stack makes.
	}
	return !haveClosure || r.addInterpreted(f, closure)
}

func (r *reading) addTyped(f frame, frameType uint64) {
	switch frameType {
	case r.regexpFrame:
		c, _ := r.codeAt(lookup(f.PC, f.Exact))
		r.addCompiledRegexp(f, c)
	case r.builtinExit:
		closure, _ := r.stack.Word(f.FP + exitFunction)
		r.calls = r.appendBuiltin(r.calls, r.sharedOf(closure))
	}
}

// addUnbuilt is for generated code that has yet to build its frame, or has left it.
func (r *reading) addUnbuilt(f frame, c code) bool {
	switch {
	case r.isOptimized(c):
		return r.addOptimized(f, c, r.heap.ownerOf(c))
	case c.kind == r.regexpKind:
		r.addCompiledRegexp(f, c)
	case r.isSparkplug(c):
		return r.addSparkplug(f, c, r.regs.Value(r.registers().function))
	}
	return true
}

func (r *reading) addOptimized(f frame, c code, info object) bool {
	if !info.exists() || info != r.heap.ownerOf(c) {
		return false
	}
	fn := r.identify(r.tid, info)
	if fn.function == nil {
		return false
	}
	calls := r.optimizedCalls(r.tid, fn, c, f.PC, f.Exact)
	r.calls = append(r.calls, calls...)
	r.proven = r.proven || len(calls) > 0
	return len(calls) > 0
}

func (r *reading) addSparkplug(f frame, c code, closure uint64) bool {
	h := &r.heap
	info := r.sharedOf(closure)
	bytecode := h.bytecodeOf(info)
	if !bytecode.exists() || bytecode != h.asBytecode(h.follow(c.object, r.codeData)) {
		return false
	}
	fn := r.identify(r.tid, info)
	return fn.function != nil && r.addInBytecode(fn, r.sparkplugOffset(fn, c, lookup(f.PC, f.Exact)))
}

// addInterpreted is for a function's frame whose pc is in a builtin: the interpreter, or the function itself.
func (r *reading) addInterpreted(f frame, closure uint64) bool {
	h := &r.heap
	info := r.sharedOf(closure)
	bytecode := h.bytecodeOf(info)
	fn := r.identify(r.tid, info)
	switch {
	case bytecode.exists() && fn.function != nil:
	// The closure's place has gone to another object.
	case r.isInterpreting(f):
		return false
	// What has a script and no bytecode is a way into WebAssembly.
	case fn.function != nil:
		return true
	default:
		r.calls = r.appendBuiltin(r.calls, info)
		return true
	}
	saved, entered := r.slot(f, frameOffset)
	if !entered {
		return r.addInBytecode(fn, functionEntry)
	}
	array, _ := r.slot(f, frameBytecode)
	offset, isInteger := smallInteger(saved)
	if bytecode != h.object(array) {
		return false
	}
	// Sparkplug's frames have no offset, and its code jumps to a builtin to return.
	if !isInteger {
		return r.addInBytecode(fn, lastBytecode)
	}
	// Offsets count from the reference, which is one above the object.
	header := int(r.bytecodeData) - 1
	if current, known := r.offsetInRegister(f, array); known && current >= header && current < header+h.integer(bytecode, arrayLength) {
		offset = current
	}
	return r.addInBytecode(fn, offset-header)
}

// isInterpreting reports whether a frame is the interpreter's, without its
// function. A builtin's frame may have bytecode left in it from an earlier one.
func (r *reading) isInterpreting(f frame) bool {
	array, _ := r.slot(f, frameBytecode)
	if !r.heap.object(array).is(r.types.bytecode) {
		return false
	}
	name, _, _ := r.process.Space().Function(lookup(f.PC, f.Exact))
	closure, _ := r.slot(f, frameFunction)
	return strings.Contains(name, "InterpreterEntry") || name == "" && !r.sharedOf(closure).exists()
}

// offsetInRegister returns where the interpreter is, if it was interrupted in a
// frame's bytecode. It saves that to the frame only when it makes a call.
func (r *reading) offsetInRegister(f frame, array uint64) (int, bool) {
	offset, known := r.regs.Get(r.registers().offset)
	inHandler := f.index <= 1 && r.kindOf(r.steps[0].PC) == builtinCode
	return int(offset), known && inHandler && r.regs.Value(r.registers().bytecode) == array
}

// registers has those in which V8 passes a function, and in which its interpreter keeps its place.
type registers struct{ function, bytecode, offset arch.Reg }

func (e *engine) registers() registers {
	if e.process.Image().Arch() == arch.ARM64 {
		return registers{function: 1, bytecode: 20, offset: 19}
	}
	const rdi = 5
	return registers{function: rdi, bytecode: 12, offset: 9}
}

func (r *reading) addInBytecode(fn shared, offset int) bool {
	r.calls = r.appendInBytecode(r.calls, fn, offset)
	r.proven = true
	return true
}
