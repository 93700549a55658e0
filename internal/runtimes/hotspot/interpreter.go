package hotspot

import (
	"sort"
	"strings"

	"gostack/internal/arch"
	"gostack/internal/runtimes/hotspot/vmstructs"
	"gostack/internal/source"
)

// The slots of an interpreter's frame that no version has moved, in bytes below fp.
const (
	// senderSPSlot has the caller's sp, from before the frame grew into it.
	senderSPSlot = 1 * vmstructs.Word
	// lastSPSlot is 0 unless the frame is calling a Java method.
	lastSPSlot = 2 * vmstructs.Word
	methodSlot = 3 * vmstructs.Word
)

// A codeletKind says in what state a part of the interpreter may have the frame.
type codeletKind uint8

const (
	// bytecodeCodelet runs in a whole frame, though a return takes that down.
	bytecodeCodelet codeletKind = iota
	// entryCodelet builds a frame, or does without one.
	entryCodelet
	// invokeCodelet may run in a frame that is about to make a call.
	invokeCodelet
	// returnCodelet is what a Java method returns to.
	returnCodelet
)

type codelet struct {
	start uint64
	kind  codeletKind
}

// interpreter describes the code that the VM generates to run bytecodes, and the stub by which C++ calls Java.
type interpreter struct {
	source.Span
	codelets []codelet
	// bcpSlot has the address of the present bytecode, in bytes below fp. One more slot ends the fixed part of the frame.
	bcpSlot uint64
	// bcp is the register that has that address meanwhile, and senderSP the one in which a method gets its caller's sp.
	bcp, senderSP arch.Reg

	// callStubReturn is where Java returns to C++. wrapperSlot, from that frame's
	// fp, leads to the anchor of the Java frames further out.
	callStubReturn, wrapperSlot uint64
	wrapperAnchor               vmstructs.Field
}

func findInterpreter(need *vmstructs.Needs, m *vmstructs.Memory, a *arch.Arch) interpreter {
	queue := m.Static(need.Field("AbstractInterpreter::_code"))
	start := m.Get(queue, need.Field("StubQueue::_stub_buffer"))
	in := interpreter{
		Span:           source.Span{Start: start, End: start + m.Get(queue, need.Field("StubQueue::_queue_end"))},
		callStubReturn: m.Static(need.Field("StubRoutines::_call_stub_return_address")),
		wrapperAnchor:  need.Field("JavaCallWrapper::_anchor"),
	}
	in.readCodelets(need, m)

	// The tables have none of these on both machines.
	version := need.Tables.Version
	bcpSlot, wrapperSlot := 8, -6
	in.bcp, in.senderSP = 13, 13
	if a == arch.ARM64 {
		bcpSlot, wrapperSlot = 9, -8
		in.bcp = 22
	}
	if a == arch.ARM64 && version >= 20 {
		in.senderSP = 19
	}
	if version == 8 {
		bcpSlot = 7
	}
	in.bcpSlot = uint64(bcpSlot * vmstructs.Word)
	in.wrapperSlot = uint64(wrapperSlot * vmstructs.Word)
	return in
}

func (in *interpreter) readCodelets(need *vmstructs.Needs, m *vmstructs.Memory) {
	const mostCodelets = 1024
	size, description := need.Field("InterpreterCodelet::_size"), need.Field("InterpreterCodelet::_description")
	for addr := in.Start; in.Holds(addr) && len(in.codelets) < mostCodelets; addr += m.Get(addr, size) {
		in.codelets = append(in.codelets, codelet{addr, codeletKindOf(m.CString(m.Get(addr, description)))})
	}
}

func codeletKindOf(description string) codeletKind {
	switch {
	case strings.HasPrefix(description, "method entry point"):
		return entryCodelet
	case strings.HasSuffix(description, "return entry points"), description == "deoptimization entry points":
		return returnCodelet
	case strings.Contains(description, "invoke"):
		return invokeCodelet
	}
	return bytecodeCodelet
}

// kindAt returns the kind of the codelet at an address in the interpreter.
func (in *interpreter) kindAt(pc uint64) codeletKind {
	after := sort.Search(len(in.codelets), func(i int) bool { return in.codelets[i].start > pc })
	return in.codelets[after-1].kind
}

// inCallStub reports whether an address is that of the call in the call stub.
func (in *interpreter) inCallStub(addr uint64) bool { return addr == in.callStubReturn-1 }

// interpretedScope returns the call that an interpreter's frame is for, given two of its slots.
func (d *metadata) interpretedScope(methodAt, bcp uint64) (scope, bool) {
	m := d.methodAt(methodAt)
	if m == nil {
		return scope{}, false
	}
	// During a collection, Java 8 has the index in place of the address.
	if d.Version == 8 && bcp < m.codeSize {
		bcp += m.code
	}
	bci, ok := m.bciAt(bcp)
	return scope{m, bci}, ok
}

// interpretedAt returns the call whose frame fp points at, if that is a whole frame of the interpreter.
func (u *unwinder) interpretedAt(at position) (scope, bool) {
	slot := u.interpreter.bcpSlot
	if at.fp < at.sp+slot || at.fp%vmstructs.Word != 0 || at.fp-at.sp > maxFrameSize {
		return scope{}, false
	}
	methodAt, _ := u.stack.Word(at.fp - methodSlot)
	bcp, copied := u.stack.Word(at.fp - slot)
	if !copied {
		return scope{}, false
	}
	return u.interpretedScope(methodAt, bcp)
}

// ownFrame is interpretedAt for the frame that the code at pc runs in. While
// a frame is built or taken down, fp may be that of any frame further out.
func (u *unwinder) ownFrame(at position) (scope, bool) {
	kind := u.interpreter.kindAt(at.pc)
	lastSP, _ := u.stack.Word(at.fp - lastSPSlot)
	if lastSP != 0 && kind != returnCodelet && kind != invokeCodelet {
		return scope{}, false
	}
	return u.interpretedAt(at)
}

// interpreterCaller returns the caller of the interpreter's frame at fp.
func interpreterCaller(fp uint64, stack words) position {
	caller := byRecord(fp, stack)
	caller.sp, _ = stack.Word(fp - senderSPSlot)
	return caller
}

// crossInterpreter finds the call that the interpreter runs, and its caller.
func (u *unwinder) crossInterpreter(at position, regs *arch.Regs, exact bool) crossing {
	own, whole := u.ownFrame(at)
	entering := u.interpreter.kindAt(at.pc) == entryCodelet
	if whole && (!exact || !entering) {
		// The slot is brought up to date only before a call.
		if bci, ok := own.method.bciAt(regs.Value(u.interpreter.bcp)); ok && exact {
			own.bci = bci
		}
		return u.interpretedCrossing(own, at)
	}

	run := u.runAhead(regs, u.interpreter.Span, 2*shortRun)
	end := run.position()
	switch {
	case entering && run.wrote(end.fp-methodSlot, end.fp), entering && !whole && run.wrote(end.fp-u.interpreter.bcpSlot, end.fp):
		return crossing{caller: u.choose(nil, interpreterCaller(end.fp, run))}
	case whole:
		return u.interpretedCrossing(own, at)
	case run.ending == stopped:
		return crossing{}
	}
	return crossing{caller: u.choose(nil, u.jumpedTo(run), u.frameless(run))}
}

func (u *unwinder) interpretedCrossing(own scope, at position) crossing {
	return crossing{scopes: []scope{own}, interpreted: true, caller: u.accept(interpreterCaller(at.fp, u.stack))}
}
