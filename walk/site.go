package walk

import (
	"bytes"

	"gostack/internal/arch"
	"gostack/internal/cfi"
	"gostack/internal/format/machine"
)

type siteKey struct {
	pc    uint64
	exact bool
}

// A site is what is known about one code address, whichever stack it is on.
type site struct {
	machine.Place
	executable bool
	row        *cfi.Row
	trampoline *arch.Trampoline
	// planted is set for a return address that no call pushed: makecontext
	// and its like put the start of a function at the bottom of a new stack.
	// On i386, glibc uses an address within makecontext itself.
	planted bool
	// uncalled is set for any return address that does not follow a call.
	// Without symbols, that is all that shows of a planted one.
	uncalled bool

	// The rest is filled in only where a table is not enough.
	named bool
	name  string
	frame *machine.Frame
	// toReturn is from the code that leads to a return, and may be nil even once explored.
	toReturn *cfi.Row
	explored bool
	// callSites has every call in the process that leads here, once searched.
	callSites []uint64
	searched  bool
	// callers and callsUnder remember the answers of the methods called and callsUnder.
	callers    map[uint64]machine.Verdict
	callsUnder map[uint64][]uint64
}

// isOutermost reports whether a table says that the function has no caller.
func (s *site) isOutermost() bool { return s.row != nil && s.row.Return.Kind == cfi.Undefined }

func (s *site) isSignal() bool { return s.trampoline != nil || s.row != nil && s.row.Signal }

// lookup is the address that the site's rules and name are found under. A
// return address may be the first byte past the function that made the call.
func (w *Walker) lookup(s *site) uint64 {
	if s.Exact {
		return w.arch.CodeAddress(s.PC)
	}
	return w.arch.CodeAddress(s.PC) - 1
}

// maxSites bounds the memory of a long profile of code that keeps moving.
const maxSites = 1 << 18

func (w *Walker) siteAt(pc uint64, exact bool) *site {
	key := siteKey{pc, exact}
	if s := w.sites[key]; s != nil {
		return s
	}
	s := &site{Place: machine.Place{PC: pc, Exact: exact}}
	addr := w.arch.CodeAddress(pc)
	s.trampoline = w.trampolineAt(addr, exact)
	s.executable = s.trampoline != nil || w.code.Executable(w.lookup(s))
	if !s.executable {
		return s // Any word may be asked about, so only code is remembered.
	}
	if s.trampoline == nil {
		s.row = w.code.Row(w.lookup(s))
		if !exact && len(w.reader.CallsBefore(pc)) == 0 && !s.isSignal() {
			s.uncalled = len(w.code.Text(w.lookup(s), 1)) > 0
			s.planted = w.startsFunction(pc) || w.identify(s).name == "makecontext"
		}
	}
	if len(w.sites) == maxSites {
		clear(w.sites)
	}
	w.sites[key] = s
	return s
}

// startsFunction tells a function pointer from a return address.
func (w *Walker) startsFunction(pc uint64) bool {
	_, start, end := w.code.Function(w.arch.CodeAddress(pc))
	return start == w.arch.CodeAddress(pc) && end != 0
}

// trampolineAt recognises sigreturn by its code, since musl, Go and the
// kernel's own trampolines have no tables for it.
func (w *Walker) trampolineAt(addr uint64, exact bool) *arch.Trampoline {
	const longest = 9
	code := w.code.Text(addr, longest)
	for i := range w.arch.Trampolines {
		t := &w.arch.Trampolines[i]
		if bytes.HasPrefix(code, []byte(t.Code)) {
			return t
		}
		// An interrupted thread may also stand at the trampoline's system call.
		// That does not go for i386's older trampoline, which has moved sp by
		// then, but the vdso has a table for it.
		if exact && t.Context > 4 {
			for _, syscallSize := range []int{2, 4} {
				if string(w.code.Text(addr-uint64(len(t.Code)-syscallSize), len(t.Code))) == t.Code {
					return t
				}
			}
		}
	}
	return nil
}

// identify fills in the site's function.
func (w *Walker) identify(s *site) *site {
	if !s.named {
		s.name, s.Start, s.End = w.code.Function(w.lookup(s))
		s.named = true
	}
	return s
}

func (w *Walker) frameOf(s *site) *machine.Frame {
	if s.frame == nil {
		s.frame = &machine.Frame{}
		if w.identify(s).End != 0 {
			*s.frame = w.reader.FromEntry(s.Place)
		}
	}
	return s.frame
}

func (w *Walker) returnRow(s *site) *cfi.Row {
	if !s.explored {
		s.toReturn = w.reader.ToReturn(w.identify(s).Place)
		s.explored = true
	}
	return s.toReturn
}

// called is the call test: could the call before ret have led to the site?
func (w *Walker) called(s *site, ret uint64) machine.Verdict {
	addr := w.arch.CodeAddress(ret)
	if !w.code.Executable(addr-1) && !w.code.Executable(addr) {
		return machine.No
	}
	verdict, asked := s.callers[ret]
	if asked {
		return verdict
	}
	caller := w.siteAt(ret, false)
	switch {
	case caller.isSignal():
		verdict = machine.Maybe
	case caller.executable && len(w.code.Text(addr-1, 1)) == 0:
		// The code cannot be read, as when a core's executable is gone.
		verdict = machine.Maybe
	default:
		verdict = w.reader.Called(ret, w.identify(s).Place)
	}
	if s.callers == nil {
		s.callers = map[uint64]machine.Verdict{}
	}
	s.callers[ret] = verdict
	return verdict
}

// Plausible reports whether each return address of a stack follows a call
// that could have led to the frame before it.
func (w *Walker) Plausible(steps []Step) bool {
	for i := 1; i < len(steps); i++ {
		callee, caller := steps[i-1], steps[i]
		if caller.Exact || callee.Signal { // a planted address counts as exact
			continue
		}
		// A stack's outermost frame may be made up, as a goroutine's is.
		if w.siteAt(caller.PC, false).isOutermost() {
			continue
		}
		if w.called(w.siteAt(callee.PC, callee.Exact), caller.PC) == machine.No {
			return false
		}
	}
	return true
}
