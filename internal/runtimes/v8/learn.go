package v8

// The collector may move a name, a source or a table while it is being copied,
// and give its place to another object. What is copied is remembered for the
// whole profile. So when a frame has needed a copy, the references that led to
// it are read again, and the copy counts only if none has changed.

// A link is a reference as it was found in a field of an object.
type link struct{ holder, offset, reference uint64 }

// learn records that something of some bytes has been added to a script or to one of its functions.
func (e *engine) learn(s *script, bytes int) {
	e.remembered += bytes
	e.learning = append(e.learning, s)
}

// soundly returns what read does, unless read has learnt from objects that moved
// meanwhile. Then it forgets the scripts concerned, and returns false.
func (e *engine) soundly(read func() bool) bool {
	e.learning = e.learning[:0]
	e.heap.trail = e.heap.trail[:0]
	succeeded := read()
	if len(e.learning) == 0 || e.heap.trailHolds() {
		return succeeded
	}
	for _, s := range e.learning {
		delete(e.scripts, s.key)
	}
	return false
}

// trailHolds reports whether each reference of the trail is still in its place.
func (h *heap) trailHolds() bool {
	h.forget()
	for _, l := range h.trail {
		if h.unsigned(h.object(l.holder+1).addr+l.offset, word) != l.reference {
			return false
		}
	}
	return true
}
