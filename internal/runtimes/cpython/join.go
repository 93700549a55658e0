package cpython

import (
	"cmp"

	"gostack/internal/waits"
	"gostack/stack"
)

// A threadObject is what a join waits on, of one threading.Thread.
type threadObject struct {
	ident uint64
	// lock is held for as long as the thread lives, up to 3.12.
	lock uint64
	// handle is the C structure that has the event of its end, from 3.13.
	handle uint64
}

// joinWait returns nil unless a thread waits for the end of another, in join()
// or at the interpreter's exit. lock is the object that it is blocked on, or 0.
func (s *survey) joinWait(r *reading, lock uint64) *waits.RuntimeWait {
	if !r.frames[0].in("threading.py", "join", "_wait_for_tstate_lock", "_shutdown") {
		return nil
	}
	// A handle has two links, two ids and a state, and then its events.
	handleSize := 24 + 5*s.word
	for _, t := range s.threadList() {
		if lock != 0 && t.lock == lock || t.handle != 0 && r.blocked.parked-t.handle < handleSize {
			w := &waits.RuntimeWait{Wait: stack.Wait{Resource: stack.Resource{Kind: stack.WaitExit}}}
			if tid := s.tidOfIdent(t.ident); tid != 0 {
				w.Wait.Holders = []stack.Party{{TID: tid}}
			}
			return w
		}
	}
	return nil
}

func (s *survey) threadList() []threadObject {
	if s.threads != nil {
		return s.threads
	}
	for ident, thread := range s.threadObjects(s.census) {
		t := threadObject{ident: ident}
		if s.minor <= 12 {
			t.lock = s.attribute(thread, "_tstate_lock")
		} else {
			t.handle = s.pointer(cmp.Or(s.attribute(thread, "_os_thread_handle"), s.attribute(thread, "_handle")), objectSize)
		}
		s.threads = append(s.threads, t)
	}
	return s.threads
}
