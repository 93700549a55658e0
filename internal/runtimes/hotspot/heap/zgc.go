package heap

import (
	"errors"
	"math/bits"

	"gostack/internal/runtimes/hotspot/vmstructs"
)

// ZGC keeps colours in each reference. One whose colour is out of date may have
// the old address of an object that has moved, until the program next loads it.
// A table for each page that was emptied has the new addresses.

// ColourBits says how generational ZGC lays out a reference, which depends on the processor.
type ColourBits uint8

const (
	// OneHot is x86-64's way: one of four bits is set, and the address starts above it.
	OneHot ColourBits = iota
	// OneCold is arm64's: one of the four is clear, and the address starts above them all.
	OneCold
)

const (
	// granuleShift gives the 2 MiB that one entry of a table of pages stands for.
	granuleShift = 21
	// The colours of a generational reference are in its lowest 16 bits.
	colourWidth    = 16
	remappedShift  = 12
	rememberedMask = 3 << 4
)

type zgc struct {
	// phase changes at each flip of the colours. good and bad are the present masks.
	phase, good, bad vmstructs.Field
	offsetMask       uint64
	// forwardings has a table of pages for each generation, the young first.
	forwardings []uint64
	// colourBits applies only if there are two.
	colourBits ColourBits
	table      forwardingLayout
}

// A forwardingLayout is that of the table of one page.
type forwardingLayout struct {
	// inPage is set for Java 11, whose tables are part of the pages, and have other entries.
	inPage        bool
	start, length uint64
	alignment     vmstructs.Field
	entries       uint64
	small, medium uint64
}

func openZGC(m *vmstructs.Memory, need *vmstructs.Needs, collected uint64, colourBits ColourBits) (*zgc, error) {
	tables := need.Tables
	generational := tables.Field("ZGlobalsForVMStructs::_ZPointerLoadGoodMask").Found
	// Java 21 has both kinds, and calls the older one X.
	z := "Z"
	if choice := tables.Flag("ZGenerational", 1); choice.Found && m.Static(choice) == 0 {
		generational = false
		z = "X"
	}
	globals := m.Static(need.Field(z + "GlobalsForVMStructs::_instance_p"))
	global := func(name string) vmstructs.Field {
		addr := m.Get(globals, need.Field(z+"GlobalsForVMStructs::_"+z+name))
		return vmstructs.Field{Offset: addr, Size: vmstructs.Word, Found: true}
	}
	heap := collected + need.Field(z+"CollectedHeap::_heap").Offset
	c := &zgc{colourBits: colourBits}

	if pages := tables.Field("ZHeap::_pagetable"); pages.Found {
		c.good, c.bad = global("AddressGoodMask"), global("AddressWeakBadMask")
		c.phase = c.good
		c.offsetMask = uint64(need.Constant("ZAddressOffsetMask"))
		c.forwardings = []uint64{m.Word(heap + pages.Offset)}
		table := need.Field("ZPage::_forwarding").Offset
		c.table = forwardingLayout{
			inPage: true, start: need.Field("ZPage::_virtual").Offset, alignment: need.Field("ZPage::_type"),
			entries: table + need.Field("ZForwardingTable::_table").Offset, length: table + need.Field("ZForwardingTable::_size").Offset,
			small: m.Uint(global("ObjectAlignmentSmallShift").Offset, 4), medium: uint64(need.Constant("ZObjectAlignmentMediumShift")),
		}
		return c, nil
	}

	c.offsetMask = m.Static(global("AddressOffsetMask"))
	c.table = forwardingLayout{
		start: need.Field(z + "Forwarding::_virtual").Offset, alignment: need.Field(z + "Forwarding::_object_alignment_shift"),
		length: need.Field(z + "Forwarding::_entries").Offset, entries: need.Size(z + "Forwarding"),
	}
	pagesAt := need.Field(z + "GranuleMapForForwarding::_map").Offset
	if !generational {
		c.good, c.bad = global("AddressGoodMask"), global("AddressWeakBadMask")
		c.phase = c.good
		c.forwardings = []uint64{m.Word(heap + need.Field(z+"Heap::_forwarding_table").Offset + pagesAt)}
		return c, nil
	}
	c.good, c.phase = global("PointerLoadGoodMask"), global("PointerStoreGoodMask")
	return c, c.findGenerations(m, need, heap, pagesAt)
}

// findGenerations goes by shape, since the VM's tables leave the generations out.
// Each is part of the heap, and has its number, the addresses of two other parts,
// and then its table of pages, which starts with its length.
func (z *zgc) findGenerations(m *vmstructs.Memory, need *vmstructs.Needs, heap, pagesAt uint64) error {
	const word = vmstructs.Word
	allocator := heap + need.Field("ZHeap::_page_allocator").Offset
	pages := heap + need.Field("ZHeap::_page_table").Offset
	z.forwardings = make([]uint64, 2)
	for at, end := heap, heap+need.Size("ZHeap"); at < end; at += word {
		number, length := m.Uint(at, 1), m.Word(at+3*word)
		fits := length > 0 && length <= (z.offsetMask+1)>>granuleShift
		if number < 2 && m.Word(at+word) == allocator && m.Word(at+2*word) == pages && fits {
			z.forwardings[number] = m.Word(at + 3*word + pagesAt)
		}
	}
	if z.forwardings[0] == 0 || z.forwardings[1] == 0 {
		return errors.New("the generations of its ZGC were not found")
	}
	return nil
}

func (z *zgc) generational() bool { return len(z.forwardings) == 2 }

// load turns a reference into an object. stale is set if its colour is out of date.
func (z *zgc) load(v *View, word uint64) (object Object, stale bool) {
	if z.generational() {
		return z.loadGenerational(v, word)
	}
	offset := word & z.offsetMask
	stale = word&v.Static(z.bad) != 0
	if stale {
		offset = z.forward(v, z.forwardings[0], offset)
	}
	// The heap is mapped once for each colour.
	return Object(offset | v.Static(z.good)), stale
}

func (z *zgc) loadGenerational(v *View, word uint64) (object Object, stale bool) {
	if word>>colourWidth == 0 {
		return 0, false
	}
	// Of the number of the colour, bit 0 flips when young objects move, and bit 1 when old ones do.
	colour := z.colour(word)
	flipped := colour ^ z.colour(v.Static(z.good))
	addr := word >> colourWidth
	if z.colourBits == OneHot {
		addr = word >> (remappedShift + 1 + colour)
	}
	if flipped == 0 {
		return Object(addr), false
	}
	offset := addr & z.offsetMask
	young, old := z.forwardings[0], z.forwardings[1]
	pages := young
	// If both have flipped, a reference that is not remembered may be to either
	// generation, but then only one of them has a table for its page.
	if flipped == 2 || flipped == 3 && (word&rememberedMask == rememberedMask || z.tableOf(v, young, offset) == 0) {
		pages = old
	}
	return Object(addr - offset + z.forward(v, pages, offset)), true
}

// colour returns which of the four remapped bits stands out, from 0 to 3.
func (z *zgc) colour(word uint64) int {
	if z.colourBits == OneCold {
		word = ^word
	}
	return bits.TrailingZeros64(word>>remappedShift) & 3
}

// inHeap reports whether an address without colours is that of a generational heap.
func (z *zgc) inHeap(addr uint64) bool { return addr&^z.offsetMask == z.offsetMask+1 }

// appendLocal is View.AppendLocal. Generational ZGC keeps no colours on stacks.
func (z *zgc) appendLocal(objects []Object, v *View, word uint64) []Object {
	offset := word & z.offsetMask
	colour := word - offset
	switch {
	case z.generational() && z.inHeap(word):
		objects = append(objects, Object(word))
		for _, pages := range z.forwardings {
			if moved := z.forward(v, pages, offset); moved != offset {
				objects = append(objects, Object(colour+moved))
			}
		}
	case !z.generational() && bits.OnesCount64(colour) == 1 && colour <= (z.offsetMask+1)<<2:
		object, _ := z.load(v, word)
		objects = append(objects, object)
	}
	return objects
}

// tableOf returns the table of the page at an offset in the heap, or 0 if its objects have not moved.
func (z *zgc) tableOf(v *View, pages, offset uint64) uint64 {
	table := v.Word(pages + offset>>granuleShift*vmstructs.Word)
	if !z.table.inPage {
		return table
	}
	const relocating = 1
	if table&relocating == 0 {
		return 0
	}
	return table &^ relocating
}

// forward returns the offset of an object in the heap, given one that it may have left.
func (z *zgc) forward(v *View, pages, offset uint64) uint64 {
	// The table is at most half full, so a run of entries is short.
	const longestRun = 1024
	table := z.tableOf(v, pages, offset)
	if table == 0 {
		return offset
	}
	l := &z.table
	entries, alignment := table+l.entries, v.Get(table, l.alignment)
	if l.inPage {
		// The page's type says how its objects are aligned. Large ones never move.
		entries = v.Word(entries)
		if alignment == 0 {
			alignment = l.small
		} else {
			alignment = l.medium
		}
	}
	index := (offset - v.Word(table+l.start)) >> alignment
	mask := v.Word(table+l.length) - 1
	first := uint64(hash(uint32(index)))
	for i := range uint64(longestRun) {
		from, to, used := l.decode(v.Word(entries + (first+i)&mask*vmstructs.Word))
		if !used {
			break
		}
		if from == index {
			return to
		}
	}
	// It has not been copied yet.
	return offset
}

// decode returns which object of a page an entry is for, and its new offset.
func (l *forwardingLayout) decode(entry uint64) (from, to uint64, used bool) {
	if l.inPage {
		return entry >> 42, entry & (1<<42 - 1), entry != ^uint64(0)
	}
	return entry >> 46, entry >> 1 & (1<<45 - 1), entry&1 != 0
}

// hash is Thomas Wang's for 32 bits, by which ZGC places its entries.
func hash(key uint32) uint32 {
	key = key<<15 - key - 1
	key ^= key >> 12
	key *= 5
	key ^= key >> 4
	key *= 2057
	return key ^ key>>16
}
