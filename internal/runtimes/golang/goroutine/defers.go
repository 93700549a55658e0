package goroutine

import (
	"slices"

	"gostack/internal/format/decode"
	"gostack/internal/format/pclntab"
	"gostack/walk"
)

// Defers reads the calls that goroutines have deferred.
type Defers struct {
	runtime *Runtime
	// These are offsets in runtime._defer.
	sp, closure, next, onHeap uint64
	// listsSlots is set before Go 1.22, whose functions list the place of each
	// closure. Those releases also keep a call on the list while it runs.
	listsSlots bool
	started    uint64
}

// OpenDefers checks the structure that deferred calls are kept in.
func (w *Waits) OpenDefers() (*Defers, error) {
	check := w.NewLayoutCheck()
	s := check.GStruct().Pointee("_defer", "runtime._defer")
	d := &Defers{runtime: w.Runtime, sp: s.Offset("sp", w.word()), closure: s.Offset("fn", w.word()), next: s.Offset("link", w.word())}
	d.onHeap = s.Offset("heap", 1)
	if s.Has("openDefer") {
		d.listsSlots = true
		d.started = s.Offset("started", 1)
	}
	return d, check.Err()
}

// Linked calls each with the step and the closure of each pending call that has a
// record. The record of a defer statement in a loop is on the heap.
func (d *Defers) Linked(g *G, steps []walk.Step, memory walk.Memory, each func(step int, closure uint64, inLoop bool)) {
	const maxRecords = 1 << 12
	record := g.defers
	for range maxRecords {
		if record == 0 {
			return
		}
		sp := wordAt(memory, record+d.sp)
		step := slices.IndexFunc(steps, func(s walk.Step) bool { return s.SP == sp })
		running := d.listsSlots && byteAt(memory, record+d.started, d.runtime.word()) != 0
		if closure := wordAt(memory, record+d.closure); step >= 0 && closure != 0 && !running {
			each(step, closure, byteAt(memory, record+d.onHeap, d.runtime.word()) != 0)
		}
		record = wordAt(memory, record+d.next)
	}
}

// OpenCoded does the same for the calls that frames keep by themselves, with a bit for each that is pending.
func (d *Defers) OpenCoded(steps []walk.Step, memory walk.Memory, each func(step int, closure uint64)) {
	r := d.runtime
	for i := range len(steps) - 1 {
		fn, found := r.Table.Find(steps[i].PC - 1 - r.Bias)
		if !found {
			continue
		}
		info := fn.FuncData(pclntab.OpenCodedDefers)
		// A frame's bits are not yet cleared in its prologue, where it has no stack map.
		if info == nil || fn.PCData(pclntab.StackMapIndex, steps[i].PC-1-r.Bias) < 0 {
			continue
		}
		top := r.localsEnd(steps[i+1].SP)
		c := decode.At(info, 0)
		pending := byteAt(memory, top-c.ULEB(), r.word())
		for bit, slot := range d.slots(&c) {
			if closure := wordAt(memory, top-slot); pending>>bit&1 != 0 && closure != 0 {
				each(i, closure)
			}
		}
	}
}

// slots returns how far below the end of the locals each closure is kept.
func (d *Defers) slots(c *decode.Cursor) (slots [8]uint64) {
	if d.listsSlots {
		for bit := int(min(c.ULEB(), 8)) - 1; bit >= 0; bit-- {
			slots[bit] = c.ULEB()
		}
		return slots
	}
	first := c.ULEB()
	for bit := range slots {
		slots[bit] = first - uint64(bit)*d.runtime.word()
	}
	return slots
}

// localsEnd returns the end of a frame's locals, from the sp of its caller. A
// pushed return address and, on 64-bit machines, a frame pointer lie between.
func (p *Program) localsEnd(callerSP uint64) uint64 {
	end := callerSP
	if p.pushesReturn() {
		end -= p.word()
	}
	if p.word() == 8 {
		end -= p.word()
	}
	return end
}

// byteAt reads a byte from memory that has only aligned words.
func byteAt(memory walk.Memory, addr, word uint64) byte {
	return byte(wordAt(memory, addr&^(word-1)) >> (8 * (addr % word)))
}
