package leaks

import (
	"cmp"
	"errors"

	"gostack/internal/runtimes/golang/goroutine"
	"gostack/internal/source"
)

// layout has the sizes of the runtime's structures, and the offsets of the
// fields that we read. All come from the program's type descriptors.
type layout struct {
	g       gLayout
	m       mLayout
	p       pLayout
	span    spanLayout
	special specialLayout
	sudog   sudogLayout
	// firstReceiver and firstSender are the heads of a channel's queues.
	firstReceiver, firstSender uint64
	deferSize, deferLink       uint64
	// cleanups is zero before Go 1.25, which queues cleanups as finalizers.
	cleanups queueLayout
}

// A number is a field whose size differs between releases.
type number struct {
	offset uint64
	size   int
}

type gLayout struct {
	size, stackLow, stackHigh, topSP, status, id uint64
	sp, pc, lr, self, syscallSP, syscallPC       uint64
	waiting, defers, panics                      uint64
	// From Go 1.26, a preempted goroutine's vector registers are not on its
	// stack, but behind a pointer. Before that, vectorsSize is 0.
	vectors, vectorsSize uint64
}

type mLayout struct {
	size, g0, gsignal, curg, p, procID, next, start uint64
}

type pLayout struct {
	size, sudogCache, sudogBuffer uint64
	// monitored are the parts that the runtime's monitor thread writes.
	monitored [2]source.Span
	// stale are the parts with old addresses, of use only to the collector and the allocator.
	stale [3]source.Span
}

type spanLayout struct {
	size, start, pages, objectSize, class, state, specials uint64
	objects                                                number
}

type specialLayout struct {
	size, next uint64
	offset     number
}

type sudogLayout struct {
	size, g, next, prev, waitLink, elem, channel uint64
}

// maxStruct bounds the reads that a descriptor can ask for.
const maxStruct = 64 << 10

func (s *search) learnLayout() error {
	check := s.NewLayoutCheck()
	g := check.GStruct()
	s.learnG(g)
	s.learnSudog(g.Pointee("waiting", "runtime.sudog"), check)
	deferred := g.Pointee("_defer", "runtime._defer")
	s.deferSize = deferred.Size
	s.deferLink = deferred.Offset("link", s.word)
	s.learnM(g.Pointee("m", "runtime.m"))
	s.learnP(check.Named("runtime.p"), check)
	s.learnSpan(check.Named("runtime.mspan"))

	var absurd error
	largest := max(s.g.vectorsSize, s.p.size, s.span.size, s.special.size, s.sudog.size, s.deferSize, s.cleanups.size)
	if largest > maxStruct || !isInteger(s.span.objects) || !isInteger(s.special.offset) {
		absurd = errors.New("its heap is not of a shape that we know")
	}
	return cmp.Or(check.Err(), absurd)
}

func isInteger(n number) bool { return n.size == 2 || n.size == 4 || n.size == 8 }

func numberIn(of goroutine.Struct, name string) number {
	f := of.Field(name)
	return number{offset: f.Offset, size: int(f.Type.Size())}
}

func partOf(of goroutine.Struct, name string) source.Span {
	f := of.Field(name)
	return source.Span{Start: f.Offset, End: f.Offset + f.Type.Size()}
}

func (s *search) learnG(g goroutine.Struct) {
	word := s.word
	bounds := g.Inner("stack")
	sched := g.Inner("sched")
	s.g = gLayout{
		size:      g.Size,
		stackLow:  bounds.Offset("lo", word),
		stackHigh: bounds.Offset("hi", word),
		topSP:     g.Offset("stktopsp", word),
		status:    g.Offset("atomicstatus", 4),
		id:        g.Offset("goid", 8),
		sp:        sched.Offset("sp", word),
		pc:        sched.Offset("pc", word),
		lr:        sched.Offset("lr", word),
		self:      sched.Offset("g", word),
		syscallSP: g.Offset("syscallsp", word),
		syscallPC: g.Offset("syscallpc", word),
		waiting:   g.Offset("waiting", word),
		defers:    g.Offset("_defer", word),
		panics:    g.Offset("_panic", word),
	}
	if g.Has("xRegs") && g.Inner("xRegs").Size > 0 {
		saved := g.Inner("xRegs")
		s.g.vectors = saved.Offset("state", word)
		s.g.vectorsSize = saved.Pointee("state", "runtime.xRegState").Size
	}
}

func (s *search) learnSudog(sudog goroutine.Struct, check *goroutine.LayoutCheck) {
	// Go 1.26 can hide two pointers from its collector, and then keeps them as integers.
	pointer := func(name string) uint64 {
		if sudog.Field(name).Type.Kind() != goroutine.KindStruct {
			return sudog.Offset(name, s.word)
		}
		wrapper := sudog.Inner(name)
		if wrapper.Has("maybeTraceablePtr") {
			wrapper = wrapper.Inner("maybeTraceablePtr")
		}
		return wrapper.Offset("vu", s.word)
	}
	s.sudog = sudogLayout{
		size:     sudog.Size,
		g:        sudog.Offset("g", s.word),
		next:     sudog.Offset("next", s.word),
		prev:     sudog.Offset("prev", s.word),
		waitLink: sudog.Offset("waitlink", s.word),
		elem:     pointer("elem"),
		channel:  pointer("c"),
	}
	channel := check.Named("runtime.hchan")
	s.firstReceiver = channel.Inner("recvq").Offset("first", s.word)
	s.firstSender = channel.Inner("sendq").Offset("first", s.word)
}

func (s *search) learnM(m goroutine.Struct) {
	s.m = mLayout{
		size:    m.Size,
		g0:      m.Offset("g0", s.word),
		gsignal: m.Offset("gsignal", s.word),
		curg:    m.Offset("curg", s.word),
		p:       m.Offset("p", s.word),
		procID:  m.Offset("procid", 8),
		next:    m.Offset("alllink", s.word),
		start:   m.Offset("mstartfn", s.word),
	}
}

func (s *search) learnP(p goroutine.Struct, check *goroutine.LayoutCheck) {
	s.p = pLayout{
		size:        p.Size,
		sudogCache:  p.Offset("sudogcache", 3*s.word),
		sudogBuffer: p.Field("sudogbuf").Offset,
		monitored:   [2]source.Span{partOf(p, "sysmontick"), partOf(p, "preempt")},
		stale:       [3]source.Span{partOf(p, "wbBuf"), partOf(p, "gcw"), partOf(p, "pcache")},
	}
	if !p.Has("cleanups") {
		return
	}
	block := p.Pointee("cleanups", "runtime.cleanupBlock")
	header := block.Inner("cleanupBlockHeader")
	entries := block.Field("cleanups")
	s.cleanups = queueLayout{
		size:      block.Size,
		link:      header.Offset("alllink", s.word),
		count:     header.Offset("n", 4),
		entries:   entries.Offset,
		entrySize: check.Open("runtime.cleanupFn", entries.Type.Elem()).Size,
	}
}

func (s *search) learnSpan(span goroutine.Struct) {
	s.span = spanLayout{
		size:       span.Size,
		start:      span.Offset("startAddr", s.word),
		pages:      span.Offset("npages", s.word),
		objectSize: span.Offset("elemsize", s.word),
		objects:    numberIn(span, "nelems"),
		class:      span.Offset("spanclass", 1),
		state:      span.Offset("state", 1),
		specials:   span.Offset("specials", s.word),
	}
	special := span.Pointee("specials", "runtime.special")
	s.special = specialLayout{size: special.Size, next: special.Offset("next", s.word), offset: numberIn(special, "offset")}
}
