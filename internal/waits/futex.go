package waits

import (
	"fmt"
	"slices"
	"strconv"

	"gostack/internal/format/decode"
	"gostack/internal/procfs"
	"gostack/internal/source"
	"gostack/internal/source/live"
	"gostack/stack"
)

const (
	futexWait       = 0
	futexLockPI     = 6
	futexWaitBitset = 9
	futexLockPI2    = 13
	futexPrivate    = 128
	futexRealtime   = 256

	// In a lock word that holds its owner's id, the top bits are flags.
	ownerMask = 0x3fffffff
	contended = 0x80000000
)

// A futexCall is a blocked futex call, with the memory around its word.
type futexCall struct {
	addr, operation uint64
	expected        uint32
	private         bool
	around          []byte
}

// before is how much memory is read below the word.
const before = 8

func (f *futexCall) word(offset int) uint32 {
	return uint32(decode.Uint(f.around, uint64(before+offset), 4))
}

func (a *Analysis) futex(p *Process, t *Thread, w *wait) {
	args := t.Call.Args
	f := &futexCall{addr: args[0], operation: args[1] & 0xffff &^ (futexPrivate | futexRealtime), expected: uint32(args[2]), private: args[1]&futexPrivate != 0}
	w.Timed = args[3] != 0
	f.around = make([]byte, before+20)
	if p.Source.ReadAt(f.around, f.addr-before) == 0 {
		p.Source.ReadAt(f.around[before:], f.addr)
	}
	if tid := p.joined(t, f); tid != 0 {
		a.held(w, p, "the exit", " of ", []stack.Party{{PID: p.PID, TID: tid}})
		return
	}
	if owner, start, isMutex := p.mutex(t, f); isMutex {
		a.mutexWait(p, t, w, f, "mutex "+p.variable(start, true), owner)
		return
	}
	for _, kind := range []struct {
		name  string
		parts []string
	}{
		{"condition variable ", []string{"pthread_cond_", "Condvar"}},
		{"read-write lock ", []string{"pthread_rwlock_", "RwLock"}},
		{"semaphore ", []string{"sem_wait", "sem_timedwait", "sem_clockwait"}},
		{"barrier ", []string{"pthread_barrier_"}},
		{"one-time initialisation ", []string{"pthread_once", "__cxa_guard_"}},
		{"lock ", []string{"lll_lock_wait", "Mutex", "runtime.lock"}},
	} {
		if t.in(kind.parts...) {
			w.Object = kind.name + p.variable(f.addr, false)
			return
		}
	}
	w.Object = "word " + p.variable(f.addr, true)
}

// variable names the variable at an address. A word inside a small one is
// named for the whole, unless exact is set.
func (p *Process) variable(addr uint64, exact bool) string {
	if p.Symbol != nil {
		const largestPrimitive = 56
		if name, offset := p.Symbol(addr); name != "" && (offset == 0 || !exact && offset < largestPrimitive) {
			return name
		} else if name != "" {
			return fmt.Sprintf("%s+%#x", name, offset)
		}
	}
	return fmt.Sprintf("at %#x", addr)
}

// mutex recognises a pthread mutex, by its contents where those leave no
// doubt, and returns its recorded owner or 0, and its address.
func (p *Process) mutex(t *Thread, f *futexCall) (owner int, start uint64, ok bool) {
	named := t.in("pthread_mutex_")
	lock, recorded := f.word(0), f.word(8)
	users, kind := f.word(12), f.word(16)
	if p.Source.Arch().Word == 4 {
		users, kind = kind, users
	}
	const kindBits, shared = 0x3ff, 128
	glibc := kind&^kindBits == 0 && users > 0 && users < 1<<16 && recorded > 0 && recorded <= ownerMask
	switch {
	case f.operation == futexLockPI || f.operation == futexLockPI2:
		return int(lock & ownerMask), f.addr, true
	case f.operation != futexWait && f.operation != futexWaitBitset:
		return 0, 0, false
	case f.expected == 2 && lock == 2 && glibc && (kind&shared == 0) == f.private && (named || f.word(4) <= 1 && !t.in("pthread_")),
		f.expected&contended != 0 && lock == f.expected && glibc && lock&ownerMask == recorded: // robust
		return int(recorded), f.addr, true
	case named && f.expected&contended != 0 && !glibc:
		// musl's lock word is its second, and has an owner unless the type is normal.
		if lock != f.expected || f.word(-4)&15 == 0 {
			return 0, f.addr - 4, true
		}
		return int(lock & ownerMask), f.addr - 4, true
	}
	return 0, f.addr, named
}

func (a *Analysis) mutexWait(p *Process, t *Thread, w *wait, f *futexCall, subject string, owner int) {
	var holders []stack.Party
	tid := p.outer(owner)
	switch {
	case owner == 0:
	case tid != 0 && !p.exited(tid):
		holders = []stack.Party{{PID: p.PID, TID: tid}}
	case !f.private:
		holders = p.sharer(f.addr, owner)
	case t.in("pthread_mutex_") && p.lostForGood(t, owner):
		w.subject, w.lost, w.exclusive = subject, owner, true
		w.Object = fmt.Sprintf("%s, held by LWP %d, which has exited", subject, owner)
		return
	}
	a.held(w, p, subject, ", held by ", holders)
}

func (p *Process) exited(tid int) bool {
	if p.live == nil || tid != p.PID {
		return false // only a main thread stays listed
	}
	stat, _ := p.live.Tasks.Stat(strconv.Itoa(tid) + "/stat")
	return stat.Dead()
}

// lostForGood reports whether no thread of the process can be the owner. After
// a fork, the main thread holds whatever it held before, under its old id.
func (p *Process) lostForGood(waiter *Thread, owner int) bool {
	if p.live != nil {
		p.inner = nil // the owner may be newer than the list
		if tid := p.outer(owner); tid != 0 && !p.exited(tid) {
			return false
		}
	}
	forked := p.live == nil || p.live.Stat.Forked()
	return !forked || waiter.TID == p.PID || owner >= p.Source.InnerID(p.PID)
}

// sharer finds the holder of a mutex in shared memory among other processes.
func (p *Process) sharer(addr uint64, owner int) []stack.Party {
	shared := p.Mappings.Find(addr)
	if p.live == nil || p.live.Nested() || shared == nil || shared.Inode == 0 {
		return nil
	}
	pid, err := live.Leader(owner)
	if err != nil {
		return nil
	}
	maps, _ := procfs.Root.Read(procfs.Path(pid, "maps"))
	if !slices.ContainsFunc(procfs.ParseMaps(maps), func(m source.Mapping) bool { return m.Inode == shared.Inode && m.Device == shared.Device }) {
		return nil
	}
	return []stack.Party{{PID: pid, TID: owner}}
}

// joined returns the thread that a wait is for the end of, or 0.
func (p *Process) joined(t *Thread, f *futexCall) int {
	if f.word(0) != f.expected || f.operation != futexWait && f.operation != futexWaitBitset {
		return 0
	}
	named := t.in("pthread_join", "pthread_clockjoin", "pthread_timedjoin", "6thread4join")
	if f.private {
		// musl waits on the thread's state, two words after its id.
		if named {
			return p.outer(int(f.word(-8)))
		}
		return 0
	}
	// glibc waits on the id itself, which lies at the top of that thread's stack.
	tid := p.outer(int(f.expected))
	i := slices.IndexFunc(p.Threads, func(other *Thread) bool { return other.TID == tid })
	if named || i >= 0 && !t.in("pthread_mutex_", "pthread_cond_", "sem_") && p.Threads[i].SP < f.addr &&
		p.Mappings.Find(f.addr) != nil && p.Mappings.Find(f.addr) == p.Mappings.Find(p.Threads[i].SP) {
		return tid
	}
	return 0
}
