package leaks

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gostack/internal/format/decode"
)

const (
	// pageSize is the runtime's unit of memory, on every system.
	pageShift = 13
	pageSize  = 1 << pageShift
	// addressBits is the width of the addresses that the runtime's heap uses.
	addressBits = 48
	// These bound our tables of spans and of pages.
	maxSpans = 4 << 20
	maxHeap  = 256 << 30
	// maxSharedSpan is far above the size of any span with several objects.
	maxSharedSpan = 1 << 20
)

// These are the states of a span. A manual one has stacks, or the collector's buffers.
const (
	spanDead = iota
	spanInUse
	spanManual
)

// A span is a run of pages with objects of one size.
type span struct {
	start, end uint64
	// objects is 0 in a manual span.
	objectSize uint64
	objects    uint32
	// hasPointers is set if its objects may. Only then is it copied, into data.
	hasPointers bool
	// watched is set if a goroutine waits on one of its objects.
	watched bool
	// postponed is set while it has marked objects that are not on the work list.
	postponed bool
	data      []byte
	// firstMark is the position of its first object in a marker's bitmaps.
	firstMark uint64
	// addr is that of its runtime.mspan.
	addr uint64
}

// A heap is the spans of a process.
type heap struct {
	// spans are in order of address.
	spans []span
	// pages leads from an address to its span, in steps of 4 GiB, 4 MiB and a page.
	pages []*[1 << 10]*[1 << 9]uint32
	// pointerBytes is the size of the spans that have pointers.
	pointerBytes uint64
	// specials has the head of each span's list of finalizers and the like.
	specials []listedSpecial
}

func (s *search) parseSpan(addr uint64, data []byte) (parsed span, state uint64) {
	// The lowest bit of a span's class says that it has no pointers.
	const noScan = 1
	parsed = span{addr: addr, start: s.at(data, s.span.start)}
	parsed.end = parsed.start + min(s.at(data, s.span.pages), 1<<addressBits)*pageSize
	state = decode.Uint(data, s.span.state, 1)
	if state == spanInUse {
		parsed.objectSize = s.at(data, s.span.objectSize)
		parsed.objects = uint32(min(decode.Uint(data, s.span.objects.offset, s.span.objects.size), maxSharedSpan))
		parsed.hasPointers = decode.Uint(data, s.span.class, 1)&noScan == 0
	}
	return parsed, state
}

func (sp *span) hasSoundBounds() bool {
	return sp.start != 0 && sp.start%pageSize == 0 && sp.start < sp.end && sp.end <= 1<<addressBits
}

// isSound reports whether a span in use is mostly filled by its objects, as all are.
func (sp *span) isSound() bool {
	size := sp.end - sp.start
	if !sp.hasSoundBounds() || sp.objectSize > size || sp.objectSize%8 != 0 || sp.objects > 1 && size > maxSharedSpan {
		return false
	}
	used := sp.objectSize * uint64(sp.objects)
	return used <= size && used > size/2
}

// readHeap reads and checks the spans, but not their contents.
func (s *search) readHeap(read reader) (*heap, error) {
	addrs, ok := s.readPointers(s.allSpans, maxSpans)
	if !ok {
		return nil, fmt.Errorf("its list of spans cannot be read, or has more than %d", maxSpans)
	}
	// The runtime lengthens the list before it fills in the last entry.
	if addrs[len(addrs)-1] == 0 {
		addrs = addrs[:len(addrs)-1]
	}
	h := &heap{spans: make([]span, 0, len(addrs))}
	for i, data := range s.readEach(read, addrs, s.span.size) {
		parsed, state := s.parseSpan(addrs[i], data)
		switch {
		case data == nil:
			return nil, unreadable(addrs[i])
		case state == spanDead:
			continue
		case state == spanInUse && parsed.isSound():
		case state == spanManual && parsed.hasSoundBounds():
		default:
			return nil, damaged("the span at %#x has an absurd size or state", addrs[i])
		}
		h.spans = append(h.spans, parsed)
		if first := s.at(data, s.span.specials); first != 0 && state == spanInUse {
			h.specials = append(h.specials, listedSpecial{addr: first, spanStart: parsed.start})
		}
	}
	if err := h.measure(); err != nil {
		return nil, err
	}
	return h, nil
}

func unreadable(addr uint64) error {
	return fmt.Errorf("its memory at %#x cannot be read", addr)
}

func (h *heap) measure() error {
	slices.SortFunc(h.spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var total uint64
	for i := range h.spans {
		sp := &h.spans[i]
		if i > 0 && h.spans[i-1].end > sp.start {
			return damaged("the span at %#x overlaps another", h.spans[i-1].addr)
		}
		total += sp.end - sp.start
		if sp.hasPointers {
			h.pointerBytes += sp.end - sp.start
		}
	}
	if total > maxHeap {
		return errors.New("its heap is past the limit of 256 GiB")
	}
	return nil
}

// index makes spanAt work.
func (h *heap) index() {
	if len(h.spans) == 0 {
		return
	}
	h.pages = make([]*[1 << 10]*[1 << 9]uint32, h.spans[len(h.spans)-1].end>>32+1)
	for i := range h.spans {
		for addr := h.spans[i].start; addr < h.spans[i].end; addr += pageSize {
			outer := &h.pages[addr>>32]
			if *outer == nil {
				*outer = new([1 << 10]*[1 << 9]uint32)
			}
			inner := &(*outer)[addr>>22%(1<<10)]
			if *inner == nil {
				*inner = new([1 << 9]uint32)
			}
			(*inner)[addr>>pageShift%(1<<9)] = uint32(i + 1)
		}
	}
}

// spanAt returns the span that holds an address, or nil.
func (h *heap) spanAt(addr uint64) *span {
	if addr>>32 >= uint64(len(h.pages)) {
		return nil
	}
	outer := h.pages[addr>>32]
	if outer == nil {
		return nil
	}
	inner := outer[addr>>22%(1<<10)]
	if inner == nil {
		return nil
	}
	if i := inner[addr>>pageShift%(1<<9)]; i != 0 {
		return &h.spans[i-1]
	}
	return nil
}

// An object is one slot of a span. It may be free: only a stale word then points at it.
type object struct {
	span  *span
	index uint64
}

func (o object) start() uint64 { return o.span.start + o.index*o.span.objectSize }

// objectAt returns the object that holds an address.
func (h *heap) objectAt(addr uint64) (object, bool) {
	sp := h.spanAt(addr)
	if sp == nil || sp.objects == 0 {
		return object{}, false
	}
	if sp.objects == 1 {
		return object{span: sp}, true
	}
	index := uint32(addr-sp.start) / uint32(sp.objectSize)
	return object{span: sp, index: uint64(index)}, index < sp.objects
}

// copied returns n bytes of the copy, or nil unless one span has them all.
func (h *heap) copied(addr, n uint64) []byte {
	sp := h.spanAt(addr)
	if sp == nil {
		return nil
	}
	return decode.Slice(sp.data, addr-sp.start, n)
}
