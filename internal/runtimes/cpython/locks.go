package cpython

import (
	"slices"

	"gostack/internal/waits"
	"gostack/stack"
)

// A primitive is a class that is written in C and can block a thread.
type primitive struct {
	kind stack.WaitKind
	// name is what a Python programmer calls it.
	name string
}

var (
	plainLock     = primitive{stack.WaitLock, "Lock"}
	reentrantLock = primitive{stack.WaitLock, "RLock"}
	sharedLock    = primitive{stack.WaitSemaphore, "multiprocessing lock"}
)

var primitives = map[string]primitive{
	"_thread.lock":             plainLock,
	"_thread.RLock":            reentrantLock,
	"_queue.SimpleQueue":       {stack.WaitCondition, "SimpleQueue"},
	"_multiprocessing.SemLock": sharedLock,
	"_io.BufferedReader":       {stack.WaitLock, "the lock of BufferedReader"},
	"_io.BufferedWriter":       {stack.WaitLock, "the lock of BufferedWriter"},
}

// objectWait returns the wait of a thread for an object of Python's, or nil.
func (s *survey) objectWait(r *reading) *waits.RuntimeWait {
	object, class := s.blockingObject(&r.blocked)
	w := s.joinWait(r, object)
	switch {
	case w != nil:
	case object == 0:
		return nil
	case class == plainLock && r.frames[0].in("threading.py", "wait"):
		// A condition variable makes a lock for each waiter.
		w = s.conditionWait(r)
	case class == sharedLock && r.frames[0].in("multiprocessing/synchronize.py", "__enter__"):
		// The program knows only the object that wraps it.
		w = &waits.RuntimeWait{Wait: stack.Wait{Resource: s.labels.resource(s.memory, class.kind, class.name, s.self(r.frames[0].addr), r.frames)}}
	default:
		w = &waits.RuntimeWait{Wait: stack.Wait{Resource: s.labels.resource(s.memory, class.kind, class.name, object, r.frames)}}
		s.addLockHolder(&w.Wait, r, class)
	}
	w.Wait.Timed = r.blocked.timed
	w.Exclusive = true
	return w
}

// blockingObject finds the object that has a thread's futex, among those of its innermost frame.
func (s *survey) blockingObject(b *blocked) (uint64, primitive) {
	for _, slot := range b.slots {
		for _, object := range [...]uint64{slot, s.bound(slot)} {
			class, known := primitives[s.className(object)]
			if known && b.isOnObject(s.memory, object) {
				return object, class
			}
		}
	}
	return 0, primitive{}
}

// addLockHolder says who holds the lock of a wait, if that can be known.
func (s *survey) addLockHolder(w *stack.Wait, r *reading, class primitive) {
	// A waiter that has moved on may have had the lock since, and anyone after it.
	if !s.stayed(r) {
		return
	}
	switch class {
	case reentrantLock:
		s.addOwner(w, r)
	case plainLock:
		s.addEnterer(w)
	}
}

// addOwner adds the owner that an RLock records.
func (s *survey) addOwner(w *stack.Wait, r *reading) {
	owner := s.pointer(uint64(w.Address), rlockOwner)
	if owner == 0 || owner == r.state.ident {
		return
	}
	if tid := s.tidOfIdent(owner); tid != 0 {
		w.Holders = []stack.Party{{TID: tid}}
		return
	}
	// Only the C library knows all threads. It forgets the id of one that has ended.
	id, _ := s.glibcID(owner)
	if _, canTell := s.glibcID(r.state.ident); canTell && id == 0 && s.ownerStands(uint64(w.Address), owner) {
		w.ExitedHolder = stack.UnknownThread
	}
}

// ownerStands reads an RLock again, since its owner may have let go before it ended.
func (s *survey) ownerStands(lock, owner uint64) bool {
	m := s.plug.look()
	defer m.forget()
	return m.pointer(lock, rlockOwner) == owner
}

// addEnterer adds the thread that is inside a with statement for a Lock. That
// is no proof, since any thread may release one, and acquire() leaves no trace.
func (s *survey) addEnterer(w *stack.Wait) {
	if s.entered == nil {
		s.entered = map[uint64][]int{}
		for tid, frames := range s.allFrames() {
			for _, lock := range s.heldLocks(frames, "threading.py") {
				s.entered[lock] = append(s.entered[lock], tid)
			}
		}
	}
	inside := slices.Compact(slices.Clone(s.entered[uint64(w.Address)]))
	switch {
	case len(inside) == 1:
		w.Holders = []stack.Party{{TID: inside[0], Probable: true}}
	case len(inside) == 0 && s.aloneSinceFork():
		// The waiter may also have called acquire() itself, and count on a signal's handler.
		w.ExitedHolder = stack.PresumedThread
	}
}

// aloneSinceFork reports whether the process is a fork with only one thread,
// so that whoever else held a lock was left behind.
func (s *survey) aloneSinceFork() bool {
	kernel := s.plug.process.Image().Kernel
	return kernel != nil && kernel.Proc().Stat.Forked() && len(s.liveThreads()) == 1
}

// builtOnConditions has the methods that wait on a condition variable for their object.
var builtOnConditions = map[string][]string{
	"threading.py":                {"wait", "wait_for", "acquire", "_enter", "_wait"},
	"queue.py":                    {"get", "put", "join"},
	"concurrent/futures/_base.py": {"result", "exception"},
	"multiprocessing/pool.py":     {"wait", "get", "next"},
}

// outermostOf returns the last of the innermost frames that are all in some methods, or nil.
func outermostOf(frames []frame, methods map[string][]string) *frame {
	var outermost *frame
	for i := range frames {
		found := false
		for file, names := range methods {
			found = found || frames[i].in(file, names...)
		}
		if !found {
			break
		}
		outermost = &frames[i]
	}
	return outermost
}

// conditionWait describes a wait on a Condition as one for what the program
// called: an Event, a Queue, a Future and so on.
func (s *survey) conditionWait(r *reading) *waits.RuntimeWait {
	method := outermostOf(r.frames, builtOnConditions)
	object := s.self(method.addr)
	w := &waits.RuntimeWait{Wait: stack.Wait{Resource: s.labels.resource(s.memory, stack.WaitCondition, s.className(object), object, r.frames)}}
	if method.in("concurrent/futures/_base.py") {
		w.Wait.Holders = s.runnersOf(object)
	}
	return w
}

// runnersOf returns the pool's thread that computes a future, if one does.
func (s *survey) runnersOf(future uint64) []stack.Party {
	for tid, frames := range s.allFrames() {
		for i := range frames {
			if frames[i].in("concurrent/futures/thread.py", "run") && s.attribute(s.self(frames[i].addr), "future") == future {
				// Anyone may set a future's result.
				return []stack.Party{{TID: tid, Probable: true}}
			}
		}
	}
	return nil
}
