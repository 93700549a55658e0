// Package locks infers which of package sync's locks a goroutine holds, since
// Go records no holder. It has two kinds of evidence: a deferred Unlock that is
// still pending, and a function whose every path to its present call passes a
// Lock and then no Unlock. For both it follows values through the function's
// machine code, and then looks them up in the frame.
//
// A program can hand a lock on in ways that no code shows, so all answers are
// only probable. Where the evidence is unclear, it names no lock.
package locks

import (
	"slices"
	"strings"

	"gostack/internal/format/machine"
	"gostack/internal/format/pclntab"
	"gostack/walk"
)

// An Analyzer reads the code of one Go module, and remembers what it learns.
// Call its methods one at a time, under elffile.Guard.
type Analyzer struct {
	reader machine.Reader
	table  *pclntab.Table
	bias   uint64
	abi    abi

	// These are all by address.
	owners    map[uint64]owner
	callees   map[uint64]callee
	surveys   map[uint64]survey
	releasers map[uint64]bool
	functions map[uint64]*function
	positions map[position]*facts
	// closures is by the name of the function that has them. It is nil until it is needed.
	closures map[string][]pclntab.Func
}

// New returns an analyzer for a module that is loaded at a bias.
func New(reader machine.Reader, table *pclntab.Table, bias uint64) *Analyzer {
	return &Analyzer{
		reader: reader, table: table, bias: bias, abi: abiOf(reader.Arch),
		owners: map[uint64]owner{}, callees: map[uint64]callee{}, surveys: map[uint64]survey{}, releasers: map[uint64]bool{},
		functions: map[uint64]*function{}, positions: map[position]*facts{},
	}
}

// A Stack is one goroutine at one moment.
type Stack struct {
	Steps []walk.Step
	// Memory has the stack as it was at that moment, and the heap.
	Memory walk.Memory
	// Deferred are the calls that its frames have deferred, and not yet begun.
	Deferred []Deferred
	// Wanted is the address of the lock that it is parked on, or 0.
	Wanted uint64
	// Locker is that of the Cond that it is parked on, or 0.
	Locker uint64
}

// A Deferred is a pending call.
type Deferred struct {
	// Step is the frame that deferred it.
	Step    int
	Closure uint64
	// Repeated is set if its defer statement may have run more than once.
	Repeated bool
}

// A Claim says that a goroutine probably holds a lock.
type Claim struct {
	// Lock is the address of a Mutex or an RWMutex.
	Lock uint64
	// Reads is set for a read lock.
	Reads bool
	// Shaky is set if the program could well have released the lock out of our
	// sight. A goroutine that waits for a lock of its own needs better evidence.
	Shaky bool
}

// Evidence is what one stack says about locks.
type Evidence struct {
	Holds []Claim
	// Frees are the locks that it is there to unlock for another goroutine.
	Frees []uint64
}

// MayMatter reports whether Examine could find anything in a stack with this code.
func (a *Analyzer) MayMatter(pc uint64) bool {
	fn, found := a.find(pc)
	if !found {
		return false
	}
	s := a.survey(fn)
	return fn.Defers() || s.locks || s.unlocks
}

// MayFree reports whether the code at an address unlocks what others have locked.
func (a *Analyzer) MayFree(pc uint64) bool {
	fn, found := a.find(pc)
	return found && a.survey(fn).onlyUnlocks()
}

// Examine reads a stack from its outermost frame inwards, since a callee may
// release what its caller took.
func (a *Analyzer) Examine(stack *Stack) Evidence {
	var e Evidence
	for i := len(stack.Steps) - 2; i >= 0; i-- {
		step := stack.Steps[i]
		pc := step.PC
		if !step.Exact {
			pc--
		}
		fn, found := a.find(pc)
		if !found || len(e.Holds) == 0 && !a.MayMatter(pc) {
			continue
		}
		if fn.Name() == "sync.(*Cond).Wait" {
			e.releaseLocker(stack.Locker)
		}
		known := a.factsAt(fn, position{pc: step.PC, exact: step.Exact})
		if known == nil {
			// Code that we cannot follow may have released anything.
			if a.survey(fn).unlocks {
				e.Holds = nil
			}
			continue
		}
		f := frame{Analyzer: a, facts: known, stack: stack, entrySP: stack.Steps[i+1].SP - a.abi.pushed}
		f.release(&e)
		f.take(&e, i)
		if known.indirect && i > 0 && a.isLockMethod(stack.Steps[i-1].PC-1) {
			// A function that locks through an interface also unlocks through it.
			for j := range e.Holds {
				e.Holds[j].Shaky = true
			}
		}
	}
	return e
}

// releaseLocker drops the lock that a Cond has unlocked through an interface. It
// may be any of them if none is at the Locker's address: that may be a struct with
// a mutex somewhere in it, and is not known once the Cond has woken the goroutine.
func (e *Evidence) releaseLocker(locker uint64) {
	isLocker := func(c Claim) bool { return c.Lock == locker }
	if slices.ContainsFunc(e.Holds, isLocker) {
		e.Holds = slices.DeleteFunc(e.Holds, isLocker)
	} else {
		e.Holds = nil
	}
}

func (a *Analyzer) isLockMethod(pc uint64) bool {
	fn, found := a.find(pc)
	return found && strings.HasSuffix(fn.Name(), "Lock")
}

// find returns the function at an address. The runtime uses none of these locks.
func (a *Analyzer) find(pc uint64) (pclntab.Func, bool) {
	o, known := a.owners[pc]
	if !known {
		o.fn, o.found = a.table.Find(pc - a.bias)
		o.found = o.found && !strings.HasPrefix(o.fn.Name(), "runtime.")
		a.owners[pc] = o
	}
	return o.fn, o.found
}

// An owner is what find returns.
type owner struct {
	fn    pclntab.Func
	found bool
}

// release drops what a frame may have unlocked for its callers.
func (f *frame) release(e *Evidence) {
	for _, r := range f.released {
		if !r.foreign {
			continue
		}
		addr, known := f.resolve(r.value)
		e.Holds = slices.DeleteFunc(e.Holds, func(c Claim) bool { return !known || c.Lock == addr })
	}
	for _, l := range f.function.frees {
		if addr, known := f.resolve(l.value); known {
			e.Frees = append(e.Frees, addr)
		}
	}
}

// take adds what the frame of a step holds.
func (f *frame) take(e *Evidence, step int) {
	taken := map[uint64]hold{}
	for _, h := range f.held {
		addr, known := f.resolve(h.value)
		if !known || f.mayHaveReleased(addr, true) || f.mayHaveRunDeferred(h.lock) {
			continue
		}
		taken[addr] = h
		// A function that has shared its work, and will not unlock, has left that to another.
		unlocksLater := f.willUnlock(h.lock, addr)
		if !h.shared || unlocksLater {
			shaky := h.shared || h.calledReleaser || h.calledOut && !unlocksLater
			e.Holds = append(e.Holds, Claim{Lock: addr, Reads: h.reads, Shaky: shaky})
		}
	}
	for _, d := range f.stack.Deferred {
		if d.Step != step {
			continue
		}
		for _, c := range f.unlockedBy(d.Closure) {
			// A function may defer the Unlock before it calls Lock.
			stillLocking := f.locking && c.Lock == f.stack.Wanted && !d.Repeated
			h, isTaken := taken[c.Lock]
			// The deferred call may be meant for a second Lock, unless that has an Unlock of its own.
			c.Shaky = h.shared && !slices.ContainsFunc(f.stack.Steps[:step], f.pairsItsLocks)
			if isTaken || !stillLocking && !f.mayHaveReleased(c.Lock, false) {
				e.Holds = append(e.Holds, c)
			}
		}
	}
}

// willUnlock reports whether the code ahead of the frame may unlock a lock, which is at an address.
func (f *frame) willUnlock(l lock, addr uint64) bool {
	return slices.ContainsFunc(f.toUnlock, func(other lock) bool {
		at, known := f.resolve(other.value)
		return other == l || known && at == addr
	})
}

// pairsItsLocks reports whether the function of a step locks, and may also unlock.
func (a *Analyzer) pairsItsLocks(step walk.Step) bool {
	fn, found := a.find(step.PC - 1)
	return found && a.survey(fn).locks && (a.survey(fn).unlocks || fn.Defers())
}

// mayHaveReleased reports whether the frame's latest call on a lock may have
// been Unlock. One whose address is lost counts only if it had no Lock to match.
func (f *frame) mayHaveReleased(addr uint64, onlyForeign bool) bool {
	return slices.ContainsFunc(f.released, func(r release) bool {
		if onlyForeign && !r.foreign {
			return false
		}
		at, known := f.resolve(r.value)
		if known {
			return at == addr
		}
		return r.foreign
	})
}

// mayHaveRunDeferred reports whether a deferred call, which the code does not
// show as an Unlock, may have released a lock as the function ends or panics.
func (f *frame) mayHaveRunDeferred(l lock) bool {
	return f.function.Defers() && !f.locking && !slices.Contains(f.function.unlocked, l)
}

// unlockedBy returns the locks that a closure is there to release.
func (f *frame) unlockedBy(closure uint64) []Claim {
	code, _ := f.stack.Memory.Word(closure)
	fn, found := f.find(code)
	if !found || !f.survey(fn).onlyUnlocks() {
		return nil
	}
	analysed := f.analyse(fn)
	if analysed == nil {
		return nil
	}
	callee := frame{Analyzer: f.Analyzer, facts: &facts{function: analysed}, stack: f.stack, closure: closure}
	var claims []Claim
	for _, l := range analysed.frees {
		if addr, known := callee.resolve(l.value); known {
			claims = append(claims, Claim{Lock: addr, Reads: l.reads})
		}
	}
	return claims
}
