package waits

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
	"gostack/internal/source"
	"gostack/stack"
)

// The kernel refuses a priority-inheritance mutex if waiting for it would
// close a cycle, or if its owner has exited. POSIX wants a deadlock then, so
// glibc parks the thread for good: on a word of its own stack, or in older
// versions in pause. This file finds the mutex that such a thread asked for.

// lockFrameSize bounds the stack that glibc's locking functions use.
const lockFrameSize = 512

// parked reports whether a futex call is that of a refused thread.
func (p *Process) parked(t *Thread, f futexCall, memory words) bool {
	if f.operation != futexWaitBitset || f.expected != 0 || !f.private || t.Regs == nil {
		return false
	}
	if f.addr-t.Regs.Value(p.Image.Arch().SP) >= lockFrameSize {
		return false
	}
	if t.in("pthread_mutex_") {
		return true
	}
	// sem_wait leaves no name on the stack either, and a semaphore may be a
	// local variable. Its value is followed by its count of waiters, and a flag.
	const mostWaiters = 1 << 16
	semaphore := memory.at(4) > 0 && memory.at(4) < mostWaiters && memory.at(8)&^futexPrivate == 0
	return !semaphore && p.calledOnlyLibc(t)
}

// calledOnlyLibc reports whether a thread's innermost frames are libc's and
// have no names. So it is after a tail call from a function that libc exports.
func (p *Process) calledOnlyLibc(t *Thread) bool {
	nameless := 0
	for _, f := range t.Frames {
		m := p.Mappings.Find(f.PC)
		switch {
		case m == nil:
			return false
		case m.Path == "[vdso]":
		case !isGlibc(m.Path):
			return nameless > 0
		case f.Symbol != "":
			return false
		default:
			nameless++
		}
	}
	return false
}

func isGlibc(file string) bool {
	return slices.ContainsFunc([]string{"libc.so", "libc-2", "libpthread"}, func(prefix string) bool {
		return strings.HasPrefix(path.Base(file), prefix)
	})
}

func (a *Analysis) pause(p *Process, t *Thread) *wait {
	// A signal handler may also pause above a lock, but not so near to it.
	near := Thread{Frames: t.Frames[:min(len(t.Frames), 2)]}
	if t.Regs != nil && near.in("pthread_mutex_", "pause_nocancel") {
		return a.refused(p, t, t.Regs.Value(p.Image.Arch().SP))
	}
	return on(stack.Resource{Kind: stack.WaitSignal})
}

// refused describes the wait of a parked thread, whose frame is near base.
//
// Nothing records the mutex. The thread may still have a pointer into it, but
// also into others. It is the one that the kernel had a reason to refuse.
func (a *Analysis) refused(p *Process, t *Thread, base uint64) *wait {
	pointed := p.pointedMutexes(t, base)
	// Mutexes that are used together mostly lie together.
	wanted := a.facts.wantedInKernel(p)
	var own, others []mutex
	for _, m := range a.neighbours(p, slices.Concat(pointed, wanted)) {
		switch owner := a.liveThread(p, m.owner); {
		case owner == t.TID:
			if !m.reentrant {
				own = append(own, m.mutex)
			}
		case !m.marked:
		case owner == 0, a.inheritsFrom(p, owner, t.TID):
			others = append(others, m.mutex)
		}
	}
	candidates := others
	if len(others) == 0 {
		candidates = own
	}
	sole := len(candidates) == 1
	if !sole || len(others) == 0 {
		candidates = slices.DeleteFunc(candidates, func(m mutex) bool { return !slices.Contains(pointed, m.addr) })
	}
	if len(candidates) != 1 {
		return on(stack.Resource{Kind: stack.WaitMutex})
	}
	// A waiter in the kernel would explain the mark on another thread's mutex. One
	// on the thread's own may be part of a cycle whose last mutex we did not find.
	certain := sole && !slices.Contains(wanted, candidates[0].addr)
	w := a.mutexWait(p, t, candidates[0])
	for i := range w.Holders {
		w.Holders[i].Probable = !certain
	}
	return w
}

// An inheriting is a priority-inheritance mutex that has an owner.
type inheriting struct {
	mutex
	// marked is set once the kernel has been asked for it.
	marked bool
	// reentrant is set if its owner gets an answer when it locks it again.
	reentrant bool
}

func (p *Process) inheriting(addr uint64, memory words) (inheriting, bool) {
	g := p.glibcMutex(memory)
	return inheriting{
		mutex:     mutex{addr: addr, ownerAt: addr, owner: int(g.owner), shared: g.kind&(kindShared|kindRobust) == kindShared},
		marked:    g.lock&contended != 0,
		reentrant: g.kind&kindType == kindRecursive || g.kind&kindType == kindErrorCheck,
	}, g.held() && g.kind&kindInherit != 0 && g.lock&ownerMask == g.owner
}

// pointedMutexes returns the priority-inheritance mutexes that a thread points
// to, from its registers or from its stack up to a little above base.
func (p *Process) pointedMutexes(t *Thread, base uint64) []uint64 {
	const spillSize = 128
	target := p.Image.Arch()
	var values []uint64
	for reg := range arch.Reg(arch.NumRegs) {
		values = append(values, t.Regs.Value(reg))
	}
	sp := t.Regs.Value(target.SP)
	for c := decode.At(p.read(sp, int(base-sp)+spillSize), 0); c.More(); {
		values = append(values, c.Uint(target.Word))
	}
	// A compiler may keep only the address of the mutex's kind.
	kindAt := 8 + uint64(target.Word)
	var found []uint64
	for _, value := range values {
		if m := p.Mappings.Find(value); m == nil || !m.Write || value%4 != 0 {
			continue
		}
		for _, addr := range []uint64{value, value - kindAt} {
			if _, isOne := p.inheriting(addr, p.around(addr)); isOne {
				found = append(found, addr)
			}
		}
	}
	return found
}

// neighbours returns the priority-inheritance mutexes near some addresses.
func (a *Analysis) neighbours(p *Process, addrs []uint64) []inheriting {
	const blockSize = 256 << 10
	var blocks []source.Span
	for _, addr := range addrs {
		m := p.Mappings.Find(addr)
		if m == nil {
			continue
		}
		own := addr &^ (blockSize - 1)
		for _, start := range []uint64{own - blockSize, own, own + blockSize} {
			if block := (source.Span{Start: max(start, m.Start), End: min(start+blockSize, m.End)}); block.Start < block.End {
				blocks = append(blocks, block)
			}
		}
	}
	slices.SortFunc(blocks, func(a, b source.Span) int { return cmp.Compare(a.Start, b.Start) })
	var found []inheriting
	for _, block := range slices.Compact(blocks) {
		found = append(found, remember(a.facts.blocks, place{p.PID, block.Start}, func() []inheriting { return p.inheritingIn(block) })...)
	}
	return found
}

func (p *Process) inheritingIn(block source.Span) []inheriting {
	size := int(block.End - block.Start)
	memory := make([]byte, bytesBelow+size+bytesAbove)
	p.Image.ReadAt(memory[bytesBelow:], block.Start)
	var found []inheriting
	for offset := 0; offset < size; offset += 4 {
		if m, isOne := p.inheriting(block.Start+uint64(offset), memory[offset:]); isOne {
			found = append(found, m)
		}
	}
	return found
}

// inheritsFrom reports whether a thread waits for another through nothing but
// priority-inheritance mutexes, which are all that the kernel follows.
func (a *Analysis) inheritsFrom(p *Process, tid, last int) bool {
	// This is the kernel's own max_lock_depth.
	const longestChain = 1024
	for range longestChain {
		var call arch.Syscall
		if t := a.facts.thread(p, tid); t != nil {
			call = t.Call
		} else if a.kernel != nil {
			call = a.kernel.Look(p.PID, tid, p.Image.Arch()).Call
		}
		f := parseFutex(call)
		if call.Name != "futex" || !f.inherits() {
			return false
		}
		tid = a.liveThread(p, int(p.around(f.addr).at(0)&ownerMask))
		if tid == last || tid == 0 {
			return tid == last
		}
	}
	return false
}

// wantedInKernel returns the priority-inheritance mutexes that a process's
// threads wait for in the kernel.
func (f *facts) wantedInKernel(p *Process) []uint64 {
	return remember(f.wanted, p, func() []uint64 {
		var addrs []uint64
		for _, t := range p.Threads {
			if call := parseFutex(t.Call); t.Call.Name == "futex" && call.inherits() {
				addrs = append(addrs, call.addr)
			}
		}
		slices.Sort(addrs)
		return slices.Compact(addrs)
	})
}
