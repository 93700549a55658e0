package javathread

import (
	"strings"

	"gostack/internal/runtimes/hotspot/heap"
	"gostack/internal/waitgraph"
	"gostack/stack"
)

// The classes of java.util.concurrent that a thread may be parked for.
const (
	concurrent = "java.util.concurrent."
	latchClass = concurrent + "CountDownLatch"
	futureTask = concurrent + "FutureTask"

	ownable       = concurrent + "locks.AbstractOwnableSynchronizer"
	queued        = concurrent + "locks.AbstractQueuedSynchronizer"
	longQueued    = concurrent + "locks.AbstractQueuedLongSynchronizer"
	lockSync      = concurrent + "locks.ReentrantLock$Sync"
	readWriteSync = concurrent + "locks.ReentrantReadWriteLock$Sync"
)

var blockers = [...]struct {
	class string
	kind  stack.WaitKind
	name  string
}{
	{lockSync, stack.WaitMutex, "ReentrantLock"},
	{readWriteSync, stack.WaitRWLock, "ReentrantReadWriteLock"},
	{concurrent + "locks.StampedLock", stack.WaitRWLock, "StampedLock"},
	{queued + "$ConditionObject", stack.WaitCondition, "Condition"},
	{longQueued + "$ConditionObject", stack.WaitCondition, "Condition"},
	{concurrent + "Semaphore$Sync", stack.WaitSemaphore, "Semaphore"},
	{latchClass + "$Sync", stack.WaitGroup, "CountDownLatch"},
	{concurrent + "Phaser$QNode", stack.WaitBarrier, "Phaser"},
	{futureTask, stack.WaitFuture, "FutureTask"},
	{concurrent + "CompletableFuture$Signaller", stack.WaitFuture, "CompletableFuture"},
}

// blockerKind says what it is that a thread is parked for, by its class, which may be nil.
func blockerKind(class *heap.Class) (kind stack.WaitKind, name string) {
	if class == nil {
		return stack.WaitPark, ""
	}
	for i := range blockers {
		if b := &blockers[i]; class.Is(b.class) {
			return b.kind, b.name
		}
	}
	name = class.SimpleName()
	if strings.HasPrefix(class.Name, concurrent) {
		// The inner classes are not the ones that a program knows.
		name, _, _ = strings.Cut(name, "$")
	}
	return stack.WaitPark, name
}

// describeBlocker adds what the object that a thread is parked for records.
func (r *Reader) describeBlocker(v *heap.View, f *finding, w *waiter) {
	owner := v.Ref(w.object, ownable, "exclusiveOwnerThread")
	switch kind := f.Wait.Kind; {
	case kind == stack.WaitMutex, kind == stack.WaitRWLock && owner != 0:
		r.ownedBy(v, f, w, owner)
	case w.class.Is(readWriteSync):
		r.findReader(v, f, w)
	case kind == stack.WaitGroup:
		f.Wait.Count = int(v.Number(w.object, queued, "state"))
	case kind == stack.WaitFuture:
		// Any thread may cancel the task.
		f.heldBy(w, r.partyOf(v, v.Ref(w.object, futureTask, "runner")))
		f.Exclusive = false
	case owner != 0:
		// A synchronizer of the program's own may let another thread release it.
		f.heldBy(w, r.partyOf(v, owner))
		f.Exclusive = false
	}
}

// ownedBy records the owner of a lock that only its owner can unlock, and that stays locked if that ends.
func (r *Reader) ownedBy(v *heap.View, f *finding, w *waiter, owner heap.Object) {
	if !hasEnded(v, owner) {
		f.heldBy(w, r.partyOf(v, owner))
		return
	}
	// The owner may have unlocked and ended since the lock was read.
	fresh := r.heap.Look()
	defer fresh.Forget()
	if fresh.Ref(w.object, ownable, "exclusiveOwnerThread") == owner || fresh.Ref(w.object, readWriteSync, "firstReader") == owner {
		f.Wait.ExitedHolder = stack.UnknownThread
		f.Wait.LastOwner = nameOf(v, owner)
		f.ownerID = idOf(v, owner)
		f.Exclusive = true
	}
}

// findReader describes a wait for a lock that has readers. It counts them, but
// records only the one that came first, for as long as that stays. A reader that
// waits does so for a writer ahead of it in the queue, and so has no holder.
func (r *Reader) findReader(v *heap.View, f *finding, w *waiter) {
	f.Wait.Count = int(uint32(v.Number(w.object, queued, "state")) >> 16)
	if w.class.Is(longQueued) {
		f.Wait.Count = int(uint64(v.Number(w.object, longQueued, "state")) >> 32)
	}
	reader := v.Ref(w.object, readWriteSync, "firstReader")
	if reader == 0 || !r.queuesToWrite(v, w) {
		return
	}
	f.Need = waitgraph.All
	if party := r.partyOf(v, reader); party != (stack.Party{}) {
		// The reader may be the waiter itself, since a read lock cannot be upgraded.
		f.Wait.Holders = []stack.Party{party}
		f.Exclusive = true
		return
	}
	r.ownedBy(v, f, w, reader)
}

// queuesToWrite reports whether a waiter is in the queue of a lock, and wants it for itself alone.
func (r *Reader) queuesToWrite(v *heap.View, w *waiter) bool {
	const longestQueue = 4096
	base := queued
	if w.class.Is(longQueued) {
		base = longQueued
	}
	class := base + "$Node"
	node := v.Ref(w.object, base, "head")
	for i := 0; i < longestQueue && node != 0; i++ {
		// Java 14 renamed the field, and gave the two modes a class each.
		thread := v.Ref(node, class, "waiter") | v.Ref(node, class, "thread")
		if party := r.partyOf(v, thread); thread != 0 && party.TID == w.self.TID && party.Task == w.self.Task {
			return v.Ref(node, class, "nextWaiter") == 0 && !v.ClassOf(node).Is(base+"$SharedNode")
		}
		node = v.Ref(node, class, "next")
	}
	return false
}
