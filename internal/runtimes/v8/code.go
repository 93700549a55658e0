package v8

// A code is some generated instructions, with the Code that describes them.
type code struct {
	object
	start, size uint64
	kind        uint64
}

const (
	// codeAlignment is the least of any architecture.
	codeAlignment = 32
	// maxCode bounds the search for the start of some code.
	maxCode = 8 << 20
	// hintBlock is how many addresses share a hint.
	hintBlock = 256
)

// codeAt finds the code that has an address. A function's own record will not
// do: its frame may run code that has been replaced since, or was compiled for one loop.
func (e *engine) codeAt(addr uint64) (code, bool) { return e.codeWithin(addr, maxCode) }

// codeWithin is codeAt, but gives up the search some bytes before the address.
func (e *engine) codeWithin(addr, reach uint64) (code, bool) {
	if start, hinted := e.codeStarts[addr/hintBlock]; hinted {
		if c, found := e.heap.codeFrom(start); found && addr-c.start < c.size {
			return c, true
		}
	}
	mapping := e.process.Space().Mappings().Find(addr)
	if mapping == nil {
		return code{}, false
	}
	lowest := max(mapping.Start+e.streamHeader, addr-min(addr, reach))
	for start := addr - addr%codeAlignment; start >= lowest; start -= codeAlignment {
		if c, found := e.heap.codeFrom(start); found {
			e.codeStarts[addr/hintBlock] = start
			return c, addr-c.start < c.size
		}
	}
	return code{}, false
}

// codeFrom returns the code that starts at an address, if any does. An
// InstructionStream's header lies before it, and leads to a Code that points back.
func (h *heap) codeFrom(start uint64) (code, bool) {
	header := start - h.streamHeader
	if !isPointer(h.unsigned(header, word)) || !isPointer(h.unsigned(header+wrapped, word)) {
		return code{}, false
	}
	stream := h.object(header + 1)
	if !stream.is(h.types.stream) {
		return code{}, false
	}
	o := h.follow(stream, wrapped)
	if !o.is(h.types.code) || h.field(o, codeInstructions) != start {
		return code{}, false
	}
	const kindMask = 15
	c := code{object: o, start: start, size: h.unsigned(o.addr+h.codeSize, 4), kind: h.unsigned(o.addr+h.codeFlags, 4) & kindMask}
	return c, c.size <= maxCode
}

func (l *layout) isSparkplug(c code) bool { return c.kind == l.baselineKind }

func (l *layout) isMaglev(c code) bool { return c.kind == l.baselineKind+1 }

func (l *layout) isOptimized(c code) bool { return c.kind > l.baselineKind }
