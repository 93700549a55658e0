package hotspot

import (
	"time"

	"gostack/internal/arch"
	"gostack/internal/runtimes/hotspot/vmstructs"
	"gostack/walk"
)

const (
	word = vmstructs.Word
	// maxFrameSize is more than a frame with 65,535 locals and as many operands takes.
	maxFrameSize = 2 << 20
	// proofDepth is how many frames must follow from a caller that is not certain.
	proofDepth = 4
)

// words is a thread's stack.
type words = walk.Memory

// A position is where a frame is. fp means something only to the interpreter and
// to stubs, and is 0 if it is not known. The zero value is no frame.
type position struct{ pc, sp, fp uint64 }

// A crossing is what one frame of generated code turned out to be.
type crossing struct {
	// scopes are its Java calls, innermost first.
	scopes      []scope
	interpreted bool
	// caller is the zero value if it was not found.
	caller position
	// entry is set if the caller is native code. outer is then the last Java frame before that, if it is known.
	entry bool
	outer position
	// frozen is set if some of its callers are in the heap, and not on the stack.
	frozen bool
}

// An unwinder finds the callers of generated code on one stack.
type unwinder struct {
	*metadata
	stack words
	// anchors are the frames that the VM recorded when they left Java, innermost first.
	anchors []position
	// newest is when the latest of the code that it met was first read.
	newest time.Time
}

// cross unwinds a frame in the code cache. exact is set if the pc is not a return address.
func (u *unwinder) cross(regs *arch.Regs, exact bool) crossing {
	at := position{regs.Value(u.arch.PC), regs.Value(u.arch.SP), regs.Value(u.arch.FP)}
	switch {
	case at.pc == u.interpreter.callStubReturn:
		return u.crossCallStub(at)
	case u.interpreter.Holds(at.pc):
		return u.crossInterpreter(at, regs, exact)
	}
	s := u.siteOf(at, exact)
	if s == nil {
		return crossing{}
	}
	if s.method != nil && s.seen.After(u.newest) {
		u.newest = s.seen
	}
	switch {
	case exact:
	case s.described:
		return crossing{scopes: s.scopes, caller: u.accept(bySize(at.sp, s.frameSize, u.stack))}
	case s.kind == upcallCode:
		return crossing{caller: byRecord(at.fp, u.stack), entry: true}
	case u.isReturnBarrier(s.blob, at.pc), entersContinuation(s.blob):
		return u.crossContinuation(at, s)
	}
	if s.kind == compiledCode {
		return u.crossCompiled(at, s, regs)
	}
	return crossing{scopes: s.scopes, caller: u.stubCaller(at, s, regs, exact)}
}

// siteOf is siteAt for a frame. The return address of one that is to be deoptimised has been moved into it.
func (u *unwinder) siteOf(at position, exact bool) *site {
	s := u.siteAt(at.pc)
	if s == nil || exact || !u.code.isDeoptHandler(s.blob, at.pc) {
		return s
	}
	original, _ := u.stack.Word(at.sp + u.code.originalPC.In(s.header))
	if !s.Holds(original) {
		return nil
	}
	return u.siteAt(original)
}

func (u *unwinder) crossCallStub(at position) crossing {
	if at.fp < at.sp || at.fp-at.sp > maxFrameSize {
		return crossing{}
	}
	wrapper, _ := u.stack.Word(at.fp + u.interpreter.wrapperSlot)
	if wrapper < at.fp || wrapper-at.fp > maxFrameSize {
		return crossing{}
	}
	return crossing{caller: byRecord(at.fp, u.stack), entry: true, outer: u.anchorAt(wrapper + u.interpreter.wrapperAnchor.Offset)}
}

// bySize returns the caller of a frame that ends with a record.
func bySize(sp, size uint64, stack words) position {
	if sp == 0 || size < 2*word || size > maxFrameSize {
		return position{}
	}
	return byRecord(sp+size-2*word, stack)
}

// byRecord returns the caller whose fp and return address are saved at an address.
func byRecord(record uint64, stack words) position {
	fp, _ := stack.Word(record)
	pc, _ := stack.Word(record + word)
	return position{pc: pc, sp: record + 2*word, fp: fp}
}

// frameless returns the caller of code that has the return address where the call put it.
func (u *unwinder) frameless(r *run) position {
	caller := r.position()
	if caller.sp == 0 {
		return position{}
	}
	if u.arch.LR != arch.NoReg {
		caller.pc = r.value(u.arch.LR)
		return caller
	}
	caller.pc, _ = r.Word(caller.sp)
	caller.sp += word
	return caller
}

// unsigned removes the signature that arm64 may put on a return address.
func (u *unwinder) unsigned(at position) position {
	const addressBits = 48
	if u.arch == arch.ARM64 {
		at.pc &= 1<<addressBits - 1
	}
	return at
}

// accept returns the caller of a whole Java frame, unless no call of Java returns there.
func (u *unwinder) accept(caller position) position {
	caller = u.unsigned(caller)
	if _, fits := u.follow(caller, true); !fits {
		return position{}
	}
	return caller
}

// choose returns the one among some possible callers that is borne out by the
// frames beyond it. A stack is full of old return addresses, so if two are, it
// returns neither. callee, unless nil, is the code that the caller must have called.
func (u *unwinder) choose(callee *blob, candidates ...position) position {
	var chosen position
	for _, c := range candidates {
		c = u.unsigned(c)
		foundByFP := u.interpreter.Holds(c.pc) || c.pc == u.interpreter.callStubReturn
		same := c.pc == chosen.pc && (c.sp == chosen.sp || foundByFP && c.fp == chosen.fp)
		if same || !u.mayHaveCalled(c.pc, callee) || !u.proves(c, callee != nil && callee.kind == compiledCode) {
			continue
		}
		if chosen.pc != 0 {
			return position{}
		}
		chosen = c
	}
	return chosen
}

func (u *unwinder) proves(at position, calledJava bool) bool {
	for range proofDepth {
		next, fits := u.follow(at, calledJava)
		if !fits || next.pc == 0 {
			return fits
		}
		next = u.unsigned(next)
		// An old copy of a return address may lie just one frame below the real one, and so lead to that.
		if !u.mayHaveCalled(next.pc, u.blobAt(at.pc)) {
			return false
		}
		at = next
		calledJava = true
	}
	return true
}

// follow reports whether a call could return to a position, and returns the
// caller of that frame if it is plain to see. calledJava is set for a call of a Java method.
func (u *unwinder) follow(at position, calledJava bool) (caller position, fits bool) {
	switch {
	case at.sp == 0:
		return position{}, false
	case at.pc == u.interpreter.callStubReturn:
		return position{}, u.crossCallStub(at).entry
	case u.interpreter.Holds(at.pc):
		if calledJava && u.interpreter.kindAt(at.pc) != returnCodelet {
			return position{}, false
		}
		if _, whole := u.ownFrame(at); !whole {
			// Some methods, such as Math.sin, call a stub and have no frame.
			return position{}, !calledJava && u.interpreter.kindAt(at.pc) == entryCodelet
		}
		return interpreterCaller(at.fp, u.stack), true
	}
	s := u.siteOf(at, false)
	switch {
	case s == nil:
		return position{}, false
	case s.described:
		return bySize(at.sp, s.frameSize, u.stack), true
	case s.kind == upcallCode, u.isReturnBarrier(s.blob, at.pc), entersContinuation(s.blob):
		return position{}, true
	}
	return position{}, !calledJava && u.followsCall(at.pc)
}

// mayHaveCalled reports whether the call before a return address may have led to compiled code.
// The VM redirects calls, but only among the methods of one name.
func (u *unwinder) mayHaveCalled(ret uint64, callee *blob) bool {
	if callee == nil || callee.kind != compiledCode || u.interpreter.Holds(ret) {
		return true
	}
	target := u.calledBy(ret)
	if target == 0 {
		return true
	}
	called := u.blobAt(target)
	return u.code.heapAt(target) != nil && (called == nil || called.kind != compiledCode || called.method.name == callee.method.name)
}
