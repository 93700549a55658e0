package javathread

import (
	"gostack/internal/runtimes/hotspot/heap"
	"gostack/internal/runtimes/hotspot/vmstructs"
)

type layout struct {
	// These are of a JavaThread. object is its java.lang.Thread, and current is
	// that or the virtual thread which it carries.
	object, current      heap.Holder
	state                vmstructs.Field
	sp, pending, waiting vmstructs.Field
	stackBase, stackSize vmstructs.Field
	// ownerID is what monitors record of the thread, from Java 24.
	ownerID vmstructs.Field
	// The lock stack has the objects that a thread has locked without a monitor.
	// lockTop is its end, as an offset into the JavaThread.
	lockBase uint64
	lockTop  vmstructs.Field

	// These are states of a JavaThread. In the last two, it keeps a safepoint from starting.
	blocked, inJava, inVM uint64

	// These are of an ObjectMonitor.
	monitored   heap.Holder
	owner       vmstructs.Field
	stackLocker vmstructs.Field
}

// anonymous is a monitor's owner until the thread that locked its object learns of the monitor.
const anonymous = 1

func findLayout(need *vmstructs.Needs) layout {
	tables := need.Tables
	l := layout{
		object:  heap.Holder{Field: need.Field("JavaThread::_threadObj"), Handle: tables.Version >= 16},
		current: heap.Holder{Field: tables.Field("JavaThread::_vthread"), Handle: true},
		state:   need.Field("JavaThread::_thread_state"), sp: need.Field("JavaFrameAnchor::_last_Java_sp"),
		pending: need.Field("JavaThread::_current_pending_monitor"), waiting: need.Field("JavaThread::_current_waiting_monitor"),
		stackBase: need.Field("JavaThread::_stack_base"), stackSize: need.Field("JavaThread::_stack_size"),
		ownerID: tables.Field("JavaThread::_monitor_owner_id"),

		blocked: uint64(need.Constant("_thread_blocked")), inJava: uint64(need.Constant("_thread_in_Java")), inVM: uint64(need.Constant("_thread_in_vm")),

		monitored: heap.Holder{Field: need.Field("ObjectMonitor::_object"), Handle: tables.Version >= 16},
		owner:     need.Field("ObjectMonitor::_owner"), stackLocker: tables.Field("ObjectMonitor::_stack_locker"),
	}
	l.sp.Offset += need.Field("JavaThread::_anchor").Offset
	if locks := tables.Field("JavaThread::_lock_stack"); locks.Found {
		l.lockBase = locks.Offset + need.Field("LockStack::_base[0]").Offset
		l.lockTop = need.Field("LockStack::_top")
		l.lockTop.Offset += locks.Offset
	}
	return l
}

// A place is what a JavaThread has of where it stands. While that is the same,
// the thread is in the same wait, or has come back to one very like it.
type place struct {
	// sp is that of its innermost Java frame, or 0 while it runs Java.
	sp uint64
	// pending is the monitor that it wants to enter, and waiting the one in whose wait() it is.
	pending, waiting uint64
}

func (l *layout) placeIn(fields []byte) place {
	return place{sp: l.sp.In(fields), pending: l.pending.In(fields), waiting: l.waiting.In(fields)}
}

func (l *layout) placeOf(v *heap.View, thread uint64) place {
	return place{sp: v.Get(thread, l.sp), pending: v.Get(thread, l.pending), waiting: v.Get(thread, l.waiting)}
}
