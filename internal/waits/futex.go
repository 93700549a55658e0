package waits

import (
	"gostack/internal/arch"
	"gostack/internal/format/decode"
	"gostack/stack"
)

// The operations and flags of futex(2).
const (
	futexWait       = 0
	futexLockPI     = 6
	futexWaitBitset = 9
	futexLockPI2    = 13
	futexPrivate    = 128
	futexRealtime   = 256
)

// A futexCall is a blocked futex call.
type futexCall struct {
	addr, operation uint64
	expected        uint32
	private, timed  bool
}

func parseFutex(call arch.Syscall) futexCall {
	return futexCall{
		addr:      call.Args[0],
		operation: call.Args[1] & 0xffff &^ (futexPrivate | futexRealtime),
		expected:  uint32(call.Args[2]),
		private:   call.Args[1]&futexPrivate != 0,
		timed:     call.Args[3] != 0,
	}
}

// waitsForValue reports whether the call sleeps while its word has a value.
func (f futexCall) waitsForValue() bool {
	return f.operation == futexWait || f.operation == futexWaitBitset
}

// inherits reports whether the call takes a priority-inheritance lock.
func (f futexCall) inherits() bool { return f.operation == futexLockPI || f.operation == futexLockPI2 }

// words is the memory around a futex.
type words []byte

// The bytes below and above a futex that hold what we read of its object.
const bytesBelow, bytesAbove = 8, 32

func (p *Process) around(addr uint64) words {
	data := make([]byte, bytesBelow+bytesAbove)
	if p.Image.ReadAt(data, addr-bytesBelow) == 0 {
		// The futex is the first word of its mapping.
		p.Image.ReadAt(data[bytesBelow:], addr)
	}
	return data
}

// at returns the 32-bit word at an offset from the futex.
func (w words) at(offset int) uint32 { return uint32(decode.Uint(w, uint64(bytesBelow+offset), 4)) }

// primitives tells kinds of futex by their callers' names. The first match counts.
var primitives = []struct {
	kind    stack.WaitKind
	callers []string
}{
	{stack.WaitCondition, []string{"pthread_cond_", "Condvar"}},
	{stack.WaitRWLock, []string{"pthread_rwlock_", "RwLock"}},
	{stack.WaitSemaphore, []string{"sem_wait", "sem_timedwait", "sem_clockwait"}},
	{stack.WaitBarrier, []string{"pthread_barrier_"}},
	{stack.WaitOnce, []string{"pthread_once", "__cxa_guard_"}},
	{stack.WaitLock, []string{"lll_lock_wait", "Mutex", "runtime.lock"}},
}

func (a *Analysis) futex(p *Process, t *Thread) *wait {
	f := parseFutex(t.Call)
	w := a.futexObject(p, t, f, p.around(f.addr))
	w.Timed = f.timed
	return w
}

func (a *Analysis) futexObject(p *Process, t *Thread, f futexCall, memory words) *wait {
	if w := a.join(p, t, f, memory); w != nil {
		return w
	}
	if p.parked(t, f, memory) {
		return a.refused(p, t, f.addr)
	}
	if m, isMutex := p.mutex(t, f, memory); isMutex {
		return a.mutexWait(p, t, m)
	}
	for _, primitive := range primitives {
		if t.in(primitive.callers...) {
			return on(p.primitive(primitive.kind, f.addr))
		}
	}
	return on(p.object(stack.WaitWord, f.addr))
}

// primitive returns the object that has a futex somewhere inside it. Near the
// start of a variable, it is taken to be that variable.
func (p *Process) primitive(kind stack.WaitKind, futex uint64) stack.Resource {
	const largestPrimitive = 56
	r := p.object(kind, futex)
	if r.Offset < largestPrimitive {
		r.Address -= stack.Address(r.Offset)
		r.Offset = 0
	}
	return r
}
