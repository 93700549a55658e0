package machine

import (
	"bytes"
	"iter"

	"gostack/internal/arch"
)

// A Verdict answers whether a call could have led somewhere.
type Verdict uint8

// The verdicts, from weakest to strongest.
const (
	No Verdict = iota
	Maybe
	Yes
)

// A Call is a call instruction.
type Call struct {
	// Target is where it goes, if Known.
	Target uint64
	Known  bool
}

// CallsBefore returns the calls that could end at a return address. On x86
// the same bytes may be read as more than one.
func (r Reader) CallsBefore(ret uint64) []Call {
	// These are the lengths that a call can have, a direct call's first.
	sizes := []uint64{5, 6, 2, 3, 4, 7}
	if r.Arch.LR != arch.NoReg {
		sizes = []uint64{4, 2}
	}
	var calls []Call
	for _, size := range sizes {
		in := r.decodeBytes(r.Program.Text(r.Arch.CodeAddress(ret)-size, int(size)), ret-size)
		if in.flow != flowCall || in.size != size {
			continue
		}
		s := newState(r.Arch, ret-size)
		s.execute(r.Arch, &in)
		target, known := r.destination(&s, &in)
		// Chance bytes rarely make a direct call that lands in code, so such a
		// call is the only reading.
		if in.via == arch.NoReg {
			if len(r.Program.Text(r.Arch.CodeAddress(target), 1)) > 0 {
				return []Call{{target, true}}
			}
			continue
		}
		calls = append(calls, Call{target, known})
	}
	return calls
}

// Called reports whether the call before a return address could have led to a
// place: directly, through the PLT, or through tail calls.
func (r Reader) Called(ret uint64, p Place) Verdict {
	verdict := No
	for _, call := range r.CallsBefore(ret) {
		if call.Known {
			verdict = max(verdict, r.Reaches(call.Target, p))
		} else {
			verdict = max(verdict, Maybe)
		}
	}
	return verdict
}

// Reaches reports whether running from entry can get to a place without
// another call.
func (r Reader) Reaches(entry uint64, p Place) Verdict {
	verdict := No
	e := explorer{Reader: r}
	e.visit = func(s *state, in *instruction) bool {
		if p.matches(s, in) || r.Arch.CodeAddress(s.addr)-p.Start < p.End-p.Start {
			verdict = Yes
			return false
		}
		// Functions are entered only by a call or a jump. So a call that would
		// return straight into the place's function is one that never returns.
		next := s.addr + in.size
		if in.flow == flowCall && p.Start-r.Arch.CodeAddress(next) <= longestPadding && r.fallsTo(next, p.Start) {
			in.flow = flowTrap
		}
		return true
	}
	e.run(entry)
	if verdict == No && e.open {
		return Maybe
	}
	return verdict
}

// longestPadding is the most that aligning a function puts before it.
const longestPadding = 15

// fallsTo reports whether no branch lies between two addresses.
func (r Reader) fallsTo(from, to uint64) bool {
	for r.Arch.CodeAddress(from) < to {
		in := r.decode(from)
		if in.size == 0 || in.flow != flowNext {
			return false
		}
		from += in.size
	}
	return true
}

// CallSites returns the return addresses of the calls, made by the function
// at entry, that lead to a place.
func (r Reader) CallSites(entry uint64, p Place) []uint64 {
	const maxCallees = 256
	var sites []uint64
	leads := map[uint64]bool{}
	e := explorer{Reader: r}
	e.visit = func(s *state, in *instruction) bool {
		if in.flow == flowCall && in.via == arch.NoReg {
			if _, asked := leads[in.target]; !asked && len(leads) < maxCallees {
				leads[in.target] = r.Reaches(in.target, p) == Yes
			}
			if leads[in.target] {
				sites = append(sites, s.addr+in.size)
			}
		}
		return true
	}
	e.run(entry)
	return sites
}

// AllCallSites returns the return addresses of all direct calls to a place's
// function, or to a stub that soon jumps to it. It searches only arm64 code,
// where every word is an instruction, and gives nil if there is too much.
func (r Reader) AllCallSites(spans iter.Seq2[uint64, uint64], p Place) (sites []uint64) {
	const maxCode, longestStub = 256 << 20, 16
	if r.Arch != arch.ARM64 || p.End == 0 {
		return nil
	}
	leads := map[uint64]bool{}
	var searched uint64
	for start, end := range spans {
		searched += end - start
		if searched > maxCode {
			return nil
		}
		code := r.Program.Text(start, int(end-start))
		for at := 0; at+4 <= len(code); at += 4 {
			if code[at+3]>>2 != 0x25 { // bl
				continue
			}
			target := r.decodeBytes(code[at:], start+uint64(at)).target
			if _, asked := leads[target]; !asked {
				leads[target] = r.jumpsTo(target, p.Start, longestStub)
			}
			if leads[target] {
				sites = append(sites, start+uint64(at)+4)
			}
		}
	}
	return sites
}

// jumpsTo reports whether straight code leads from one address to another in a few steps.
func (r Reader) jumpsTo(from, to uint64, steps int) bool {
	for s := newState(r.Arch, from); steps > 0; steps-- {
		if s.addr == to {
			return true
		}
		in := r.decode(s.addr)
		s.execute(r.Arch, &in)
		target, known := r.destination(&s, &in)
		switch {
		case in.size != 0 && in.flow == flowNext:
			s.addr += in.size
		case in.flow == flowJump && known && !in.conditional:
			s.addr = target
		default:
			return false
		}
	}
	return false
}

// Slot returns the table slot through which the PLT stub at an address jumps.
// got is the address of the table, which i386 stubs expect in ebx.
func (r Reader) Slot(stub, got uint64) (uint64, bool) {
	s := newState(r.Arch, stub)
	if r.Arch == arch.I386 {
		const ebx = 3
		s.regs[ebx] = value{origin: constant, offset: int64(got)}
	}
	for range 8 {
		in := r.decode(s.addr)
		s.execute(r.Arch, &in)
		if in.size == 0 || in.flow != flowNext {
			v := s.get(in.via)
			return r.Arch.Wrap(uint64(v.offset)), in.flow == flowJump && v.origin == constant && v.loaded
		}
		s.addr += in.size
	}
	return 0, false
}

// ReturnSlot recognises the x86 instructions at which a function with a frame
// pointer has no record yet, or no longer. It says how many words above sp
// the return address is; the word below that, if any, is the saved pointer.
func (r Reader) ReturnSlot(pc uint64) (words uint64, ok bool) {
	if r.Arch.LR != arch.NoReg {
		return 0, false
	}
	code := r.Program.Text(pc, 5)
	if isEndBranch(code) {
		return 0, bytes.HasPrefix(code[4:], []byte{pushFP})
	}
	moves := [][]byte{{0x89, 0xe5}, {0x8b, 0xec}}
	if r.Arch.Word == 8 {
		moves = [][]byte{{0x48, 0x89, 0xe5}, {0x48, 0x8b, 0xec}}
	}
	if bytes.HasPrefix(code, moves[0]) || bytes.HasPrefix(code, moves[1]) {
		return 1, true
	}
	return 0, bytes.HasPrefix(code, []byte{pushFP}) || r.decodeBytes(code, pc).flow == flowReturn
}

const pushFP = 0x55
