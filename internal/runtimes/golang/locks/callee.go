package locks

import (
	"encoding/binary"
	"iter"
	"strings"

	"gostack/internal/arch"
	"gostack/internal/format/pclntab"
	"gostack/internal/runtimes/golang/goroutine"
)

// An effect is what a call means to the analysis.
type effect uint8

const (
	ordinary effect = iota
	locks
	unlocks
	// triesLock may or may not take its lock.
	triesLock
	// sharesWork lets another goroutine go on, which may be meant to unlock.
	sharesWork
	neverReturns
	// keepsRegisters is one of the compiler's helpers, which are no real calls.
	keepsRegisters
)

// A callee is what we know of a function that is called.
type callee struct {
	effect effect
	reads  bool
	// slow is set for the slow path of a method whose fast path is inlined.
	slow bool
	// argumentOffset is where the first argument points, from the start of the lock.
	argumentOffset int64
	argumentsSize  int64
	// anySemaphore is set for the function of that name, which locks only in RLock.
	anySemaphore bool
}

const (
	readLockMethod = "sync.(*RWMutex).RLock"
	// anySemaphore is what all three ways to lock call in Go 1.19.
	anySemaphore = "sync.runtime_SemacquireMutex"
)

var slowReadLock = callee{effect: locks, reads: true, slow: true, argumentOffset: goroutine.ReaderSemaphore}

var knownCallees = map[string]callee{
	"sync.(*Mutex).Lock":              {effect: locks},
	"sync.(*Mutex).lockSlow":          {effect: locks, slow: true},
	"sync.(*Mutex).Unlock":            {effect: unlocks},
	"sync.(*Mutex).unlockSlow":        {effect: unlocks, slow: true},
	"sync.(*Mutex).TryLock":           {effect: triesLock},
	"sync.(*RWMutex).Lock":            {effect: locks},
	"sync.(*RWMutex).Unlock":          {effect: unlocks},
	"sync.(*RWMutex).TryLock":         {effect: triesLock},
	readLockMethod:                    {effect: locks, reads: true},
	"sync.runtime_SemacquireRWMutexR": slowReadLock,
	"sync.(*RWMutex).RUnlock":         {effect: unlocks, reads: true},
	"sync.(*RWMutex).rUnlockSlow":     {effect: unlocks, reads: true, slow: true},
	"sync.(*RWMutex).TryRLock":        {effect: triesLock},
	"runtime.newproc":                 {effect: sharesWork},
	"runtime.chansend1":               {effect: sharesWork},
	"runtime.closechan":               {effect: sharesWork},
	"runtime.selectgo":                {effect: sharesWork},
	"runtime.selectnbsend":            {effect: sharesWork},
	"runtime.SetFinalizer":            {effect: sharesWork},
	"time.AfterFunc":                  {effect: sharesWork},
	"context.AfterFunc":               {effect: sharesWork},
	"runtime.gopanic":                 {effect: neverReturns},
	"runtime.Goexit":                  {effect: neverReturns},
	"runtime.block":                   {effect: neverReturns},
}

var calleeFamilies = map[string]effect{
	"runtime.panic":          neverReturns,
	"runtime.morestack":      neverReturns, // It starts the function again.
	"runtime.AddCleanup":     sharesWork,
	"runtime.gcWriteBarrier": keepsRegisters,
	"runtime.duff":           keepsRegisters,
}

// calleeAt returns what the call at an address of a function does.
func (a *Analyzer) calleeAt(caller pclntab.Func, site, target uint64) callee {
	c, known := a.callees[target]
	if !known {
		c = a.identify(target)
		a.callees[target] = c
	}
	if c.anySemaphore && caller.Calls(site - a.bias)[0].Function == readLockMethod {
		return slowReadLock
	}
	return c
}

func (a *Analyzer) identify(target uint64) callee {
	fn, found := a.table.Find(target - a.bias)
	if !found {
		return callee{}
	}
	// Go 1.24 moved the mutex to a package of its own.
	name := strings.TrimPrefix(fn.Name(), "internal/")
	// On ARM, a far call goes through a trampoline that has its target's name.
	name, _, _ = strings.Cut(name, "+0-tramp")
	c := knownCallees[name]
	c.anySemaphore = name == anySemaphore
	c.argumentsSize = max(fn.ArgsSize(), 0)
	for prefix, effect := range calleeFamilies {
		if strings.HasPrefix(name, prefix) {
			c.effect = effect
		}
	}
	return c
}

// A survey says which ways a function's own code works on locks, and whether it
// lets other goroutines go on. It is much cheaper than an analysis.
type survey struct{ locks, unlocks, sharesWork bool }

// onlyUnlocks reports whether the function releases locks that others took.
func (s survey) onlyUnlocks() bool { return s.unlocks && !s.locks }

func (a *Analyzer) survey(fn pclntab.Func) survey {
	s, known := a.surveys[fn.Start]
	if known {
		return s
	}
	for site, target := range a.directCalls(fn) {
		effect := a.calleeAt(fn, site, target).effect
		s.locks = s.locks || effect == locks || effect == triesLock
		s.unlocks = s.unlocks || effect == unlocks
		s.sharesWork = s.sharesWork || effect == sharesWork
	}
	a.surveys[fn.Start] = s
	return s
}

// directCalls iterates over those of possibleCalls that lead to the very start
// of a function, as chance bytes hardly ever do.
func (a *Analyzer) directCalls(fn pclntab.Func) iter.Seq2[uint64, uint64] {
	return func(yield func(uint64, uint64) bool) {
		for site, target := range a.possibleCalls(fn) {
			callee, found := a.table.Find(target - a.bias)
			if found && callee.Start == target-a.bias && !yield(site, target) {
				return
			}
		}
	}
}

// maxCode bounds the code of a function that is read.
const maxCode = 256 << 10

func (a *Analyzer) code(fn pclntab.Func) []byte {
	return a.reader.Program.Text(fn.Start+a.bias, int(min(fn.End-fn.Start, maxCode)))
}

// possibleCalls iterates over the address and the target of all that looks
// like a direct call or a tail call, without decoding the rest.
func (a *Analyzer) possibleCalls(fn pclntab.Func) iter.Seq2[uint64, uint64] {
	const x86Call, x86Jump = 0xe8, 0xe9
	machine := a.reader.Arch
	code := a.code(fn)
	start := fn.Start + a.bias
	return func(yield func(uint64, uint64) bool) {
		for at := 0; at+4 <= len(code); at++ {
			site := start + uint64(at)
			word := binary.LittleEndian.Uint32(code[at:])
			var target uint64
			switch {
			case machine == arch.ARM64 && at%4 == 0 && word>>26&0x1f == 0x05, machine == arch.ARM && at%4 == 0 && word>>25 == 0x75:
				target = a.reader.Decode(code[at:], site).Target
			case machine.LR == arch.NoReg && at > 0 && (code[at-1] == x86Call || code[at-1] == x86Jump):
				target = machine.Wrap(site + 4 + uint64(int32(word)))
			default:
				continue
			}
			if !yield(site, target) {
				return
			}
		}
	}
}
