package source

import (
	"iter"
	"slices"

	"gostack/internal/format/decode"
)

// A Span is a range of addresses.
type Span struct{ Start, End uint64 }

// Holds reports whether an address is in the span.
func (s Span) Holds(addr uint64) bool { return addr >= s.Start && addr < s.End }

const (
	// firstCopy holds most stacks whole.
	firstCopy = 16 << 10
	// maxCopy bounds the bytes copied for one stack, and so the pause.
	maxCopy = 256 << 20
	// maxSpans bounds the separate stacks of one thread.
	maxSpans = 16
)

// A Copy is stack memory from one moment. It remembers the first address that
// a walk asked for in vain, so that the next capture can take more.
type Copy struct {
	word   int
	chunks []chunk
	buffer []byte
	// read is the target's memory for as long as the moment lasts.
	read     func(p []byte, addr uint64) int
	mappings Mappings

	size   uint64 // bytes to take from sp on
	extra  []Span // other stacks, such as the one that a signal interrupted
	missed []uint64
}

type chunk struct {
	addr uint64
	data []byte
}

// NewCopy returns an empty copy for a target of a word size.
func NewCopy(word int) *Copy { return &Copy{word: word, size: firstCopy} }

// Reset readies the copy for another thread, and keeps its buffer.
func (c *Copy) Reset() {
	c.size = firstCopy
	c.extra = nil
	if cap(c.buffer) > 1<<20 {
		c.buffer = nil
		c.chunks = nil
	}
}

// Open begins a moment: until Close, the copy fetches what it lacks.
func (c *Copy) Open(read func(p []byte, addr uint64) int, mappings Mappings) {
	c.read = read
	c.mappings = mappings
	c.chunks = c.chunks[:0]
	c.buffer = c.buffer[:0]
	c.missed = c.missed[:0]
}

// Close ends the moment.
func (c *Copy) Close() { c.read = nil }

// Take copies the stack at sp, with a red zone, and the other stacks that
// earlier walks led to.
func (c *Copy) Take(sp, redZone uint64) {
	c.Fetch(sp, redZone, c.size)
	for _, s := range c.extra {
		c.Fetch(s.Start, 0, s.End-s.Start)
	}
}

// Size returns how many bytes of a stack the copy takes.
func (c *Copy) Size() uint64 { return c.size }

// MostAhead is how much of a stack is worth a copy that may spare a second capture.
const MostAhead = 1 << 20

// FetchUpTo adds what Take has left of a stack that ends at top, unless that is more than MostAhead.
func (c *Copy) FetchUpTo(sp, top uint64) {
	from := sp + c.size
	if top > from && top-from <= MostAhead && c.Bytes(from, top-from) == nil {
		c.Fetch(from, 0, top-from)
	}
}

// Grown reports whether Grow has made the copy of the thread's first stack larger.
func (c *Copy) Grown() bool { return c.size > firstCopy }

// Fetch copies memory on both sides of an address, within its mapping.
func (c *Copy) Fetch(addr, below, above uint64) {
	span := Span{addr, addr + min(above, maxCopy, ^addr)}
	if m := c.mappings.Find(addr); m != nil {
		if !m.Read {
			return
		}
		span = Span{addr - min(below, addr-m.Start), min(span.End, m.End)}
	}
	size := int(span.End - span.Start)
	if cap(c.buffer)-len(c.buffer) < size {
		c.buffer = make([]byte, 0, size)
	}
	data := c.buffer[len(c.buffer):][:size]
	data = data[:c.read(data, span.Start)]
	c.buffer = c.buffer[:len(c.buffer)+len(data)]
	c.chunks = append(c.chunks, chunk{span.Start, data})
}

// Bytes returns n copied bytes at an address, or nil.
func (c *Copy) Bytes(addr, n uint64) []byte {
	for i := len(c.chunks) - 1; i >= 0; i-- {
		if data := decode.Slice(c.chunks[i].data, addr-c.chunks[i].addr, n); data != nil {
			return data
		}
	}
	return nil
}

// Chunks iterates over the address and the bytes of all that has been copied.
func (c *Copy) Chunks() iter.Seq2[uint64, []byte] {
	return func(yield func(uint64, []byte) bool) {
		for _, part := range c.chunks {
			if !yield(part.addr, part.data) {
				return
			}
		}
	}
}

// Word implements walk.Memory.
func (c *Copy) Word(addr uint64) (uint64, bool) {
	data := c.Bytes(addr, uint64(c.word))
	if data == nil && c.read != nil && c.mappings.Find(addr) != nil {
		c.Fetch(addr, 256, firstCopy)
		data = c.Bytes(addr, uint64(c.word))
	}
	if data == nil && len(c.missed) < maxSpans {
		c.missed = append(c.missed, addr)
	}
	return decode.Uint(data, 0, c.word), data != nil
}

// Missed reports whether a walk asked for memory that the copy lacks.
func (c *Copy) Missed() bool { return len(c.missed) > 0 }

// Grow plans a larger copy that covers what walks have missed. It returns
// false if none of that is there to be had.
func (c *Copy) Grow(mappings Mappings) bool {
	for _, addr := range slices.Backward(c.missed) {
		m := mappings.Find(addr)
		if m == nil || !m.Read || !m.Write {
			continue
		}
		if len(c.chunks) > 0 && addr-c.chunks[0].addr < min(c.size*64, maxCopy) && c.chunks[0].addr >= m.Start {
			if c.size == maxCopy {
				return false
			}
			c.size = min(max(c.size*8, 2*(addr-c.chunks[0].addr)), maxCopy)
			return true
		}
		for i := range c.extra {
			if s := &c.extra[i]; addr >= s.Start && s.Start >= m.Start && addr-s.Start < maxCopy/8 {
				s.End = s.Start + min(8*max(s.End-s.Start, addr-s.Start), maxCopy)
				return true
			}
		}
		if len(c.extra) < maxSpans {
			// A running thread will be interrupted somewhere else next time.
			c.extra = append(c.extra, Span{addr - min(firstCopy, addr-m.Start), addr + 4*firstCopy})
			return true
		}
	}
	return false
}
