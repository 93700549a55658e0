// Package heap reads the objects of a HotSpot VM: their classes, their fields by
// name, and strings. Collectors move objects at any time, so all reading goes
// through a View, which tells afterwards whether it can be trusted. The package
// knows nothing of threads or locks.
package heap

import (
	"sync"

	"gostack/internal/runtimes/hotspot/vmstructs"
)

// A Heap is the objects of one VM. It is safe for concurrent use if its Read is.
type Heap struct {
	tables *vmstructs.Tables
	read   vmstructs.Read

	// A pause that may move objects sets paused, and then counts itself.
	paused, collections vmstructs.Field
	// start and size are the addresses that are reserved for objects.
	start, size uint64

	// references and klasses are nil where such pointers are not compressed.
	references, klasses *compression
	header              header
	// One of these is set under a collector that moves objects while the program runs.
	z          *zgc
	shenandoah bool

	classLayout classLayout
	// mu guards classes, and the fields of each.
	mu      sync.Mutex
	classes map[uint64]*Class
}

// A compression turns a number of at most 32 bits into an address.
type compression struct{ base, shift uint64 }

func (c *compression) expand(narrow uint64) uint64 {
	if narrow == 0 {
		return 0
	}
	return c.base + narrow<<c.shift
}

// A header is what precedes the fields of an object.
type header struct {
	// klassShift, unless 0, is where a compact header has the class in its only word.
	klassShift uint64
	// size is also where an array has its length.
	size uint64
}

// Open reads how a VM keeps its objects, which is settled once it has a thread.
func Open(tables *vmstructs.Tables, read vmstructs.Read, bits ColourBits) (*Heap, error) {
	m := vmstructs.NewMemory(read)
	defer m.Forget()
	need := tables.Need()
	flag := func(name string) bool { return m.Static(tables.Flag(name, 1)) != 0 }
	h := &Heap{tables: tables, read: read, classes: map[uint64]*Class{}, shenandoah: flag("UseShenandoahGC")}

	collected := m.Static(need.Field("Universe::_collectedHeap"))
	h.paused = need.Field("CollectedHeap::_is_gc_active", "CollectedHeap::_is_stw_gc_active")
	h.paused.Offset += collected
	h.collections = need.Field("CollectedHeap::_total_collections")
	h.collections.Offset += collected
	reserved := collected + need.Field("CollectedHeap::_reserved").Offset
	h.start = m.Get(reserved, need.Field("MemRegion::_start"))
	h.size = m.Get(reserved, need.Field("MemRegion::_word_size")) * vmstructs.Word
	h.classLayout = findClassLayout(need)

	if flag("UseCompressedOops") {
		h.references = findCompression(m, need, "CompressedOops", "_narrow_oop")
	}
	h.header.size = 2 * vmstructs.Word
	if flag("UseCompressedClassPointers") {
		h.klasses = findCompression(m, need, "CompressedKlassPointers", "_narrow_klass")
		h.header.size = vmstructs.Word + 4
	}
	if flag("UseCompactObjectHeaders") {
		h.klasses = findCompression(m, need, "CompressedKlassPointers", "_narrow_klass")
		h.header = header{klassShift: uint64(need.Constant("markWord::klass_shift")), size: vmstructs.Word}
	}
	var err error
	if flag("UseZGC") {
		h.z, err = openZGC(m, need, collected, bits)
	}
	if need.Err() != nil {
		return nil, need.Err()
	}
	return h, err
}

func findCompression(m *vmstructs.Memory, need *vmstructs.Needs, owner, part string) *compression {
	value := func(name string) uint64 {
		return m.Static(need.Field(owner+"::"+name, owner+"::"+part+"."+name, "Universe::"+part+"."+name))
	}
	return &compression{base: value("_base"), shift: value("_shift")}
}

// An Epoch changes whenever objects may have moved. The addresses of objects
// can be compared only within one.
type Epoch struct{ collections, colours uint64 }

func (h *Heap) epoch() Epoch {
	now := Epoch{collections: h.read.Static(h.collections)}
	if h.z != nil {
		now.colours = h.read.Static(h.z.phase)
	}
	return now
}

func (h *Heap) inPause() bool { return h.read.Static(h.paused) != 0 }

func (h *Heap) referenceSize() uint64 {
	if h.references != nil {
		return 4
	}
	return vmstructs.Word
}
