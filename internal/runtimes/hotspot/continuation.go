package hotspot

import "strings"

// A virtual thread runs on its carrier's stack, above the frame of Continuation.enterSpecial.
// The VM brings its frames back from the heap only a few at a time. The outermost
// of those returns to a stub, the return barrier, which fetches the next.

// continuationClass has the methods by which a carrier enters a virtual thread.
const continuationClass = "jdk.internal.vm.Continuation"

func entersContinuation(b *blob) bool {
	return b.kind == wrapperCode && b.method.name == "enterSpecial" && b.method.class == continuationClass
}

// isReturnBarrier reports whether a return address is one that no call has put among the stubs for continuations.
func (u *unwinder) isReturnBarrier(b *blob, pc uint64) bool {
	return b.kind == stubCode && strings.Contains(strings.ToLower(b.name), "continuation") && !u.followsCall(pc)
}

// crossContinuation finds the carrier's call of enterSpecial. The arguments of
// the virtual thread's outermost frame lie between, and the tables do not give their size.
func (u *unwinder) crossContinuation(at position, s *site) crossing {
	const mostWords = 512
	found := crossing{scopes: s.scopes, frozen: s.method == nil}
	if found.frozen {
		u.returnBarrier = at.pc
	}
	for i := range uint64(mostWords) {
		caller := u.unsigned(byRecord(at.sp+i*word, u.stack))
		if caller.sp >= at.sp+s.frameSize && u.runsContinuation(caller) && u.proves(caller, true) {
			found.caller = caller
			break
		}
	}
	return found
}

func (u *unwinder) runsContinuation(at position) bool {
	var innermost scope
	if u.interpreter.Holds(at.pc) {
		innermost, _ = u.interpretedAt(at)
	} else if s := u.siteOf(at, false); s != nil && s.described {
		innermost = s.scopes[0]
	}
	return innermost.method != nil && innermost.method.name == "run" && innermost.method.class == continuationClass
}
