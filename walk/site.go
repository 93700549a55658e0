package walk

import (
	"bytes"
	"slices"

	"gostack/internal/arch"
	"gostack/internal/format/cfi"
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
	planted bool

	// The rest is filled in only where a table is not enough.
	named    bool
	name     string
	frame    *machine.Frame
	toReturn **cfi.Row
	// callSites has every call in the process that leads here.
	callSites *[]uint64
	callers   map[uint64]machine.Verdict
}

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
	if s.executable = s.trampoline != nil || w.code.Executable(w.lookup(s)); !s.executable {
		return s // not worth remembering
	}
	if s.trampoline == nil {
		s.row = w.code.Row(w.lookup(s))
		if !exact && len(w.reader.CallsBefore(pc)) == 0 && !s.isSignal() {
			s.planted = w.startsFunction(pc)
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
		// A thread may also stand at the system call. i386's older trampoline
		// has popped a word by then, and its vdso has a table for that.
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
	if s.toReturn == nil {
		row := w.reader.ToReturn(w.identify(s).Place)
		s.toReturn = &row
	}
	return *s.toReturn
}

// called is the call test: could the call before ret have led to the site?
func (w *Walker) called(s *site, ret uint64) machine.Verdict {
	if addr := w.arch.CodeAddress(ret); !w.code.Executable(addr-1) && !w.code.Executable(addr) {
		return machine.No
	}
	verdict, asked := s.callers[ret]
	if asked {
		return verdict
	}
	if caller := w.siteAt(ret, false); caller.isSignal() {
		verdict = machine.Maybe
	} else {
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
		if row := w.siteAt(caller.PC, false).row; row != nil && row.Return.Kind == cfi.Undefined {
			continue
		}
		if w.called(w.siteAt(callee.PC, callee.Exact), caller.PC) == machine.No {
			return false
		}
	}
	return true
}

// Functions at the bottom of a stack. The clone family is there only in the
// new thread, where it has made a call.
var (
	entryFunctions = []string{"_start", "_dl_start_user", "_dlstart", "runtime.mcall", "runtime.rt0_go"}
	threadStarters = []string{"clone", "__clone", "clone3", "__clone3", "thread_start", "runtime.clone"}
)

func (w *Walker) isEntry(s *site) bool {
	name := w.identify(s).name
	if slices.Contains(entryFunctions, name) {
		return true
	}
	return !s.Exact && (slices.Contains(threadStarters, name) ||
		slices.ContainsFunc(w.arch.ThreadExits, func(exit string) bool {
			return string(w.code.Text(w.arch.CodeAddress(s.PC), len(exit))) == exit
		}))
}

// isNewborn recognises a thread that has only just come out of clone, which
// returns 0 to it. libc's table leaves those instructions out.
func (c *cursor) isNewborn() bool {
	const resultRegister = 0 // on every architecture
	result, known := c.regs.Get(resultRegister)
	return c.exact && c.site.row == nil && known && result == 0 && slices.Contains(threadStarters, c.identify(c.site).name)
}
