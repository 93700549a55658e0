package replay

import (
	"encoding/binary"

	"gostack/internal/arch"
	"gostack/internal/source"
)

// The layout of a fake process.
const (
	// FakeCode is the start of a page of generated code.
	FakeCode = 0x10000
	// FakeFrameSize is the distance between the stack pointers of two frames.
	FakeFrameSize = 64

	fakeStacks    = 0x7000_0000_0000
	fakeStackSize = 1 << 20
)

// Fake returns an x86-64 process that has only generated code, and no thread yet.
func Fake() *Recording {
	r := &Recording{Arch: arch.AMD64.Name, Mappings: source.Mappings{{Start: FakeCode, End: FakeCode + pageSize, Read: true, Exec: true}}}
	r.Write(FakeCode, []byte{0})
	return r
}

// AddThread gives a fake process a sleeping thread, with frames at some code
// addresses, innermost first, that are linked by frame pointers. It returns the
// thread's sp.
func (r *Recording) AddThread(tid int, name string, pcs ...uint64) uint64 {
	sp := fakeStacks + 2*fakeStackSize*uint64(len(r.Threads))
	r.Mappings = append(r.Mappings, source.Mapping{Start: sp, End: sp + fakeStackSize, Read: true, Write: true})
	// Each frame ends in its record: the caller's frame pointer, and the return address.
	const recordAt = FakeFrameSize - 16
	for i := range pcs {
		fp := sp + uint64(i)*FakeFrameSize + recordAt
		record := make([]byte, 16)
		if i+1 < len(pcs) {
			binary.LittleEndian.PutUint64(record, fp+FakeFrameSize)
			binary.LittleEndian.PutUint64(record[8:], pcs[i+1])
		}
		r.Write(fp, record)
	}
	a := arch.AMD64
	regs := map[arch.Reg]uint64{a.PC: pcs[0], a.SP: sp, a.FP: sp + recordAt}
	r.Threads = append(r.Threads, Thread{TID: tid, Name: name, State: source.Sleeping, Regs: regs})
	return sp
}
