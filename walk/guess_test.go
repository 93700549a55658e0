package walk

import (
	"encoding/binary"
	"slices"
	"testing"

	"gostack/internal/arch"
	"gostack/internal/cfi"
	"gostack/stack"
)

// The functions of a sketch. Each makes its calls at 0x10, 0x20 and so on.
const (
	fnWait     = 0x1100
	fnDrain    = 0x1200
	fnStartup  = 0x1300
	fnServe    = 0x1400
	fnMain     = 0x1500
	fnEntry    = 0x1600
	indirectly = 0
)

// A sketch is a program for any architecture. Its frames are four words long
// and end in a record, but fnWait's can be found only by the frame pointer.
type sketch struct {
	program
	arch *arch.Arch
}

func newSketch(a *arch.Arch) sketch {
	s := sketch{program{text: map[uint64]string{}, rows: map[uint64]*cfi.Row{}, functions: map[uint64]uint64{}}, a}
	word := int64(a.Word)
	trap := map[*arch.Arch]string{arch.AMD64: "\xf4", arch.I386: "\xf4", arch.ARM64: "\x00\x00\x20\xd4", arch.ARM: "\x1e\xff\x2f\xe1"}[a]
	for start := uint64(fnWait); start <= fnEntry; start += 0x100 {
		s.text[start] = trap // so that no function falls into the next
		s.functions[start] = start + 0x100
		s.rows[start] = &cfi.Row{
			CFA: cfi.Register(a.SP, 4*word), Return: cfi.Slot(-word), From: stack.ByCFI,
			Saved: []cfi.Saved{{Reg: a.FP, Rule: cfi.Slot(-2 * word)}},
		}
	}
	s.rows[fnWait].CFA = cfi.Register(a.FP, 2*word)
	s.rows[fnEntry].Return = cfi.Rule{Kind: cfi.Undefined}
	return s
}

// call writes a call that returns to ret, and returns ret.
func (s sketch) call(ret, target uint64) uint64 {
	encode := func(v uint64) string { return string(binary.LittleEndian.AppendUint32(nil, uint32(v))) }
	var direct, indirect string
	switch s.arch {
	case arch.ARM64:
		direct, indirect = encode(0x25<<26|(target-ret+4)>>2&0x3ffffff), encode(0xd63f0000)
	case arch.ARM:
		direct, indirect = encode(0xeb<<24|(target-ret-4)>>2&0xffffff), encode(0xe12fff30)
	default:
		direct, indirect = "\xe8"+encode(target-ret), "\xff\xd0"
	}
	if target == indirectly {
		s.text[ret-uint64(len(indirect))] = indirect
	} else {
		s.text[ret-uint64(len(direct))] = direct
	}
	return ret
}

// stack returns 64 words from an address on, which are 0 unless given by their index.
func (s sketch) stack(from uint64, given map[uint64]uint64) words {
	memory := words{}
	for i := range uint64(64) {
		memory[from+i*uint64(s.arch.Word)] = given[i]
	}
	return memory
}

func eachSketch(t *testing.T, test func(t *testing.T, s sketch)) {
	for _, a := range arch.All {
		t.Run(a.Name, func(t *testing.T) { test(t, newSketch(a)) })
	}
}

func TestGuessTakesOnlyACallerThatStandsOut(t *testing.T) {
	eachSketch(t, func(t *testing.T, s sketch) {
		var (
			drain        = s.call(fnDrain+0x10, fnWait)
			startup      = s.call(fnStartup+0x10, fnDrain)
			serve        = s.call(fnServe+0x10, fnWait)
			servePointer = s.call(fnServe+0x20, indirectly)
			main         = s.call(fnMain+0x10, fnServe)
			mainPointer  = s.call(fnMain+0x20, indirectly)
			entry        = s.call(fnEntry+0x10, indirectly)
			own          = s.call(fnWait+0x20, indirectly)
		)
		// ownRecord is where fnWait's record is, if its return address is word 21.
		ownRecord := 0x7000 + 20*uint64(s.arch.Word)
		for name, c := range map[string]struct {
			stack map[uint64]uint64
			want  []uint64
		}{
			"no stale word":                 {map[uint64]uint64{21: serve, 25: main, 29: entry}, []uint64{serve, main, entry}},
			"a stale chain ends in nothing": {map[uint64]uint64{3: drain, 7: startup, 21: serve, 25: main, 29: entry}, []uint64{serve, main, entry}},
			"the only direct call is refuted": {
				map[uint64]uint64{17: drain, 21: startup, 25: main, 29: entry}, nil,
			},
			"a stale chain ends at a call to another function": {
				map[uint64]uint64{3: drain, 7: startup, 11: main, 15: entry, 21: serve, 25: main, 29: entry}, []uint64{serve, main, entry},
			},
			"two chains hold": {
				map[uint64]uint64{3: drain, 7: startup, 11: mainPointer, 15: entry, 5: serve, 9: main, 13: entry}, nil,
			},
			"an indirect caller":                      {map[uint64]uint64{21: servePointer, 25: main, 29: entry}, []uint64{servePointer, main, entry}},
			"an indirect caller, and a stale direct":  {map[uint64]uint64{3: drain, 21: servePointer, 25: main, 29: entry}, nil},
			"an indirect caller, and a stale pointer": {map[uint64]uint64{3: mainPointer, 21: servePointer, 25: main, 29: entry}, []uint64{servePointer, main, entry}},
			"what the function's own call left": {
				map[uint64]uint64{14: ownRecord, 15: own, 21: serve, 25: main, 29: entry}, []uint64{serve, main, entry},
			},
		} {
			t.Run(name, func(t *testing.T) {
				regs := registers(s.arch, fnWait+0x40, 0x7000, 0)
				regs.Forget(s.arch.FP)
				steps, end := New(s.arch, s, Options{}).Walk(nil, Start{Regs: regs, Memory: s.stack(0x7000, c.stack)})
				wantEnd := stack.Complete
				if c.want == nil {
					wantEnd = stack.MissingRegister
				}
				if got := pcs(steps)[1:]; !slices.Equal(got, c.want) || end != wantEnd {
					t.Fatalf("got %#x, %s; want %#x, %s", got, end, c.want, wantEnd)
				}
				for i, step := range steps {
					if step.Guessed != (i > 0) {
						t.Errorf("step %d is %+v", i, step)
					}
				}
			})
		}
	})
}

func TestNoGuessAboveTheBottomOfAContext(t *testing.T) {
	eachSketch(t, func(t *testing.T, s sketch) {
		// The nameless code at 0x1800 made no call, and another thread's frames lie above it.
		memory := s.stack(0x7000, map[uint64]uint64{3: 0x1800, 21: s.call(fnMain+0x20, indirectly), 25: s.call(fnEntry+0x10, indirectly)})
		steps, _ := New(s.arch, s, Options{}).Walk(nil, Start{Regs: registers(s.arch, fnServe+0x40, 0x7000, 0), Memory: memory})
		if !slices.Equal(pcs(steps)[1:], []uint64{0x1800}) {
			t.Fatalf("got %+v", steps)
		}
	})
}

func TestStaleCallerOfALeafIsNotTaken(t *testing.T) {
	s := newSketch(arch.ARM64)
	const nops = "\x1f\x20\x03\xd5\x1f\x20\x03\xd5\x1f\x20\x03\xd5"
	s.rows[fnWait] = &cfi.Row{CFA: cfi.Register(s.arch.SP, 0), Return: cfi.Register(s.arch.LR, 0)}
	s.rows[fnServe].CFA.Offset = 16 * 8
	s.text[fnDrain], s.text[fnServe] = nops, nops
	s.call(fnDrain+0x10, fnWait)
	serve, main, entry := s.call(fnServe+0x10, fnWait), s.call(fnMain+0x10, fnServe), s.call(fnEntry+0x10, indirectly)
	// fnServe's frame covers a stale return address, just where fnDrain would keep its own.
	memory := s.stack(0x7000, map[uint64]uint64{3: s.call(fnStartup+0x10, fnDrain), 15: main, 19: entry})
	steps, end := New(s.arch, s, Options{}).Walk(nil, Start{Regs: registers(s.arch, fnWait+0x40, 0x7000, 0), Memory: memory})
	if !slices.Equal(pcs(steps)[1:], []uint64{serve, main, entry}) || !steps[1].Guessed || end != stack.Complete {
		t.Fatalf("got %+v, %s", steps, end)
	}
}

func TestLeafThatNoCodeProvesIsMarked(t *testing.T) {
	eachSketch(t, func(t *testing.T, s sketch) {
		ret := s.call(fnServe+0x10, indirectly)
		regs := registers(s.arch, 0x1800, 0x7000, 0)
		regs.Set(s.arch.LR, ret)
		steps, _ := New(s.arch, s, Options{Unwind: FramePointers}).Walk(nil, Start{Regs: regs, Memory: words{0x7000: ret}})
		if len(steps) != 2 || steps[1].PC != ret || !steps[1].Guessed {
			t.Fatalf("got %+v", steps)
		}
	})
}

func TestLeafThatIsAboutToMakeItsRecordIsNotMarked(t *testing.T) {
	// Each compares, branches on the result, and then saves and sets the frame pointer.
	prologues := map[*arch.Arch]string{
		arch.AMD64: "\x85\xc0\x75\x20\x55\x48\x89\xe5",
		arch.I386:  "\x85\xc0\x75\x20\x55\x89\xe5",
		arch.ARM64: "\x1f\x00\x00\xf1\x01\x01\x00\x54\xfd\x7b\xbf\xa9\xfd\x03\x00\x91",
		arch.ARM:   "\x00\x00\x50\xe3\x08\x00\x00\x1a\x00\x48\x2d\xe9\x0d\xb0\xa0\xe1",
	}
	eachSketch(t, func(t *testing.T, s sketch) {
		s.text[0x1800] = prologues[s.arch]
		ret := s.call(fnServe+0x10, indirectly)
		regs := registers(s.arch, 0x1800, 0x7000, 0)
		regs.Set(s.arch.LR, ret)
		steps, _ := New(s.arch, s, Options{Unwind: FramePointers}).Walk(nil, Start{Regs: regs, Memory: words{0x7000: ret}})
		if len(steps) != 2 || steps[1].PC != ret || steps[1].FoundBy != stack.ByLeaf || steps[1].Guessed {
			t.Fatalf("got %+v", steps)
		}
	})
}

func TestTablesMayLeadToALowerStack(t *testing.T) {
	eachSketch(t, func(t *testing.T, s sketch) {
		serve, main, entry := s.call(fnServe+0x10, fnWait), s.call(fnMain+0x10, fnServe), s.call(fnEntry+0x10, indirectly)
		wait := s.call(fnWait+0x20, indirectly)
		for name, c := range map[string]struct {
			lower map[uint64]uint64
			want  []uint64
			end   stack.End
		}{
			"and on to its end":          {map[uint64]uint64{1: serve, 5: main, 9: entry}, []uint64{serve, main, entry}, stack.Complete},
			"but not to a false caller":  {map[uint64]uint64{1: main, 5: entry}, nil, stack.NoProgress},
			"but not round a loop twice": {map[uint64]uint64{1: serve, 4: 0x7000, 5: wait}, []uint64{serve, wait}, stack.NoProgress},
		} {
			t.Run(name, func(t *testing.T) {
				start := Start{Regs: registers(s.arch, fnWait+0x40, 0x9000, 0x7000), Memory: s.stack(0x7000, c.lower)}
				steps, end := New(s.arch, s, Options{Unwind: Tables}).Walk(nil, start)
				if got := pcs(steps)[1:]; !slices.Equal(got, c.want) || end != c.end {
					t.Fatalf("got %#x, %s; want %#x, %s", got, end, c.want, c.end)
				}
			})
		}
	})
}

// altered is a sketch with names, whose code from 0x1800 on cannot be read.
type altered struct {
	sketch
	names map[uint64]string
}

func (a altered) Function(addr uint64) (string, uint64, uint64) {
	_, start, end := a.sketch.Function(addr)
	return a.names[start], start, end
}

func (a altered) Text(addr uint64, n int) []byte {
	if addr >= 0x1800 {
		return nil
	}
	return a.sketch.Text(addr, n)
}

func TestRecordsAreFollowedThroughCodeThatIsGone(t *testing.T) {
	eachSketch(t, func(t *testing.T, s sketch) {
		word := uint64(s.arch.Word)
		libc := s.call(fnWait+0x10, indirectly)
		code := altered{s, map[uint64]string{fnWait: "__libc_start_main"}}
		memory := s.stack(0x7000, map[uint64]uint64{
			4: 0x7000 + 8*word, 5: 0x1910,
			8: 0x7000 + 12*word, 9: 0x1a10,
			12: 0x7000 + 16*word, 13: libc,
			17: 0x1b10,
		})
		steps, end := New(s.arch, code, Options{}).Walk(nil, Start{Regs: registers(s.arch, 0x1810, 0x7000, 0x7000+4*word), Memory: memory})
		if !slices.Equal(pcs(steps)[1:], []uint64{0x1910, 0x1a10, libc, 0x1b10}) || steps[4].Guessed || end != stack.Complete {
			t.Fatalf("got %+v, %s", steps, end)
		}
	})
}

func TestStartIsOutermostWhateverItsTableSays(t *testing.T) {
	eachSketch(t, func(t *testing.T, s sketch) {
		s.rows[fnEntry] = s.rows[fnMain]
		const argc = 1
		memory := s.stack(0x7000, map[uint64]uint64{3: s.call(fnEntry+0x10, fnMain), 7: argc})
		code := altered{s, map[uint64]string{fnEntry: "_start"}}
		steps, end := New(s.arch, code, Options{}).Walk(nil, Start{Regs: registers(s.arch, fnMain+0x40, 0x7000, 0), Memory: memory})
		if len(steps) != 2 || end != stack.Complete {
			t.Fatalf("got %+v, %s", steps, end)
		}
	})
}
