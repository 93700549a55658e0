package v8

import (
	"gostack/internal/format/decode"
	"gostack/internal/source"
)

// hold runs while a thread is held, and beside the engine's other methods.
func (e *engine) hold(t *source.Thread) *reading {
	r := &reading{engine: e, tid: t.TID, attempt: t.Attempt, regs: t.Regs, stack: t.Stack}
	if e.outrun.Of(t.TID) {
		r.pinned = e.pin(t)
	}
	return r
}

// pin reads which function each frame's closure is of. Closures are the only
// young objects that a stack needs, and on a busy machine the collector may
// have reused their places before we run again. There is no walk yet, so any
// word that points into the stack is taken for a frame pointer.
func (e *engine) pin(t *source.Thread) map[uint64]object {
	const maxPinned = 1024
	image := e.process.Image()
	h := newHeap(e.layout, image.ReadAt)
	pinned := map[uint64]object{}
	try := func(fp uint64) {
		slots := t.Stack.Bytes(fp-frameFunction, frameFunction)
		closure, context := decode.Uint(slots, 0, word), decode.Uint(slots, word, word)
		if isPointer(closure) && isPointer(context) && len(pinned) < maxPinned {
			pinned[closure] = h.sharedOf(closure)
		}
	}
	try(t.Regs.Value(image.Arch().FP))
	for _, data := range t.Stack.Chunks() {
		for at := uint64(0); at < uint64(len(data)); at += word {
			try(decode.Uint(data, at, word))
		}
	}
	return pinned
}

// sharedOf returns the SharedFunctionInfo of a frame's closure, or no object.
func (r *reading) sharedOf(closure uint64) object {
	if info := r.pinned[closure]; info.exists() {
		return r.heap.asShared(info.addr + 1)
	}
	return r.heap.sharedOf(closure)
}
