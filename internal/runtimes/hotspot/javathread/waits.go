package javathread

import (
	"reflect"
	"slices"
	"strings"

	"gostack/internal/runtimes"
	"gostack/internal/runtimes/hotspot/heap"
	"gostack/internal/waits"
	"gostack/stack"
)

// A waiter is a thread or a virtual thread, with what it was seen to wait on.
type waiter struct {
	observation
	frames []Frame
	// self is the party that it would be as a holder.
	self stack.Party
	// locals returns the innermost part of its stack.
	locals func(*heap.View) []byte
}

// A finding is a wait, with what the second look must also find unchanged.
type finding struct {
	waits.RuntimeWait
	// ownerID is Java's id for a holder that has exited.
	ownerID uint64
}

// WaitOf is runtimes.Runtime's.
func (r *Reader) WaitOf(tid int) runtimes.ThreadWait {
	t := r.threads[tid]
	if t == nil {
		return r.waitOfOther(tid)
	}
	result := runtimes.ThreadWait{Inert: isInert(t)}
	switch part := r.roleOf(t.trace); {
	// A profile does without, since this reads every thread.
	case part == endsVM && result.Inert && !r.round.Repeated:
		result.Wait = r.endWait(tid)
	case part != noRole && part != endsVM:
		result.Wait = r.safepointWait(tid, part)
	case t.blocked && (t.seen.sp != 0 || t.seen.pending != 0):
		result.Wait = r.threadWait(t)
	}
	return result
}

func (r *Reader) threadWait(t *Thread) *waits.RuntimeWait {
	const attempts = 4
	found, now := r.lookAt(t)
	for i := 1; found != nil && !r.name(&found.Wait.Resource, now) && i < attempts; i++ {
		found, now = r.lookAt(t)
	}
	if now == nil {
		// The thread has gone on, and so has whoever it waited for.
		return bareWait(&t.seen, t.frames())
	}
	if found == nil {
		return nil
	}
	first := *found
	found.Unmoved = func() bool {
		again, later := r.lookAt(t)
		return again != nil && now.sameWait(&later.observation) && first.sameHolders(again)
	}
	return &found.RuntimeWait
}

// lookAt reads a thread's wait again, with its holders. The waiter is nil
// if the thread has left the wait in which it was held, or if that cannot be told.
func (r *Reader) lookAt(t *Thread) (*finding, *waiter) {
	var found *finding
	var w waiter
	same := false
	steady := r.settle(func(v *heap.View) {
		w = waiter{observation: r.observe(v, t.addr, r.layout.placeOf(v, t.addr)), frames: t.frames()}
		same = w.place == t.seen.place && (!t.observed || t.seen.sameWait(&w.observation))
		if !same {
			return
		}
		w.self = stack.Party{TID: t.tid, Task: w.virtual.ID}
		w.locals = func(v *heap.View) []byte {
			return v.Bytes(w.sp, min(v.Get(t.addr, r.layout.stackBase)-w.sp, localsSize))
		}
		found = r.describe(v, &w)
	})
	switch {
	case !steady && w.pending != 0 && w.place == t.seen.place:
		return r.ownerAlone(t), &waiter{observation: observation{place: w.place}}
	case !steady, !same:
		return nil, nil
	}
	return found, &w
}

// ownerAlone describes a wait for a monitor while objects are being moved. Unless
// there are virtual threads, its owner can be told without any object.
func (r *Reader) ownerAlone(t *Thread) *finding {
	v := r.heap.Look()
	defer v.Forget()
	found := &finding{RuntimeWait: *bareWait(&t.seen, nil)}
	if thread := r.monitorThread(v, t.seen.pending, 0); r.stands(thread) && !r.HasTasks() {
		found.heldBy(&waiter{self: stack.Party{TID: t.tid}}, stack.Party{TID: thread.tid})
	}
	return found
}

func (f *finding) sameHolders(later *finding) bool {
	return f.Wait.Kind == later.Wait.Kind && f.Exclusive == later.Exclusive && f.Child == later.Child &&
		f.ownerID == later.ownerID && reflect.DeepEqual(f.Wait.Holders, later.Wait.Holders)
}

// bareWait describes a wait by its observation alone, or returns nil.
func bareWait(seen *observation, frames []Frame) *waits.RuntimeWait {
	w := stack.Wait{Timed: seen.status.has(timed)}
	w.Address = stack.Address(seen.object)
	switch {
	// A thread that has been notified must enter the monitor again.
	case seen.pending != 0, seen.waiting != 0 && seen.status.has(entering):
		w.Kind = stack.WaitMonitor
		w.Timed = false
	case seen.waiting != 0 && seen.status.has(inWait) && isIn(frames, threadClass, "join") && seen.class.Is(threadClass):
		w.Kind = stack.WaitExit
	case seen.waiting != 0 && seen.status.has(inWait):
		w.Kind = stack.WaitNotify
	// The VM has an empty array as the lock of each class that is not initialised yet.
	case seen.waiting != 0 && seen.class.Is("[I"):
		return &waits.RuntimeWait{Wait: stack.Wait{Resource: stack.Resource{Kind: stack.WaitClassInit}}}
	case seen.status.has(sleeping), seen.status.has(parked) && isIn(frames, virtualClass, "sleepNanos"):
		return &waits.RuntimeWait{Wait: stack.Wait{Resource: stack.Resource{Kind: stack.WaitSleep}, Timed: true}}
	case seen.status.has(parked):
		w.Kind, w.Type = blockerKind(seen.class)
		return &waits.RuntimeWait{Wait: w}
	default:
		return nil
	}
	if seen.class != nil {
		w.Type = seen.class.SimpleName()
	}
	return &waits.RuntimeWait{Wait: w}
}

// describe works out a wait and its holders, or returns nil.
func (r *Reader) describe(v *heap.View, w *waiter) *finding {
	bare := bareWait(&w.observation, w.frames)
	if bare == nil {
		return nil
	}
	f := &finding{RuntimeWait: *bare}
	switch {
	case f.Wait.Kind == stack.WaitMonitor:
		f.heldBy(w, r.monitorOwner(v, w.monitor(), w.object))
	case f.Wait.Kind == stack.WaitExit:
		r.awaitsEnd(v, f, w.object)
	case f.Wait.Kind == stack.WaitClassInit:
		r.findInitialiser(v, f, w)
	case slices.ContainsFunc(processClasses[:], func(class string) bool { return isIn(w.frames, class, "waitFor") }):
		r.findChild(v, f, w)
	case isIn(w.frames, virtualClass, "joinNanos"):
		r.findJoined(v, f, w)
	case w.status.has(parked):
		r.describeBlocker(v, f, w)
	}
	return f
}

// heldBy records the owner of a lock that a thread may take again, unless it is
// not known. A waiter that is the owner has only just become it.
func (f *finding) heldBy(w *waiter, owner stack.Party) {
	if owner == (stack.Party{}) || owner.TID == w.self.TID && owner.Task == w.self.Task {
		return
	}
	f.Wait.Holders = []stack.Party{owner}
	f.Exclusive = true
}

// awaitsEnd records the thread that a join is for. A thread can join itself.
func (r *Reader) awaitsEnd(v *heap.View, f *finding, thread heap.Object) {
	f.Wait.Kind = stack.WaitExit
	f.Wait.Type = ""
	f.Wait.Address = stack.Address(thread)
	if party := r.partyOf(v, thread); party != (stack.Party{}) {
		f.Wait.Holders = []stack.Party{party}
		f.Exclusive = true
	}
}

// findJoined finds the virtual thread whose end counts down the latch that a waiter is parked for.
func (r *Reader) findJoined(v *heap.View, f *finding, w *waiter) {
	for o := range objectsIn(v, w.locals(v)) {
		latch := v.Ref(o, virtualClass, "termination")
		if latch != 0 && v.Ref(latch, latchClass, "sync") == w.object {
			r.awaitsEnd(v, f, o)
			return
		}
	}
}

// processClasses are Java 8's, and that of later versions.
var processClasses = [...]string{"java.lang.UNIXProcess", "java.lang.ProcessImpl"}

// findChild finds the process of a waitFor. It waits on that object's monitor,
// or later on a condition which that object has.
func (r *Reader) findChild(v *heap.View, f *finding, w *waiter) {
	process := w.object
	if w.status.has(parked) {
		for o := range objectsIn(v, w.locals(v)) {
			if condition := v.Ref(o, processClasses[1], "condition"); condition != 0 && condition == w.object {
				process = o
			}
		}
	}
	for _, class := range processClasses {
		if pid := v.Number(process, class, "pid"); pid > 0 && v.Number(process, class, "hasExited") == 0 {
			f.Child = int(pid)
			f.Exclusive = true
		}
	}
}

// findInitialiser finds the class whose lock a thread waits on, among those that are being initialised.
func (r *Reader) findInitialiser(v *heap.View, f *finding, w *waiter) {
	roster := r.currentRoster()
	if roster.initialising == nil {
		roster.initialising = []*heap.Class{}
		for klass := range v.Klasses(w.class) {
			if v.Initialiser(klass) != 0 && v.Class(klass) != nil {
				roster.initialising = append(roster.initialising, v.Class(klass))
			}
		}
	}
	for _, class := range roster.initialising {
		// The versions differ in which field has the lock.
		for _, value := range v.Members(v.Mirror(class)) {
			if value == w.object {
				f.Wait.Type = class.Name
				f.Wait.Address = stack.Address(class.Addr)
				f.heldBy(w, r.partyOn(v, roster.byAddr[v.Initialiser(class.Addr)]))
				return
			}
		}
	}
}

// isIn reports whether a stack waits in a method of the JDK's, with none of other code further in.
func isIn(frames []Frame, class, method string) bool {
	for i := range frames {
		f := &frames[i]
		if f.Class == class && f.Method == method {
			return true
		}
		if !isJDK(f.Class) {
			break
		}
	}
	return false
}

func isJDK(class string) bool {
	return strings.HasPrefix(class, "java.") || strings.HasPrefix(class, "jdk.") || strings.HasPrefix(class, "sun.")
}
