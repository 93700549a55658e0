package cpython

import (
	"cmp"
	"slices"

	"gostack/internal/waits"
	"gostack/stack"
)

// A taskBoard has the tasks of a process, to say what each awaits.
type taskBoard struct {
	*memory
	plug     *plug
	tasks    []*task
	byObject map[uint64]*task
	// entered has the tasks that are inside a with statement for each lock. It is nil until it is needed.
	entered map[uint64][]*task
	labels  labels
}

// synchronizers has the methods of asyncio that wait for their own object.
var synchronizers = map[string][]string{
	"asyncio/locks.py":  {"wait", "wait_for", "acquire", "_wait", "_block"},
	"asyncio/queues.py": {"get", "put", "join"},
}

// waitOf returns the state and the wait of a task that awaits a future.
func (b *taskBoard) waitOf(t *task) (string, *waits.RuntimeWait) {
	frames := t.frames
	// A future that is written in Python has a frame of its own.
	if len(frames) > 0 && frames[0].in("asyncio/futures.py", "__await__") {
		frames = frames[1:]
	}
	state, w := b.awaitedBy(t, frames)
	w.Wait.Timed = w.Wait.Timed || slices.ContainsFunc(frames, b.setsTimeout)
	w.Exclusive = w.Exclusive && b.hasNothingDue(t.loop)
	w.Unmoved = func() bool {
		m := b.plug.look()
		defer m.forget()
		return m.hasNothingDue(t.loop) && t.sameAs(b.plug.readTask(m, t.owner, t.object))
	}
	return state, w
}

// setsTimeout reports whether a frame is that of wait_for, with a timeout other than None.
func (m *memory) setsTimeout(f frame) bool {
	const timeoutAt = 1
	return f.in("asyncio/tasks.py", "wait_for") && !m.isNone(m.untag(m.slot(f.addr+m.size(frameLocals), timeoutAt)))
}

// hasNothingDue reports whether a loop is known to have no timer and no callback
// that is ready to run. Any of those may cancel a task, or end what it awaits.
func (m *memory) hasNothingDue(loop uint64) bool {
	timers := m.attribute(loop, "_scheduled")
	ready := m.attribute(loop, "_ready")
	if !m.is(timers, m.types.list) || m.className(ready) != "collections.deque" {
		return false
	}
	return m.pointer(timers, objectLength) == 0 && m.pointer(ready, objectLength) == 0
}

func (b *taskBoard) awaitedBy(t *task, frames []frame) (string, *waits.RuntimeWait) {
	if method := outermostOf(frames, synchronizers); method != nil {
		return b.synchronizerWait(b.self(method.addr), frames)
	}
	if len(frames) > 0 {
		if state, w := b.libraryWait(t, &frames[0]); w != nil {
			return state, w
		}
	}
	if b.byObject[t.waiter] != nil {
		return b.exitWait(t, []uint64{t.waiter})
	}
	if b.className(t.waiter) == "_GatheringFuture" {
		return b.exitWait(t, slices.Collect(b.items(b.attribute(t.waiter, "_children"))))
	}
	resource := b.labels.resource(b.memory, stack.WaitCondition, "Future", t.waiter, frames)
	return "awaiting Future", &waits.RuntimeWait{Wait: stack.Wait{Resource: resource}}
}

// libraryWait knows the functions of asyncio whose future says nothing. For others it returns nil.
func (b *taskBoard) libraryWait(t *task, f *frame) (string, *waits.RuntimeWait) {
	first := b.self(f.addr)
	switch {
	case f.in("asyncio/tasks.py", "sleep"):
		return "sleeping", &waits.RuntimeWait{Wait: stack.Wait{Resource: stack.Resource{Kind: stack.WaitSleep}, Timed: true}}
	case f.in("asyncio/tasks.py", "wait_for"):
		return b.exitWait(t, []uint64{first})
	case f.in("asyncio/tasks.py", "_wait"):
		return b.exitWait(t, slices.Collect(b.items(first)))
	case f.in("asyncio/taskgroups.py", "__aexit__", "_aexit"):
		return b.exitWait(t, slices.Collect(b.items(b.attribute(first, "_tasks"))))
	case f.in("asyncio/streams.py", "_wait_for_data"):
		transport := b.attribute(first, "_transport")
		if fd, ok := b.natural(cmp.Or(b.attribute(transport, "_sock_fd"), b.attribute(transport, "_fileno"))); ok {
			return "awaiting StreamReader", &waits.RuntimeWait{Descriptor: &waits.Polled{FD: int(int32(fd)), Direction: waits.Reading}}
		}
	}
	return "", nil
}

// exitWait is a wait for the end of some futures, of which the failure of any one may end it.
func (b *taskBoard) exitWait(waiting *task, futures []uint64) (string, *waits.RuntimeWait) {
	resource := stack.Resource{Kind: stack.WaitExit, Type: "Task", Address: stack.Address(waiting.waiter)}
	w := &waits.RuntimeWait{Wait: stack.Wait{Resource: resource}, Exclusive: true}
	for _, future := range futures {
		if t := b.byObject[future]; t != nil {
			w.Wait.Holders = append(w.Wait.Holders, t.party())
		} else if !b.inherits(future, "_asyncio.Task") {
			// Nothing says who will end a future that is no task.
			w.Exclusive = false
		}
	}
	if len(w.Wait.Holders) == 0 {
		w.Wait.Kind = stack.WaitCondition
		w.Wait.Type = "Future"
		return "awaiting Future", w
	}
	slices.SortFunc(w.Wait.Holders, func(a, b stack.Party) int { return cmp.Compare(a.Task, b.Task) })
	return "awaiting Task", w
}

func (t *task) party() stack.Party { return stack.Party{Task: t.id, TaskName: t.title} }

// synchronizerWait is a wait for a Lock, an Event, a Queue or the like.
func (b *taskBoard) synchronizerWait(object uint64, frames []frame) (string, *waits.RuntimeWait) {
	class := b.className(object)
	w := &waits.RuntimeWait{Wait: stack.Wait{Resource: b.labels.resource(b.memory, stack.WaitCondition, class, object, frames)}}
	if class != "Lock" {
		return "awaiting " + class, w
	}
	w.Wait.Kind = stack.WaitLock
	if inside := b.tasksInside(object); len(inside) == 1 {
		// Any task may release a lock.
		holder := inside[0].party()
		holder.Probable = true
		w.Wait.Holders = []stack.Party{holder}
		w.Exclusive = true
	}
	return "awaiting Lock", w
}

func (b *taskBoard) tasksInside(lock uint64) []*task {
	if b.entered == nil {
		b.entered = map[uint64][]*task{}
		for _, t := range b.tasks {
			for _, held := range b.heldLocks(t.frames, "asyncio/locks.py") {
				b.entered[held] = append(b.entered[held], t)
			}
		}
	}
	return b.entered[lock]
}
