package goroutine

import (
	"gostack/internal/arch"
	"gostack/walk"
)

// A Switcher leads one walk between a goroutine's stack and its thread's own.
type Switcher struct {
	runtime *Runtime
	g       *G
	m       uint64
	// callback is where the next call from C into Go left the thread's stack.
	callback uint64
	// CalledBack is set once the walk has passed such a call.
	CalledBack bool
}

// Switcher returns the switcher for a goroutine, which may be Dead, on a thread.
func (r *Runtime) Switcher(g *G, m uint64) *Switcher { return &Switcher{runtime: r, g: g, m: m} }

// Switch implements walk.Switch.
func (s *Switcher) Switch(function string, regs *arch.Regs, mem walk.Memory) walk.Crossing {
	onGoroutine := s.g.bounds.Holds(regs.Value(s.runtime.Arch.SP))
	var leave func(*arch.Regs, walk.Memory) walk.Crossing
	switch function {
	case "runtime.cgocallback":
		if onGoroutine {
			return s.leaveCallback(regs, mem)
		}
		return walk.SameFrame
	case "runtime.mcall", "runtime.clone", "runtime.gogo", "gogo":
		if onGoroutine {
			return walk.SameFrame
		}
		// The scheduler's loop starts here.
		return walk.Outermost
	case "runtime.morestack":
		if !onGoroutine && (s.g.Dead() || !s.g.bounds.Holds(s.g.sp)) {
			// The thread has given the goroutine up.
			return walk.Outermost
		}
		leave = s.leaveMorestack
	case "runtime.asmcgocall":
		leave = s.leaveC
	case "runtime.systemstack":
		leave = s.leaveSystemstack
	case "runtime.nanotime1", "runtime.walltime", "time.now":
		leave = s.leaveClock
	default:
		return s.leaveOther(onGoroutine, regs)
	}
	switch {
	case onGoroutine:
		// The function has not switched yet, or has switched back.
		return walk.SameFrame
	case s.m == 0:
		return walk.Lost
	}
	return leave(regs, mem)
}

// wordAt returns a word of memory, or 0.
func wordAt(mem walk.Memory, addr uint64) uint64 {
	value, _ := mem.Word(addr)
	return value
}

// leaveOther unwinds a function that is not known by name.
func (s *Switcher) leaveOther(onGoroutine bool, regs *arch.Regs) walk.Crossing {
	r := s.runtime
	if fn, ok := r.Table.Find(regs.Value(r.Arch.PC) - r.Bias); ok {
		if kept, found := r.findKeptSP(fn); found {
			return r.leaveKeptSP(fn, kept, regs)
		}
	}
	if onGoroutine {
		return walk.SameFrame
	}
	return walk.Lost
}

// leaveMorestack goes to the function whose stack is growing.
func (s *Switcher) leaveMorestack(regs *arch.Regs, _ walk.Memory) walk.Crossing {
	*regs, _ = s.runtime.Regs(s.g)
	return walk.CallerFrame
}

func (s *Switcher) leaveSystemstack(regs *arch.Regs, mem walk.Memory) walk.Crossing {
	r := s.runtime
	regs.Set(r.Arch.SP, wordAt(mem, s.g.Addr+r.g.sp))
	return walk.SameFrame
}

// leaveClock unwinds a function that calls the vdso. For the runtime's own
// profiler, it notes its caller in the thread before it moves sp.
func (s *Switcher) leaveClock(regs *arch.Regs, mem walk.Memory) walk.Crossing {
	r := s.runtime
	sp := wordAt(mem, s.m+r.m.vdsoSP)
	if sp == 0 {
		return walk.SameFrame
	}
	*regs = arch.Regs{}
	regs.Set(r.Arch.SP, sp)
	regs.Set(r.Arch.PC, wordAt(mem, s.m+r.m.vdsoPC))
	return walk.CallerFrame
}

// leaveCallback goes from Go to the C that called it. The thread's g0 records
// the innermost such call, and each call's frame records the one before.
func (s *Switcher) leaveCallback(regs *arch.Regs, mem walk.Memory) walk.Crossing {
	r := s.runtime
	if !s.CalledBack {
		g0 := wordAt(mem, s.m+r.m.g0)
		s.callback = wordAt(mem, g0+r.g.sp)
		s.CalledBack = true
	}
	if s.callback == 0 {
		return walk.Lost
	}
	regs.Set(r.Arch.SP, s.callback)
	var previousOffset uint64
	switch r.Arch {
	case arch.ARM64:
		previousOffset = 16
	case arch.ARM:
		previousOffset = 4
	}
	s.callback = wordAt(mem, s.callback+previousOffset)
	return walk.SameFrame
}

// leaveC goes from C to the Go that called it. asmcgocall keeps the goroutine
// in one of its first slots, and beside it the depth in that goroutine's stack.
func (s *Switcher) leaveC(regs *arch.Regs, mem walk.Memory) walk.Crossing {
	const slots = 8
	if s.g.Dead() {
		return walk.Lost
	}
	a := s.runtime.Arch
	word := s.runtime.word()
	beside := -word
	if a == arch.ARM64 {
		beside = word
	}
	for i := range uint64(slots) {
		slot := regs.Value(a.SP) + i*word
		if wordAt(mem, slot) != s.g.Addr {
			continue
		}
		if sp := s.g.bounds.End - wordAt(mem, slot+beside); s.g.bounds.Holds(sp) {
			regs.Set(a.SP, sp)
			return walk.SameFrame
		}
	}
	return walk.Lost
}
