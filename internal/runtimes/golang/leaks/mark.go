package leaks

import (
	"context"
	"encoding/binary"
	"slices"

	"gostack/internal/format/decode"
)

// A marker finds what the goroutines that can run may reach, in one instant.
type marker struct {
	*instant
	// marks has a bit for each object with pointers that has been reached.
	// postponedMarks has those of them for which work had no room.
	marks, postponedMarks bitmap
	// work has the addresses from which objects have yet to be scanned.
	work           []uint64
	postponedSpans []*span
	// awake has the goroutines that can run, and whose stacks have yet to be scanned.
	awake []*g
	// waiters has the blocked goroutines, by the start of each object that may wake them.
	waiters      map[uint64][]*g
	blockedCount int

	// listed has the addresses that listWaiters has read, and onConds what it found, by goroutine.
	listed  map[uint64]bool
	onConds map[uint64]*wait
	// frames and addressed are scratch space for one stack.
	frames    []frame
	addressed []variable
}

type bitmap []uint64

func (b bitmap) has(i uint64) bool { return b[i/64]&(1<<(i%64)) != 0 }
func (b bitmap) set(i uint64)      { b[i/64] |= 1 << (i % 64) }
func (b bitmap) unset(i uint64)    { b[i/64] &^= 1 << (i % 64) }

const (
	// maxWork bounds the work list, and maxScan what is scanned of an object at once.
	maxWork = 1 << 20
	maxScan = 4 << 10
)

func newMarker(in *instant) *marker {
	var objects uint64
	for i := range in.spans {
		if sp := &in.spans[i]; sp.hasPointers {
			sp.firstMark = objects
			objects += uint64(sp.objects)
		}
	}
	return &marker{
		instant: in, marks: make(bitmap, objects/64+1),
		waiters: map[uint64][]*g{}, listed: map[uint64]bool{}, onConds: map[uint64]*wait{},
	}
}

// run returns the goroutines that can never wake.
func (m *marker) run(ctx context.Context) ([]*g, error) {
	if err := m.findBlocked(); err != nil {
		return nil, err
	}
	m.clearStale()
	for _, root := range m.roots {
		m.reach(root)
	}
	for _, variables := range m.variables {
		m.scan(variables)
	}
	if err := m.drain(ctx); err != nil {
		return nil, err
	}
	var leaked []*g
	for i := range m.goroutines {
		if g := &m.goroutines[i]; g.blocked && !m.restsOnPurpose(g) {
			leaked = append(leaked, g)
		}
	}
	return leaked, nil
}

// restsOnPurpose reports whether a goroutine is the main one in "select {}",
// which is how a program says that the others are to go on for ever.
func (m *marker) restsOnPurpose(g *g) bool {
	const mainGoroutine, depth = 1, 2
	if g.id != mainGoroutine {
		return false
	}
	frames, _ := m.framesOf(g, nil, depth)
	return len(frames) == depth && frames[1].function == "runtime.block"
}

// findBlocked sorts the goroutines into those that can run and those that wait
// on objects. The runtime's own lists lead to the structure of every goroutine,
// and to the sudog of every semaphore. Marking those of a blocked goroutine in
// advance keeps them from being scanned.
func (m *marker) findBlocked() error {
	for i := range m.goroutines {
		g := &m.goroutines[i]
		w, err := m.waitOf(g)
		if err != nil {
			return err
		}
		if w == nil || slices.ContainsFunc(w.objects, m.isNoObject) {
			m.awake = append(m.awake, g)
			continue
		}
		g.blocked = true
		g.sudog = w.sudog
		m.blockedCount++
		for _, addr := range w.objects {
			o, _ := m.objectAt(addr)
			o.span.watched = true
			m.waiters[o.start()] = append(m.waiters[o.start()], g)
		}
		for _, addr := range [...]uint64{g.addr, g.sudog} {
			if o, found := m.objectAt(addr); found {
				m.marks.set(o.span.firstMark + o.index)
			}
		}
	}
	return nil
}

// isNoObject holds for a global variable, which any code may name.
func (m *marker) isNoObject(addr uint64) bool {
	_, found := m.objectAt(addr)
	return !found
}

// reach marks the object that a word may point into.
func (m *marker) reach(word uint64) {
	o, found := m.objectAt(word)
	if !found {
		return
	}
	sp := o.span
	if sp.hasPointers {
		mark := sp.firstMark + o.index
		if m.marks.has(mark) {
			return
		}
		m.marks.set(mark)
		m.enqueue(o)
	}
	if sp.watched {
		m.wake(o.start())
	}
}

func (m *marker) enqueue(o object) {
	if len(m.work) < maxWork {
		m.work = append(m.work, o.start())
		return
	}
	if m.postponedMarks == nil {
		m.postponedMarks = make(bitmap, len(m.marks))
	}
	m.postponedMarks.set(o.span.firstMark + o.index)
	if !o.span.postponed {
		o.span.postponed = true
		m.postponedSpans = append(m.postponedSpans, o.span)
	}
}

// resume puts the postponed objects of a span on the work list.
func (m *marker) resume(sp *span) {
	sp.postponed = false
	for i := range uint64(sp.objects) {
		if m.postponedMarks.has(sp.firstMark + i) {
			m.postponedMarks.unset(sp.firstMark + i)
			m.work = append(m.work, object{span: sp, index: i}.start())
		}
	}
}

func (m *marker) wake(object uint64) {
	for _, g := range m.waiters[object] {
		if !g.blocked {
			continue
		}
		g.blocked = false
		m.blockedCount--
		m.awake = append(m.awake, g)
		if g.sudog != 0 {
			m.work = append(m.work, g.sudog)
		}
	}
	delete(m.waiters, object)
}

func (m *marker) scan(data []byte) {
	if m.word == 4 {
		for ; len(data) >= 4; data = data[4:] {
			m.reach(uint64(binary.LittleEndian.Uint32(data)))
		}
		return
	}
	for ; len(data) >= 8; data = data[8:] {
		if word := binary.LittleEndian.Uint64(data); word >= pageSize {
			m.reach(word)
		}
	}
}

// scanObject scans an object from an address on, and puts off the rest of a large one.
func (m *marker) scanObject(addr uint64) {
	o, _ := m.objectAt(addr)
	size := o.start() + o.span.objectSize - addr
	if size > maxScan {
		size = maxScan
		m.work = append(m.work, addr+size)
	}
	m.scan(decode.Clip(o.span.data, addr-o.span.start, size))
}

// drain works until nothing more can be reached, or no goroutine is left to prove anything about.
func (m *marker) drain(ctx context.Context) error {
	const stepsPerLook = 1 << 12
	for step := 0; m.blockedCount > 0; step++ {
		if step%stepsPerLook == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		switch {
		case len(m.awake) > 0:
			m.scanGoroutine(pop(&m.awake))
		case len(m.work) > 0:
			m.scanObject(pop(&m.work))
		case len(m.postponedSpans) > 0:
			m.resume(pop(&m.postponedSpans))
		default:
			return nil
		}
	}
	return nil
}

func pop[T uint64 | *g | *span](list *[]T) T {
	last := (*list)[len(*list)-1]
	*list = (*list)[:len(*list)-1]
	return last
}
