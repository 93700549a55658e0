package walk

import (
	"testing"

	"gostack/internal/arch"
	"gostack/stack"
)

// repeated is a stack on which every word below an address has one value.
type repeated struct{ value, below, last uint64 }

func (r repeated) Word(addr uint64) (uint64, bool) {
	if addr < r.below {
		return r.value, true
	}
	return r.last, true
}

// BenchmarkWalkByTables is the cost of one sample of a profile: 32 frames whose rows are known.
func BenchmarkWalkByTables(b *testing.B) {
	s := newSketch(arch.AMD64)
	start := Start{
		Regs:   registers(s.arch, fnMain+0x40, 0x7000, 0),
		Memory: repeated{s.call(fnMain+0x10, fnMain), 0x7000 + 30*32, s.call(fnEntry+0x10, fnMain)},
	}
	w := New(s.arch, s, Options{})
	var steps []Step
	b.ReportAllocs()
	for b.Loop() {
		var end stack.End
		steps, end = w.Walk(steps[:0], start)
		if len(steps) != 32 || end != stack.Complete {
			b.Fatalf("got %d frames, %s", len(steps), end)
		}
	}
}
