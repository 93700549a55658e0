package core

import (
	"debug/elf"
	"slices"

	"gostack/internal/source"
	"gostack/stack"
)

// A notePlace is where the body of a note lies in the file.
type notePlace struct{ at, size uint64 }

// noteVectors remembers a note, if it is the fullest so far with the vector
// registers of the latest thread.
func (c *Core) noteVectors(kind elf.NType, place notePlace) {
	if len(c.threads) == 0 || !slices.Contains(c.arch.VectorSets(), kind) {
		return
	}
	if t := &c.threads[len(c.threads)-1]; place.size > t.vectors.size {
		t.vectors = place
	}
}

// standstill returns the whole core, which is one instant of its process.
func (c *Core) standstill() source.Standstill {
	still := source.Recorded{Memory: c, VectorsOf: c.vectors}
	for _, saved := range c.threads {
		regs := c.arch.Decode(c.arch.Status, saved.registers)
		still.All = append(still.All, &source.Thread{TID: saved.tid, Capture: stack.Stopped, Regs: regs})
	}
	return still
}

func (c *Core) vectors(tid int) []byte {
	// x86's set goes on with matrix registers, which hold no addresses.
	const room = 4 << 10
	i, known := c.byTID[tid]
	if !known || c.threads[i].vectors.size == 0 {
		return nil
	}
	place := c.threads[i].vectors
	return read(c.file, place.at, min(place.size, room))
}
