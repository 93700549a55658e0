package waits

import "gostack/stack"

// In a lock word that holds its owner's id, the top bits are flags.
const (
	ownerMask = 0x3fffffff
	contended = 0x80000000
)

// The bits of a glibc mutex's kind.
const (
	kindType       = 3
	kindRecursive  = 1
	kindErrorCheck = 2
	kindRobust     = 16
	kindInherit    = 32
	kindProtect    = 64
	kindShared     = 128
	kindFlags      = 0x3ff
)

// A mutex is a pthread mutex that a thread waits for.
type mutex struct {
	// addr is its start, and ownerAt the word that holds the owner.
	addr, ownerAt uint64
	// owner is an id in the owner's PID namespace, or 0 if none is recorded.
	owner int
	// shared is set if other processes may use it.
	shared bool
	// recovers is set if the kernel hands it on when its owner exits.
	recovers bool
	// handedOver is set if the kernel makes a waiter the owner before it wakes it.
	handedOver bool
}

// glibcMutex is the start of glibc's pthread_mutex_t.
type glibcMutex struct{ lock, count, owner, users, kind uint32 }

func (p *Process) glibcMutex(memory words) glibcMutex {
	m := glibcMutex{memory.at(0), memory.at(4), memory.at(8), memory.at(12), memory.at(16)}
	if p.Image.Arch().Word == 4 {
		m.users, m.kind = m.kind, m.users
	}
	return m
}

// held reports whether the fields are those of a mutex that has an owner.
func (m glibcMutex) held() bool {
	const mostUsers = 1 << 16
	return m.kind&^kindFlags == 0 && m.users > 0 && m.users < mostUsers && m.owner > 0 && m.owner <= ownerMask
}

// mutex recognises a pthread mutex. Production hosts lack the names of libc's
// inner functions, so it goes by the contents where those leave no doubt.
func (p *Process) mutex(t *Thread, f futexCall, memory words) (mutex, bool) {
	const (
		muslTypeBits, muslRobust, muslInherit = 15, 4, 8
		ceilingBits                           = 0xfff80000
	)
	g := p.glibcMutex(memory)
	named := t.in("pthread_mutex_")
	// musl's lock word is its second, after its type.
	muslType := memory.at(-4)
	m := mutex{addr: f.addr, ownerAt: f.addr, shared: !f.private}
	switch {
	case f.inherits():
		if named && g.kind&kindInherit == 0 && muslType&muslInherit != 0 {
			m.addr -= 4
		}
		m.owner = int(g.lock & ownerMask)
		m.recovers = true
		m.handedOver = true
		return m, true
	case !f.waitsForValue():
		return m, false
	case g.held() && g.lock == f.expected && g.lock&contended != 0 && g.lock&ownerMask == g.owner:
		m.owner = int(g.owner)
		m.recovers = true
		return m, true
	case g.held() && g.lock == f.expected && (g.kind&kindShared == 0) == f.private && t.mayLock(f, g):
		state := g.lock
		if g.kind&kindProtect != 0 {
			state &^= ceilingBits
		}
		if state == 2 {
			m.owner = int(g.owner)
			m.ownerAt = f.addr + 8
			return m, true
		}
	case named && f.expected&contended != 0 && !g.held():
		m.addr -= 4
		// Its normal mutexes record no owner.
		if g.lock == f.expected && muslType&muslTypeBits != 0 {
			m.owner = int(g.lock & ownerMask)
			m.recovers = muslType&muslRobust != 0
		}
	}
	return m, named
}

// mayLock reports whether a thread's callers agree that it takes a glibc mutex.
func (t *Thread) mayLock(f futexCall, g glibcMutex) bool {
	if t.in("pthread_mutex_") {
		return true
	}
	if g.count > 1 && g.kind&kindType != kindRecursive {
		return false
	}
	// A thread that has been signalled takes its mutex back inside the wait for
	// the condition, and never with a timeout.
	retakes := t.in("pthread_cond_") && f.operation == futexWait && !f.timed
	return retakes || !t.in("pthread_")
}

func (a *Analysis) mutexWait(p *Process, t *Thread, m mutex) *wait {
	resource := p.object(stack.WaitMutex, m.addr)
	if m.owner == 0 || m.shared && a.sharedAbroad(p, m.addr) {
		return on(resource)
	}
	tid := a.liveThread(p, m.owner)
	switch {
	case tid == t.TID && m.handedOver:
		// The kernel has handed the mutex over, and the thread has yet to run.
		return on(resource)
	case tid != 0:
		return heldBy(resource, a.party(p.PID, tid))
	case m.shared:
		return heldBy(resource, a.sharer(p, m)...)
	case !m.recovers && a.abandoned(p, t, m):
		w := on(resource)
		w.ExitedHolder = m.owner
		w.exclusive = true
		return w
	}
	return on(resource)
}

// liveThread returns our id of the thread that a process knows by an id, or 0.
func (a *Analysis) liveThread(p *Process, id int) int {
	tid := a.facts.outerIDs(p)[id]
	// Only a main thread stays listed after it has exited.
	if tid == p.PID && a.kernel != nil && a.kernel.Look(p.PID, tid, p.Image.Arch()).Exited {
		return 0
	}
	return tid
}

// abandoned reports whether no thread of the process can be a mutex's owner.
func (a *Analysis) abandoned(p *Process, waiter *Thread, m mutex) bool {
	if !waiter.in("pthread_mutex_", "pthread_cond_", "pause_nocancel") && !p.calledOnlyLibc(waiter) {
		return false
	}
	if a.mayHaveEarlierID(p, waiter) && a.isEarlierID(p, m.owner) {
		return false
	}
	return remember(a.facts.lost, ownership{p.PID, m.ownerAt, m.owner}, func() bool {
		// The owner may be newer than our list of threads, or may have unlocked
		// and exited since we read the mutex. So list them again, and then read again.
		delete(a.facts.ids, p)
		if a.facts.outerIDs(p) == nil || a.liveThread(p, m.owner) != 0 {
			return false
		}
		return int(p.around(m.ownerAt).at(0)&ownerMask) == m.owner
	})
}

// mayHaveEarlierID reports whether a thread other than the waiter may have
// locked a mutex under an id from before its process began.
func (a *Analysis) mayHaveEarlierID(p *Process, waiter *Thread) bool {
	if a.kernel == nil {
		// A core does not show a fork, and one taken from outside a container has other ids than its mutexes.
		return len(a.facts.outerIDs(p)) > 1
	}
	// After a fork, the main thread holds whatever it held before, under its old id.
	return waiter.TID != p.PID && a.facts.status(p.PID).Forked
}

// isEarlierID reports whether an id that none of a process's threads has may be
// older than the process. Ids wrap around, so the thread that forked it may have
// a higher one, but that thread is then likely to be still there.
func (a *Analysis) isEarlierID(p *Process, id int) bool {
	own := p.Image.InnerID(p.PID)
	return id < own || own == p.PID && a.facts.name(id) != ""
}

// sharedAbroad reports whether an id in some shared memory may be one of
// another PID namespace, where it would mean another thread.
func (a *Analysis) sharedAbroad(p *Process, addr uint64) bool {
	m := p.Mappings.Find(addr)
	if a.kernel == nil || m == nil || m.Inode == 0 {
		return false
	}
	return remember(a.facts.abroad, place{p.PID, m.Start}, func() bool { return a.kernel.SharedAbroad(p.PID, m) })
}

// sharer finds the holder of a mutex in shared memory among other processes.
func (a *Analysis) sharer(p *Process, m mutex) []stack.Party {
	mapping := p.Mappings.Find(m.addr)
	if a.kernel == nil || mapping == nil || mapping.Inode == 0 || len(a.facts.status(p.PID).IDs) > 1 {
		return nil
	}
	pid := remember(a.facts.sharers, ownership{p.PID, mapping.Start, m.owner}, func() int { return a.kernel.Sharer(m.owner, mapping) })
	if pid == 0 || pid == p.PID {
		return nil
	}
	return []stack.Party{a.party(pid, m.owner)}
}
