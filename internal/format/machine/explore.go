package machine

import "gostack/internal/arch"

// maxSteps bounds the instructions that one question may run.
const maxSteps = 30000

// An explorer runs every path from some instruction, without entering calls.
type explorer struct {
	Reader
	// start and end bound the function, if end is not 0.
	start, end uint64
	// visit sees each instruction before it runs, and returns false to stop.
	visit func(s *state, in *instruction) bool
	// returned sees the state just after each return.
	returned func(s *state, to value) bool

	queue []state
	seen  map[uint64]visited
	steps int
	// open is set when some path could not be followed.
	open bool
	// disputed is set when a path was dropped although it disagreed about sp.
	disputed bool
	// dispatch is the state at a jump that could be a switch statement.
	dispatch *state
	// gaps are the instructions that follow a jump or a return. Any of them
	// could be a case of that switch.
	gaps []uint64
}

// visited is what the first path to an instruction knew there.
type visited struct {
	sp    value
	calls int
	// again is set once a second path has been let through with sp unknown.
	again bool
}

func (e *explorer) inside(addr uint64) bool {
	return e.Arch.CodeAddress(addr)-e.start < e.end-e.start
}

func (e *explorer) run(from uint64) {
	e.seen = map[uint64]visited{}
	e.queue = append(e.queue, newState(e.Arch, from))
	for len(e.queue) > 0 || e.enterCase() {
		s := e.queue[0]
		e.queue = e.queue[1:]
		if !e.follow(&s) {
			return
		}
	}
}

// enterCase queues one more possible case of a switch, and returns false if there is none.
func (e *explorer) enterCase() bool {
	if e.dispatch == nil || len(e.gaps) == 0 {
		return false
	}
	s := *e.dispatch
	s.addr = e.gaps[0]
	e.gaps = e.gaps[1:]
	e.queue = append(e.queue, s)
	return true
}

// admit reports whether a path has anything new to say about an instruction.
func (e *explorer) admit(s *state) bool {
	sp := &s.regs[e.Arch.SP]
	before, seen := e.seen[s.addr]
	if !seen {
		e.seen[s.addr] = visited{sp: *sp, calls: s.calls}
		return true
	}
	if before.again || before.sp == *sp {
		return false
	}
	// A path that differs after another number of calls has probably run past
	// one that never returns. It may also have called alloca.
	if before.sp.origin == sp.origin && before.calls != s.calls {
		e.disputed = true
		return false
	}
	// A loop or an alloca makes sp depend on the path, so the code from here on
	// is run once more without knowing it.
	*sp = realignedAt(s.addr)
	e.seen[s.addr] = visited{again: true}
	return true
}

// follow runs one path to its end, and returns false to end the search.
func (e *explorer) follow(s *state) bool {
	for e.admit(s) {
		e.steps++
		if e.steps > maxSteps {
			e.open = true
			return false
		}
		in := e.decode(s.addr)
		if in.size == 0 {
			e.open = true
			return true
		}
		if s.block > 0 {
			in.conditional = true
			s.block--
		}
		s.block += in.block
		if e.visit != nil && !e.visit(s, &in) {
			return false
		}
		if in.flow != flowNext {
			return e.branch(s, &in)
		}
		e.executeMaybe(s, &in)
		s.addr += in.size
	}
	return true
}

// executeMaybe keeps only what holds whether or not a conditional instruction
// runs. A conditional change of sp belongs to an early return, and is skipped.
func (e *explorer) executeMaybe(s *state, in *instruction) {
	if !in.conditional {
		s.execute(e.Arch, in)
		return
	}
	taken := *s
	taken.execute(e.Arch, in)
	if taken.regs[e.Arch.SP] != s.regs[e.Arch.SP] {
		s.doubtful = true
		return
	}
	for reg, v := range taken.regs {
		if s.regs[reg] != v {
			s.regs[reg] = unknownValue
		}
	}
}

// branch queues the paths that go on from a branch, and returns false to end the search.
func (e *explorer) branch(s *state, in *instruction) bool {
	next := s.addr + in.size
	if in.conditional && in.flow != flowCall {
		skipped := *s
		skipped.addr = next
		e.queue = append(e.queue, skipped)
	} else if in.flow != flowCall && e.inside(next) {
		e.gaps = append(e.gaps, next)
	}
	s.execute(e.Arch, in)
	s.block = 0
	switch in.flow {
	case flowCall:
		// A call at the very end of a function never returns.
		if !e.inside(s.addr) || e.inside(next) {
			s.forget(^(e.Arch.Preserved | arch.SetOf(e.Arch.SP)))
			s.addr = next
			s.calls++
			e.queue = append(e.queue, *s)
		}
	case flowReturn:
		// A conditional return after a skipped change of sp has the wrong sp.
		if e.returned != nil && (!in.conditional || !s.doubtful) {
			return e.returned(s, s.get(in.via))
		}
	case flowJump:
		if target, ok := e.destination(s, in); ok {
			s.addr = target
			e.queue = append(e.queue, *s)
		} else {
			e.jumpedAnywhere(s)
		}
	case flowNext, flowTrap:
	}
	return true
}

// jumpedAnywhere notes a jump whose target is not known, which may be a switch
// statement or a tail call. A tail call is made with sp as it was on entry, so
// such a jump stands for the switch only until another is met.
func (e *explorer) jumpedAnywhere(s *state) {
	e.open = true
	if e.inside(s.addr) && (e.dispatch == nil || e.dispatch.regs[e.Arch.SP] == initial(e.Arch.SP)) {
		at := *s
		e.dispatch = &at
	}
}

// destination resolves a call or jump that s has just executed.
func (r Reader) destination(s *state, in *instruction) (uint64, bool) {
	if in.via == arch.NoReg {
		return in.target, true
	}
	v := s.get(in.via)
	if v.origin != constant {
		return 0, false
	}
	if v.loaded {
		return r.Program.Pointer(r.Arch.Wrap(uint64(v.offset)))
	}
	return r.Arch.Wrap(uint64(v.offset)), true
}
