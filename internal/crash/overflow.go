package crash

import (
	"slices"

	"golang.org/x/sys/unix"

	"gostack/internal/source"
	"gostack/stack"
)

const (
	// reach is how far below sp an instruction may store: into the red zone, or
	// where it is about to move sp.
	reach = 1024
	// innerGuard is the guard page that glibc 2.42 keeps inside a stack's own mapping.
	innerGuard = 4096
	// farthestSP is how far sp may lie below its stack when no caller shows
	// which stack that is.
	farthestSP = 1 << 20
	// signalFrame covers the registers and the fault's address that the kernel
	// saves for a signal handler.
	signalFrame = 512
)

// Overflowed reports whether the thread ran off the end of its stack: it
// faulted at an address of its own frame that lies below that stack.
func (s *Scene) Overflowed() bool {
	fault := s.Signal.Address
	if unix.Signal(s.Signal.Number) == unix.SIGSEGV && fault != nil && len(s.Steps) > 0 {
		beyond, found := s.beyondStack(0)
		beyond.End += innerGuard
		if found && beyond.Holds(uint64(*fault)) {
			return true
		}
	}
	// A handler on another stack may have reported the fault and then raised a
	// signal itself, as Rust's does. The address is then in the handler's frame.
	for i := 1; i < len(s.Steps); i++ {
		if s.Steps[i].FoundBy != stack.BySignal {
			continue
		}
		saved := source.Span{Start: s.Steps[i-1].SP, End: s.Steps[i-1].SP + signalFrame}
		if beyond, found := s.beyondStack(i); found && slices.ContainsFunc(s.Words(saved), beyond.Holds) {
			return true
		}
	}
	return false
}

// beyondStack returns the addresses that a frame may use, but that lie below its
// stack. The span is empty for a frame that has room.
func (s *Scene) beyondStack(step int) (beyond source.Span, found bool) {
	sp := s.Steps[step].SP
	i := slices.IndexFunc(s.Mappings, func(m source.Mapping) bool { return m.Write && m.End > sp })
	if i < 0 || sp < reach {
		return source.Span{}, false
	}
	own := source.Span{Start: s.Mappings[i].Start, End: s.Mappings[i].End}
	calledFromThere := step+1 < len(s.Steps) && own.Holds(s.Steps[step+1].SP) && s.Steps[step+1].FoundBy != stack.ByGuess
	near := sp >= own.Start || own.Start-sp < farthestSP
	return source.Span{Start: sp - reach, End: own.Start}, near || calledFromThere
}
