package walk

import (
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"gostack/internal/arch"
	"gostack/internal/cfi"
	"gostack/stack"
)

// words is a literal stack.
type words map[uint64]uint64

func (w words) Word(addr uint64) (uint64, bool) {
	value, ok := w[addr]
	return value, ok
}

// program has code from 0x1000 to 0x2000: nops, unless text says otherwise.
type program struct {
	text      map[uint64]string
	rows      map[uint64]*cfi.Row
	functions map[uint64]uint64
}

func (p program) Executable(addr uint64) bool   { return addr >= 0x1000 && addr < 0x2000 }
func (p program) Pointer(uint64) (uint64, bool) { return 0, false }
func (p program) Spans() iter.Seq2[uint64, uint64] {
	return maps.All(map[uint64]uint64{0x1000: 0x2000})
}
func (p program) Generated(uint64) bool    { return false }
func (p program) Row(addr uint64) *cfi.Row { return p.rows[addr&^0xff] }

func (p program) Function(addr uint64) (string, uint64, uint64) {
	if end := p.functions[addr&^0xff]; addr < end {
		return "f", addr &^ 0xff, end
	}
	return "", 0, 0
}

func (p program) Text(addr uint64, n int) (code []byte) {
	for at := addr; len(code) < n && p.Executable(at); at++ {
		b := byte(0x90)
		for start, text := range p.text {
			if at-start < uint64(len(text)) {
				b = text[at-start]
			}
		}
		code = append(code, b)
	}
	return code
}

func registers(a *arch.Arch, pc, sp, fp uint64) (regs arch.Regs) {
	regs.Set(a.PC, pc)
	regs.Set(a.SP, sp)
	regs.Set(a.FP, fp)
	return regs
}

func pcs(steps []Step) (all []uint64) {
	for _, s := range steps {
		all = append(all, s.PC)
	}
	return all
}

func TestFrameRecords(t *testing.T) {
	const low, high = 0x00007fffffffffff, 0xffff800000000000
	for name, c := range map[string]struct {
		arch   *arch.Arch
		fp     uint64
		memory words
		depth  int
		want   []uint64
		end    stack.End
	}{
		"a zero record is the end":       {arch.AMD64, 0x8000, words{0x8000: 0x8010, 0x8008: 0x1100, 0x8010: 0, 0x8018: 0}, 0, []uint64{0x1100}, stack.Complete},
		"a zero link still has a caller": {arch.AMD64, 0x8000, words{0x8000: 0, 0x8008: 0x1100}, 0, []uint64{0x1100}, stack.Complete},
		"a zero register is not the end": {arch.AMD64, 0, nil, 0, nil, stack.BadFramePointer},
		"last address below the hole":    {arch.AMD64, low, nil, 0, nil, stack.Unreadable},
		"first address of the hole":      {arch.AMD64, low + 1, nil, 0, nil, stack.BadFramePointer},
		"last address of the hole":       {arch.AMD64, high - 1, nil, 0, nil, stack.BadFramePointer},
		"first address above the hole":   {arch.AMD64, high, words{high: 0, high + 8: 0x1100}, 0, []uint64{0x1100}, stack.Complete},
		"five-level paging":              {arch.AMD64, 1 << 52, words{1 << 52: 0, 1<<52 + 8: 0x1100}, 0, []uint64{0x1100}, stack.Complete},
		"a loop":                         {arch.AMD64, 0x8000, words{0x8000: 0x8000, 0x8008: 0x1100}, 0, []uint64{0x1100}, stack.NoProgress},
		"a chain that descends":          {arch.AMD64, 0x8100, words{0x8100: 0x8000, 0x8108: 0x1100, 0x8000: 0, 0x8008: 0x1200}, 0, []uint64{0x1100}, stack.NoProgress},
		"an unreadable record":           {arch.AMD64, 0x8000, words{0x8000: 0x9000, 0x8008: 0x1100}, 0, []uint64{0x1100}, stack.Unreadable},
		"a caller that is not code":      {arch.AMD64, 0x8000, words{0x8000: 0x8010, 0x8008: 0x5000}, 0, nil, stack.BadFramePointer},
		"a caller of zero":               {arch.AMD64, 0x8000, words{0x8000: 0x8010, 0x8008: 0}, 0, nil, stack.BadFramePointer},
		"deeper than the limit":          {arch.AMD64, 0x8000, words{0x8000: 0x8010, 0x8008: 0x1100, 0x8010: 0, 0x8018: 0x1200}, 2, []uint64{0x1100}, stack.Depth},
		"exactly at the limit":           {arch.AMD64, 0x8000, words{0x8000: 0, 0x8008: 0x1100}, 2, []uint64{0x1100}, stack.Complete},
		"the cframe":                     {arch.I386, 0xffff0000, words{0xffff0000: 0xffff0008, 0xffff0004: 0x1100, 0xffff0008: 0, 0xffff000c: 0x1200}, 0, []uint64{0x1100, 0x1200}, stack.Complete},
		"a cframe above 4 GiB":           {arch.I386, 1 << 32, nil, 0, nil, stack.BadFramePointer},
		"arm64, with a signature":        {arch.ARM64, 0x8000, words{0x8000: 0, 0x8008: 0x2f<<48 | 0x1100}, 0, []uint64{0x1100}, stack.Complete},
		"arm64, misaligned":              {arch.ARM64, 0x8004, nil, 0, nil, stack.BadFramePointer},
	} {
		t.Run(name, func(t *testing.T) {
			w := New(c.arch, program{}, Options{Unwind: FramePointers, Depth: c.depth, AddressMask: 1<<48 - 1})
			steps, end := w.Walk(nil, Start{Regs: registers(c.arch, 0x1010, 0x7000, c.fp), Memory: c.memory})
			if got := pcs(steps); got[0] != 0x1010 || !slices.Equal(got[1:], c.want) || end != c.end {
				t.Fatalf("got %#x, %s; want %#x, %s", got[1:], end, c.want, c.end)
			}
		})
	}
}

func TestLeafFixup(t *testing.T) {
	// 0x1100 is called from 0x1205, and 0x1300, another function, from 0x1405.
	code := program{
		text:      map[uint64]string{0x1200: "\xe8\xfb\xfe\xff\xff", 0x1400: "\xe8\xfb\xfe\xff\xff", 0x1300: "\xc3", 0x1100: "\xf3\x0f\x1e\xfa\x55\x48\x89\xe5\x90\x5d\xc3"},
		functions: map[uint64]uint64{},
	}
	for name, c := range map[string]struct {
		pc, fp uint64
		memory words
	}{
		"at endbr":                   {0x1100, 0x8000, words{0x7000: 0x1205}},
		"at the push":                {0x1104, 0x8000, words{0x7000: 0x1205}},
		"at the mov":                 {0x1105, 0x8000, words{0x7000: 0x8000, 0x7008: 0x1205}},
		"at ret":                     {0x110a, 0x8000, words{0x7000: 0x1205}},
		"with a record":              {0x1108, 0x7000, words{0x7000: 0x8000, 0x7008: 0x1205}},
		"a copy of the caller":       {0x1108, 0x7010, words{0x7000: 0x1205, 0x7010: 0x8000, 0x7018: 0x1205}},
		"a stale call to another":    {0x1108, 0x7010, words{0x7000: 0x1405, 0x7010: 0x8000, 0x7018: 0x1205}},
		"no record, and a true call": {0x1108, 0x8000, words{0x7000: 0x1205}},
	} {
		t.Run(name, func(t *testing.T) {
			c.memory[0x8000], c.memory[0x8008] = 0, 0x1500
			steps, _ := New(arch.AMD64, code, Options{Unwind: FramePointers}).Walk(nil, Start{Regs: registers(arch.AMD64, c.pc, 0x7000, c.fp), Memory: c.memory})
			if got := pcs(steps); !slices.Equal(got, []uint64{c.pc, 0x1205, 0x1500}) {
				t.Fatalf("got %#x", got)
			}
		})
	}
}

func TestTables(t *testing.T) {
	a := arch.AMD64
	outermost := &cfi.Row{CFA: cfi.Register(a.SP, 8), Return: cfi.Rule{Kind: cfi.Undefined}}
	memory := words{0x7008: 0x1300, 0x7010: 0x7010}
	for name, c := range map[string]struct {
		cfa  cfi.Rule
		want []uint64
		end  stack.End
	}{
		"a return address is looked up one byte back": {cfi.Register(a.SP, 16), []uint64{0x1100, 0x1300}, stack.Complete},
		"an expression":       {cfi.Rule{Kind: cfi.IsExpression, Expression: []byte{0x77, 16, 0x06}}, []uint64{0x1100, 0x1300}, stack.Complete},
		"a division by zero":  {cfi.Rule{Kind: cfi.IsExpression, Expression: []byte{0x31, 0x30, 0x1b}}, []uint64{0x1100}, stack.NoUnwindInfo},
		"an unknown register": {cfi.Register(3, 16), []uint64{0x1100}, stack.MissingRegister},
		"beyond the copy":     {cfi.Register(a.SP, 64), []uint64{0x1100}, stack.Unreadable},
	} {
		t.Run(name, func(t *testing.T) {
			code := program{rows: map[uint64]*cfi.Row{0x1100: {CFA: c.cfa, Return: cfi.Slot(-8)}, 0x1200: outermost}}
			steps, end := New(a, code, Options{Unwind: Tables}).Walk(nil, Start{Regs: registers(a, 0x1100, 0x7000, 0), Memory: memory})
			if got := pcs(steps); !slices.Equal(got, c.want) || end != c.end {
				t.Fatalf("got %#x, %s", got, end)
			}
		})
	}
}

// noise is a stack and a program of random bytes, with many plausible words.
type noise struct {
	program
	seed uint64
	code []byte
}

func (n noise) Word(addr uint64) (uint64, bool) {
	r := rand.New(rand.NewPCG(n.seed, addr))
	return []uint64{0x1000 + r.Uint64N(0x1000), 0x7000 + 4*r.Uint64N(0x200), r.Uint64(), 0}[r.IntN(7)/2], addr >= 0x7000 && addr < 0x7800
}

func (n noise) Text(addr uint64, size int) []byte {
	if !n.Executable(addr) {
		return nil
	}
	return n.code[addr-0x1000 : min(int(addr-0x1000)+size, len(n.code))]
}

func TestAnyMemoryEndsTheWalk(t *testing.T) {
	ends := map[stack.End]int{}
	for seed := range uint64(3000) {
		r := rand.New(rand.NewPCG(seed, 0))
		a := arch.All[seed%4]
		n := noise{program{rows: map[uint64]*cfi.Row{}, functions: map[uint64]uint64{}}, seed, make([]byte, 0x1000)}
		for i := range n.code {
			n.code[i] = byte(r.Uint32())
		}
		for start := uint64(0x1000); start < 0x2000; start += 0x100 {
			n.functions[start] = start + r.Uint64N(0x100)
			if r.IntN(2) == 0 {
				n.rows[start] = &cfi.Row{
					CFA: cfi.Register([]arch.Reg{a.SP, a.FP}[r.IntN(2)], r.Int64N(64)-8), Return: cfi.Slot(-4 * r.Int64N(4)),
					Saved: []cfi.Saved{{Reg: []arch.Reg{a.SP, a.FP}[r.IntN(2)], Rule: cfi.Slot(-16)}}, Signal: r.IntN(4) == 0,
				}
			}
		}
		steps, end := New(a, n, Options{Unwind: Unwind(r.IntN(3))}).Walk(nil, Start{Regs: registers(a, 0x1000+r.Uint64N(0x1000), 0x7000, 0x7000+8*r.Uint64N(32)), Memory: n})
		// No depth limit was given, so only the rules of progress end these.
		ends[end]++
		if end == onward || end == stack.Depth || len(steps) > maxCrossings*0x200 {
			t.Fatalf("seed %d: %d frames, ending %q", seed, len(steps), end)
		}
	}
	if len(ends) < 5 {
		t.Fatalf("the walks ended in too few ways to mean much: %v", ends)
	}
}
