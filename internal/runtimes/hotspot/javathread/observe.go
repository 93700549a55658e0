package javathread

import (
	"gostack/internal/runtimes/hotspot/heap"
	"gostack/stack"
)

const (
	threadClass  = "java.lang.Thread"
	virtualClass = "java.lang.VirtualThread"
)

// A status has the bits that JVMTI defines for the state of a thread.
type status int64

const (
	alive      status = 0x1
	terminated status = 0x2
	timed      status = 0x20
	sleeping   status = 0x40
	waiting    status = 0x80
	inWait     status = 0x100
	parked     status = 0x200
	entering   status = 0x400
)

func (s status) has(bit status) bool { return s&bit != 0 }

// state returns the name of a Thread.State, or "" for a thread that has no Java object yet.
func (s status) state() string {
	switch {
	case s.has(terminated):
		return "TERMINATED"
	case s.has(entering):
		return "BLOCKED"
	case s.has(timed):
		return "TIMED_WAITING"
	case s.has(waiting):
		return "WAITING"
	case s.has(alive):
		return "RUNNABLE"
	}
	return ""
}

// statusOf reads that of a thread that is not virtual.
func statusOf(v *heap.View, thread heap.Object) status {
	return status(platformNumber(v, thread, "threadStatus"))
}

func isDaemon(v *heap.View, thread heap.Object) bool { return platformNumber(v, thread, "daemon") != 0 }

// platformNumber reads a field that virtual threads lack. From Java 19, those are in an object of their own.
func platformNumber(v *heap.View, thread heap.Object, name string) int64 {
	if holder := v.Ref(thread, threadClass, "holder"); holder != 0 {
		return v.Number(holder, threadClass+"$FieldHolder", name)
	}
	return v.Number(thread, threadClass, name)
}

func nameOf(v *heap.View, thread heap.Object) string {
	return v.Text(v.Ref(thread, threadClass, "name"))
}

// idOf returns what Thread.getId does.
func idOf(v *heap.View, thread heap.Object) uint64 {
	return uint64(v.Number(thread, threadClass, "tid"))
}

// An observation is what a thread waits on at one moment, without the holder.
type observation struct {
	place
	status status
	// virtual is the virtual thread that waits, if it has an ID.
	virtual stack.VirtualThread
	// object is that of the monitor, or the one that the thread is parked for. It may be 0.
	object heap.Object
	class  *heap.Class
	epoch  heap.Epoch
}

func (r *Reader) observe(v *heap.View, thread uint64, at place) observation {
	current := v.Held(thread, r.layout.object)
	seen := observation{place: at, status: statusOf(v, current), epoch: v.Epoch()}
	if mounted := r.mounted(v, thread); mounted != 0 {
		current = mounted
		seen.virtual = stack.VirtualThread{ID: idOf(v, mounted), Name: nameOf(v, mounted)}
	}
	r.findObject(v, &seen, current)
	return seen
}

func (r *Reader) findObject(v *heap.View, seen *observation, thread heap.Object) {
	switch {
	case seen.monitor() != 0:
		seen.object = v.Held(seen.monitor(), r.layout.monitored)
	case seen.status.has(parked):
		seen.object = v.Ref(thread, threadClass, "parkBlocker")
	}
	seen.class = v.ClassOf(seen.object)
	if seen.class == nil {
		seen.object = 0
	}
}

// mounted returns the virtual thread that a JavaThread carries, or 0.
func (r *Reader) mounted(v *heap.View, thread uint64) heap.Object {
	if current := v.Held(thread, r.layout.current); v.ClassOf(current).Is(virtualClass) {
		return current
	}
	return 0
}

func (o *observation) monitor() uint64 {
	if o.pending != 0 {
		return o.pending
	}
	return o.waiting
}

func (o *observation) carried() *stack.VirtualThread {
	if o.virtual.ID == 0 {
		return nil
	}
	virtual := o.virtual
	return &virtual
}

// sameWait reports whether a later observation seems to be of the same wait.
func (o *observation) sameWait(later *observation) bool {
	sameObject := o.class == later.class && (o.epoch != later.epoch || o.object == later.object)
	return o.place == later.place && o.status == later.status && o.virtual.ID == later.virtual.ID && sameObject
}
