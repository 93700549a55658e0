package goroutine

import (
	"gostack/internal/arch"
	"gostack/internal/format/decode"
	"gostack/internal/source"
	"gostack/walk"
)

// Follow adds to a held thread's copy what a walk needs to leave the stack
// that the thread is on: its runtime.m, its goroutine, and their other stacks.
func (r *Runtime) Follow(c *source.Copy, m, sp uint64) {
	c.Fetch(m, 0, r.m.size)
	data := c.Bytes(m, r.m.size)
	curg, g0 := r.at(data, r.m.curg), r.at(data, r.m.g0)
	if curg == 0 {
		return
	}
	c.Fetch(curg, 0, r.g.size)
	g := r.parse(curg, c.Bytes(curg, r.g.size))
	if g.bounds.End > g.bounds.Start && !g.bounds.Holds(sp) {
		size := min(g.bounds.End-g.bounds.Start, c.Size())
		c.Fetch(g.bounds.End-size, 0, size)
	}
	// A goroutine is locked while C has called back into it.
	if g.LockedM != 0 {
		c.Fetch(g0, 0, r.g.size)
		c.Fetch(r.at(c.Bytes(g0, r.g.size), r.g.sp), 0, c.Size())
	}
}

// Current returns the goroutine that a followed thread was running. It is
// Dead if there was none, or if m now belongs to another thread.
func (r *Runtime) Current(c *source.Copy, m uint64, innerID int) G {
	data := c.Bytes(m, r.m.size)
	if decode.Uint(data, r.m.procID, 8) != uint64(innerID) {
		return G{}
	}
	curg := r.at(data, r.m.curg)
	g := r.parse(curg, c.Bytes(curg, r.g.size))
	g.Labels = r.readLabels(g.labelsAt)
	return g
}

// InC reports whether a goroutine that is in a system call is really in C.
func (r *Runtime) InC(g *G) bool {
	fn, ok := r.Table.Find(g.pc - r.Bias)
	return ok && fn.Name() == "runtime.cgocall"
}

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
	r, a := s.runtime, s.runtime.Arch
	word := func(addr uint64) uint64 {
		value, _ := mem.Word(addr)
		return value
	}
	onGoroutine := s.g.bounds.Holds(regs.Value(a.SP))
	switch function {
	case "runtime.cgocallback":
		if onGoroutine {
			return s.leaveCallback(regs, word)
		}
		return walk.SameFrame
	case "runtime.mcall", "runtime.clone", "runtime.gogo", "gogo":
		if !onGoroutine {
			return walk.Outermost // the scheduler's loop starts here
		}
	case "runtime.morestack":
		if !onGoroutine && (s.g.Dead() || !s.g.bounds.Holds(s.g.sp)) {
			return walk.Outermost // it has given the goroutine up
		}
	}
	switch {
	case onGoroutine:
		return walk.SameFrame // before the switch, or after it
	case s.m == 0:
		return walk.Lost
	case function == "runtime.asmcgocall":
		return s.leaveC(regs, word)
	case function == "runtime.morestack":
		*regs, _ = r.Regs(s.g)
		return walk.CallerFrame
	case function == "runtime.systemstack":
		regs.Set(a.SP, word(s.g.Addr+r.g.sp))
		return walk.SameFrame
	case word(s.m+r.m.vdsoSP) != 0: // nanotime and the like, around a call to the vdso
		*regs = arch.Regs{}
		regs.Set(a.SP, word(s.m+r.m.vdsoSP))
		regs.Set(a.PC, word(s.m+r.m.vdsoPC))
		return walk.CallerFrame
	}
	return walk.SameFrame
}

// leaveCallback goes from Go to the C that called it. The thread's g0 records
// the innermost such call, and each call's frame records the one before.
func (s *Switcher) leaveCallback(regs *arch.Regs, word func(uint64) uint64) walk.Crossing {
	r := s.runtime
	if !s.CalledBack {
		s.callback = word(word(s.m+r.m.g0) + r.g.sp)
	}
	if s.CalledBack = true; s.callback == 0 {
		return walk.Lost
	}
	regs.Set(r.Arch.SP, s.callback)
	previousAt := map[*arch.Arch]uint64{arch.ARM64: 16, arch.ARM: 4}[r.Arch]
	s.callback = word(s.callback + previousAt)
	return walk.SameFrame
}

// leaveC goes from C to the Go that called it. asmcgocall keeps the goroutine,
// and beside it the depth in that goroutine's stack, in one of its first slots.
func (s *Switcher) leaveC(regs *arch.Regs, word func(uint64) uint64) walk.Crossing {
	a, w := s.runtime.Arch, s.runtime.word()
	beside := -w
	if a == arch.ARM64 {
		beside = w
	}
	sp := regs.Value(a.SP)
	for slot := sp; slot < sp+8*w && !s.g.Dead(); slot += w {
		if word(slot) != s.g.Addr {
			continue
		}
		if depth := word(slot + beside); s.g.bounds.Holds(s.g.bounds.End - depth) {
			regs.Set(a.SP, s.g.bounds.End-depth)
			return walk.SameFrame
		}
	}
	return walk.Lost
}
