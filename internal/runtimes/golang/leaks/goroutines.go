package leaks

import (
	"errors"
	"math/bits"
	"slices"

	"gostack/internal/format/decode"
	"gostack/internal/runtimes/golang/goroutine"
	"gostack/internal/source"
)

// These are values of a goroutine's status, which package goroutine has checked.
const (
	statusIdle      = 0
	statusRunning   = 2
	statusSyscall   = 3
	statusWaiting   = 4
	statusDead      = 6
	statusCopystack = 8
	statusLeaked    = 10
	statusDeadExtra = 11
	// statusScan is a bit that the collector adds to any of the others.
	statusScan = 0x1000
)

// A g is a goroutine at the instant.
type g struct {
	addr, id   uint64
	bounds     source.Span
	sp, pc, lr uint64
	// stack is the copy of the part that is in use, up to the end of bounds.
	stack  []byte
	status uint16
	// scanned is set while the collector works on its stack, and may shrink it.
	scanned bool
	// blocked is set while nothing has been found that could wake it.
	blocked bool
	// sudog is the record by which it waits for a semaphore, or 0.
	sudog uint64
}

// parseG returns a dead goroutine if data is nil.
func (s *search) parseG(addr uint64, data []byte) g {
	status := decode.Uint(data, s.g.status, 4)
	parsed := g{
		addr:    addr,
		id:      decode.Uint(data, s.g.id, 8),
		bounds:  source.Span{Start: s.at(data, s.g.stackLow), End: s.at(data, s.g.stackHigh)},
		sp:      s.at(data, s.g.sp),
		pc:      s.at(data, s.g.pc),
		lr:      s.at(data, s.g.lr),
		status:  uint16(status &^ statusScan),
		scanned: status&statusScan != 0,
	}
	// During a system call, the runtime may reuse the saved context.
	if parsed.status == statusSyscall {
		parsed.sp = s.at(data, s.g.syscallSP)
		parsed.pc = s.at(data, s.g.syscallPC)
		parsed.lr = 0
	}
	return parsed
}

func (s *search) readG(addr uint64) g {
	if addr == 0 {
		return g{}
	}
	return s.parseG(addr, reader(s.Read).bytes(addr, s.g.size))
}

func (g *g) dead() bool {
	return g.status == statusIdle || g.status == statusDead || g.status == statusDeadExtra
}

func (g *g) waiting() bool { return g.status == statusWaiting || g.status == statusLeaked }

// moving reports whether its stack may be half way to another place.
func (g *g) moving() bool { return g.scanned || g.status == statusCopystack }

// stackStart returns the address of the copy of its stack.
func (g *g) stackStart() uint64 { return g.bounds.End - uint64(len(g.stack)) }

// checkStack checks a goroutine's bounds, which the runtime sets one at a time when it moves a stack.
func (in *instant) checkStack(g *g) error {
	sp := in.spanAt(g.bounds.Start)
	inOneSpan := sp != nil && sp.objects == 0 && g.bounds.Start < g.bounds.End && g.bounds.End <= sp.end
	switch {
	case inOneSpan && bits.OnesCount64(g.bounds.End-g.bounds.Start) == 1:
		return nil
	case g.moving():
		return unsettled("the stack of a goroutine was being moved")
	}
	return damaged("the goroutine at %#x has no stack in the heap", g.addr)
}

// listGoroutines finds runtime.allgs anew in the copy: the longest slice among
// the variables that starts with goroutines. While the process ran, one that has
// only some of them could be taken for it, which would do for a dump but not for a proof.
func (in *instant) listGoroutines() []uint64 {
	bss := in.variables[0]
	var longest []byte
	for at := uint64(0); at < min(uint64(len(bss)), maxSearched); at += in.word {
		array := in.at(bss, at)
		length := in.at(bss, at+in.word)
		capacity := in.at(bss, at+2*in.word)
		if length < 2 || length > capacity || capacity > 2*goroutine.MaxGoroutines || length*in.word <= uint64(len(longest)) {
			continue
		}
		if list := in.copied(array, length*in.word); in.isG(in.at(list, 0)) && in.isG(in.at(list, in.word)) {
			longest = list
		}
	}
	return slices.Collect(in.words(longest))
}

// isG tests for a goroutine. Its saved context points back at it, unless the runtime is resetting that.
func (in *instant) isG(addr uint64) bool {
	data := in.copied(addr, in.g.size)
	return data != nil && (in.at(data, in.g.self) == addr || decode.Uint(data, in.g.status, 4)&^statusScan == statusDead)
}

// copyGoroutines lists the goroutines that are on no active thread, with their stacks.
func (in *instant) copyGoroutines() error {
	addrs := in.listGoroutines()
	if len(addrs) == 0 {
		return errors.New("its list of goroutines was not found")
	}
	in.allGoroutines = addrs
	onThreads := map[uint64]bool{}
	for _, t := range in.threads {
		if t.active {
			onThreads[t.curg] = true
		}
	}
	in.goroutines = make([]g, 0, len(addrs))
	for i, addr := range addrs {
		if !in.isG(addr) {
			// The runtime lengthens the list before it fills in the last entry.
			if i == len(addrs)-1 {
				in.allGoroutines = addrs[:i]
				break
			}
			return damaged("its list of goroutines has none at %#x", addr)
		}
		data := in.copied(addr, in.g.size)
		in.keepVectors(data)
		parsed := in.parseG(addr, data)
		if parsed.dead() || onThreads[addr] {
			continue
		}
		if parsed.status == statusRunning {
			return unsettled("a goroutine runs on no thread that is known")
		}
		if err := in.checkStack(&parsed); err != nil {
			return err
		}
		in.goroutines = append(in.goroutines, parsed)
	}
	for batch := range slices.Chunk(in.goroutines, batchSize) {
		if err := in.copyStacks(batch); err != nil {
			return err
		}
	}
	return nil
}

// keepVectors adds the vector registers of a preempted goroutine to the roots.
func (in *instant) keepVectors(g []byte) {
	if saved := in.at(g, in.g.vectors); in.g.vectorsSize != 0 && saved != 0 {
		in.keepAll(reader(in.Read).bytes(saved, in.g.vectorsSize))
	}
}

func (in *instant) copyStacks(goroutines []g) error {
	used := make([]source.Span, len(goroutines))
	for i := range goroutines {
		g := &goroutines[i]
		used[i] = g.bounds
		if !g.moving() {
			if !g.bounds.Holds(g.sp) || g.sp%in.word != 0 {
				return damaged("the goroutine at %#x has stopped outside its stack", g.addr)
			}
			used[i].Start = g.sp
		}
		if err := in.reserve(used[i].End - used[i].Start); err != nil {
			return err
		}
	}
	for i, data := range in.Gather(in.still.ReadAt, used) {
		if data == nil {
			return unreadable(used[i].Start)
		}
		goroutines[i].stack = data
	}
	return nil
}
