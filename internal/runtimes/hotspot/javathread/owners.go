package javathread

import (
	"cmp"
	"slices"
	"time"

	"gostack/internal/runtimes/hotspot/heap"
	"gostack/internal/runtimes/hotspot/vmstructs"
	"gostack/stack"
)

// A roster has all the Java threads, since a dump may be of some only. Its
// indexes only suggest an owner, which is then checked in a fresh view.
type roster struct {
	// members are in the order of their stacks.
	members   []*member
	byAddr    map[uint64]*member
	byOwnerID map[uint64]*member
	// byLocked has the thread with each object on its lock stack, in lockedIn.
	byLocked map[heap.Object]*member
	lockedIn heap.Epoch
	// initialising is nil until a thread is found to wait for a class.
	initialising []*heap.Class
}

type member struct {
	// addr is that of its JavaThread.
	addr         uint64
	tid, innerID int
	// Its stack is from low up to high.
	low, high uint64
}

func (r *Reader) currentRoster() *roster {
	if r.roster != nil {
		return r.roster
	}
	threads := r.process.Image().Threads
	tids := map[int]int{}
	all, _ := threads.TIDs() // Without them, nothing has a holder.
	for _, tid := range all {
		tids[threads.InnerID(tid)] = tid
	}
	m := vmstructs.NewMemory(r.read)
	defer m.Forget()
	r.roster = &roster{byAddr: map[uint64]*member{}, byOwnerID: map[uint64]*member{}}
	listed, _ := r.tables.Threads(r.read) // An owner that is missing stays unknown.
	for _, t := range listed {
		if tids[t.TID] == 0 {
			continue
		}
		thread := &member{addr: t.Addr, tid: tids[t.TID], innerID: t.TID, high: m.Get(t.Addr, r.layout.stackBase)}
		thread.low = thread.high - m.Get(t.Addr, r.layout.stackSize)
		r.roster.members = append(r.roster.members, thread)
		r.roster.byAddr[t.Addr] = thread
		r.roster.byOwnerID[m.Get(t.Addr, r.layout.ownerID)] = thread
	}
	slices.SortFunc(r.roster.members, func(a, b *member) int { return cmp.Compare(a.high, b.high) })
	return r.roster
}

// withStack returns the thread whose stack has an address, or nil.
func (ro *roster) withStack(addr uint64) *member {
	i, _ := slices.BinarySearchFunc(ro.members, addr, func(m *member, addr uint64) int { return cmp.Compare(m.high, addr) })
	if i == len(ro.members) || addr < ro.members[i].low {
		return nil
	}
	return ro.members[i]
}

// monitorOwner returns who owns a monitor, or the zero Party.
func (r *Reader) monitorOwner(v *heap.View, monitor uint64, object heap.Object) stack.Party {
	if thread := r.monitorThread(v, monitor, object); thread != nil {
		return r.partyOn(v, thread)
	}
	// From Java 24, a virtual thread can leave its carrier with monitors.
	owner := v.Get(monitor, r.layout.owner)
	if owner == 0 || !r.layout.ownerID.Found {
		return stack.Party{}
	}
	return r.partyOf(v, r.virtualOwner(v, owner, object))
}

// monitorThread returns the thread on which a monitor's owner is, or nil. object may be 0.
func (r *Reader) monitorThread(v *heap.View, monitor uint64, object heap.Object) *member {
	roster, l := r.currentRoster(), &r.layout
	switch owner := v.Get(monitor, l.owner); {
	case owner == 0:
		return nil
	case owner == anonymous && v.Get(monitor, l.stackLocker) != 0:
		return roster.withStack(v.Get(monitor, l.stackLocker))
	case owner == anonymous:
		return r.withLocked(v, object)
	case l.ownerID.Found:
		if thread := roster.byOwnerID[owner]; thread != nil && v.Get(thread.addr, l.ownerID) == owner {
			return thread
		}
		return nil
	default:
		// It is a thread, or the record in the frame that took the lock before there was a monitor.
		return cmp.Or(roster.byAddr[owner], roster.withStack(owner))
	}
}

// withLocked returns the thread that has an object on its lock stack, or nil.
func (r *Reader) withLocked(v *heap.View, object heap.Object) *member {
	if object == 0 {
		return nil
	}
	roster := r.currentRoster()
	holds := func(thread *member) bool { return thread != nil && slices.Contains(r.lockStack(v, thread), object) }
	if thread := roster.byLocked[object]; roster.lockedIn == v.Epoch() && holds(thread) {
		return thread
	}
	// The object may have moved since the index was made, or have another owner.
	if roster.byLocked != nil && r.indexing >= patience {
		return nil
	}
	start := time.Now()
	roster.byLocked = map[heap.Object]*member{}
	roster.lockedIn = v.Epoch()
	for _, thread := range roster.members {
		for _, locked := range r.lockStack(v, thread) {
			noteOwner(roster.byLocked, locked, thread)
		}
	}
	r.indexing += time.Since(start)
	return roster.byLocked[object]
}

// noteOwner adds to an index of locked objects. One that seems to have two owners gets none.
func noteOwner[Owner comparable](index map[heap.Object]Owner, locked heap.Object, owner Owner) {
	if other, seen := index[locked]; seen && other != owner {
		var none Owner
		owner = none
	}
	index[locked] = owner
}

// maxLocked is twice the room that a lock stack has.
const maxLocked = 16

func (r *Reader) lockStack(v *heap.View, thread *member) []heap.Object {
	var locked []heap.Object
	top := v.Get(thread.addr, r.layout.lockTop)
	top = min(top, r.layout.lockBase+maxLocked*vmstructs.Word)
	for at := r.layout.lockBase; at < top; at += vmstructs.Word {
		locked = v.AppendLocal(locked, v.Word(thread.addr+at))
	}
	return locked
}

// partyOn returns what runs on a thread, which may be nil: that itself, or the virtual thread which it carries.
func (r *Reader) partyOn(v *heap.View, thread *member) stack.Party {
	if !r.stands(thread) {
		return stack.Party{}
	}
	party := stack.Party{TID: thread.tid}
	if virtual := r.mounted(v, thread.addr); virtual != 0 {
		party.Task = idOf(v, virtual)
		party.TaskName = nameOf(v, virtual)
	}
	return party
}

// stands reports whether a member, which may be nil, still has its JavaThread.
func (r *Reader) stands(thread *member) bool {
	return thread != nil && r.tables.TID(r.read, thread.addr) == thread.innerID
}

// partyOf returns who a java.lang.Thread is, or the zero Party if that is not alive.
func (r *Reader) partyOf(v *heap.View, thread heap.Object) stack.Party {
	if thread == 0 || hasEnded(v, thread) {
		return stack.Party{}
	}
	var party stack.Party
	if v.ClassOf(thread).Is(virtualClass) {
		party = stack.Party{Task: idOf(v, thread), TaskName: nameOf(v, thread)}
		thread = v.Ref(thread, virtualClass, "carrierThread")
	}
	if m := r.currentRoster().byAddr[uint64(v.Number(thread, threadClass, "eetop"))]; r.stands(m) {
		party.TID = m.tid
	}
	return party
}

func hasEnded(v *heap.View, thread heap.Object) bool {
	if v.ClassOf(thread).Is(virtualClass) {
		return virtualStatus(v, thread).has(terminated)
	}
	return statusOf(v, thread).has(terminated)
}
