package hotspot

import (
	"strings"

	"gostack/internal/arch"
	"gostack/internal/source"
)

// This file unwinds the frames that the VM does not describe: those of stubs, and
// those of compiled code that is not at a call of Java.

// crossCompiled unwinds a frame that may be incomplete, or have registers pushed below it.
func (u *unwinder) crossCompiled(at position, s *site, regs *arch.Regs) crossing {
	methodAlone := []scope{{method: s.method}}
	if at.pc >= u.code.stubs.in(s.header, s.Start) {
		// The method's stubs pass its calls on, or lead to the handler of an exception.
		if caller := u.choose(nil, u.frameless(u.runAhead(regs, s.Span, shortRun))); s.Holds(caller.pc) {
			return crossing{caller: caller}
		}
		return crossing{scopes: methodAlone, caller: u.choose(s.blob, bySize(at.sp, s.frameSize, u.stack))}
	}
	if complete := s.code + u.code.frameComplete.In(s.header); at.pc < complete && s.Holds(complete) {
		run := u.runAhead(regs, source.Span{Start: s.code, End: complete}, shortRun)
		return crossing{scopes: methodAlone, caller: u.choose(s.blob, u.compiledCandidates(position{}, s, run)...)}
	}
	caller := u.choose(s.blob, u.compiledCandidates(at, s, u.runAhead(regs, s.Span, shortRun))...)
	if !s.Holds(u.calledBy(caller.pc)) {
		caller = u.choose(s.blob, u.compiledCandidates(at, s, u.runAhead(regs, s.Span, longRun))...)
	}
	// In an epilogue, the next description is of other code.
	if caller.sp != 0 && caller.sp < at.sp+s.frameSize {
		return crossing{scopes: s.scopes[len(s.scopes)-1:], caller: caller}
	}
	return crossing{scopes: s.scopes, caller: caller}
}

// compiledCandidates returns the possible callers of compiled code, given where it is and how it goes on.
func (u *unwinder) compiledCandidates(at position, s *site, run *run) []position {
	end := run.position()
	later := bySize(end.sp, s.frameSize, run)
	switch {
	case run.ending == returned:
		return []position{u.jumpedTo(run)}
	case run.ending == jumped && (end.sp > at.sp || end.sp == at.sp && run.direct):
		return []position{u.frameless(run), later}
	case end.sp > at.sp:
		return []position{later}
	}
	// Either registers are about to be pushed, or this is the prologue of an entry in the middle of a loop.
	return []position{bySize(at.sp, s.frameSize, u.stack), later}
}

// stubCaller finds the caller of a stub, or of the wrapper of a native method.
// Some have a frame of a known size, some a record, and some nothing.
func (u *unwinder) stubCaller(at position, s *site, regs *arch.Regs, exact bool) position {
	var caller position
	if !exact {
		caller = u.choose(nil, bySize(u.anchoredSP(at, s.blob), s.frameSize, u.stack))
	}
	for _, steps := range []int{shortRun, longRun} {
		if caller.pc != 0 {
			break
		}
		run := u.runAhead(regs, s.Span, steps)
		// C++ calls a few stubs itself, such as the one that flushes the instruction cache.
		if back := u.unsigned(u.jumpedTo(run)); run.ending == returned && s.method == nil && u.library.Holds(back.pc) {
			return back
		}
		caller = u.choose(nil, u.stubCandidates(s, run, u.standing(regs), exact)...)
	}
	// The interpreter's frames are made empty and filled in later, so they may seem to be those of an earlier call.
	if s.kind == deoptCode && u.interpreter.Holds(caller.pc) {
		return position{}
	}
	return caller
}

// stubCandidates returns the possible callers of a stub, given how it goes on and how it stands.
func (u *unwinder) stubCandidates(s *site, run, standing *run, exact bool) []position {
	if run.ending == returned {
		return []position{u.jumpedTo(run)}
	}
	at, end := standing.position(), run.position()
	candidates := []position{bySize(end.sp, s.frameSize, run)}
	if u.isOwnRecord(end, s.blob, run) {
		candidates = append(candidates, byRecord(end.fp, run))
	}
	if exact && (s.kind == adapterCode || run.ending == stopped && end.sp <= at.sp && end.fp == at.fp) {
		candidates = append(candidates, u.frameless(standing))
	}
	if run.ending != jumped {
		return candidates
	}
	passed := u.frameless(run)
	switch {
	case s.kind == adapterCode:
		candidates = append(candidates, position{pc: passed.pc, sp: run.value(u.interpreter.senderSP), fp: passed.fp})
	case u.arch == arch.AMD64 && strings.Contains(s.name, "unwind_exception"):
		// It takes the place of a method that an exception leaves, and pops the return address before it goes on.
		passed = position{pc: byRecord(end.sp-2*word, run).pc, sp: end.sp, fp: end.fp}
	}
	return append(candidates, passed, u.jumpedTo(run))
}

// isOwnRecord reports whether fp may be of a frame of some code. If that makes no record, fp is of a frame further out.
func (u *unwinder) isOwnRecord(at position, b *blob, stack words) bool {
	const largestStubFrame = 8 << 10
	if at.fp < at.sp || at.fp-at.sp > largestStubFrame {
		return false
	}
	if target := u.calledBy(byRecord(at.fp, stack).pc); target != 0 && b.method == nil {
		return b.Holds(target)
	}
	_, interpreted := u.interpretedAt(at)
	return !interpreted
}
