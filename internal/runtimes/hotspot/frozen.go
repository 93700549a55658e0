package hotspot

import (
	"time"

	"gostack/internal/format/decode"
	"gostack/internal/runtimes/hotspot/javathread"
)

// frozenStack is a copy of some frames in the heap, whose addresses are offsets into it.
type frozenStack []byte

// Word implements walk.Memory.
func (s frozenStack) Word(addr uint64) (uint64, bool) {
	data := decode.Slice(s, addr, word)
	return decode.Uint(data, 0, word), len(data) == word
}

// relative reads a pointer from a slot. So that a chunk can move, it is kept as a number of words from base.
func (s frozenStack) relative(slot, base uint64) uint64 {
	distance, _ := s.Word(slot)
	return base + distance*word
}

// thaw implements javathread.Thaw.
func (p *plug) thaw(chunk javathread.Chunk) (frames []javathread.Frame, whole bool) {
	// A chunk keeps its code and its methods alive.
	p.metadata.lookAfter(time.Now().Add(-reuseTime))
	stack := frozenStack(chunk.Stack)
	u := unwinder{metadata: p.metadata, stack: stack}
	// record is where the callee has saved fp and pc. sp is further out if an interpreted callee has grown into the frame.
	record, sp := uint64(0), uint64(2*word)
	for sp < chunk.End && len(frames) <= p.depth {
		at := u.unsigned(byRecord(record, stack))
		at.sp = sp
		passed := record
		if u.interpreter.Holds(at.pc) {
			at.fp = stack.relative(record, record)
			method, _ := stack.Word(at.fp - methodSlot)
			bcp, _ := stack.Word(at.fp - u.interpreter.bcpSlot)
			own, ok := u.interpretedScope(method, bcp)
			if !ok {
				return frames, false
			}
			frames = append(frames, javaFrame(frame{scope: own}))
			// The slot above that of the bytecode leads to the first local, with which a frame ends.
			if stack.relative(at.fp-u.interpreter.bcpSlot+word, at.fp)+word >= chunk.End {
				return frames, true
			}
			record, sp = at.fp, stack.relative(at.fp-senderSPSlot, at.fp)
		} else {
			s := u.siteOf(at, false)
			if s == nil || s.kind == compiledCode && !s.described {
				return frames, false
			}
			for i, inner := range s.scopes {
				frames = append(frames, javaFrame(frame{scope: inner, inlined: i < len(s.scopes)-1}))
			}
			sp += s.frameSize
			record = sp - 2*word
		}
		if record <= passed {
			return frames, false
		}
	}
	return frames, sp >= chunk.End
}
