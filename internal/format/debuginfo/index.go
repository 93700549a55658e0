package debuginfo

import (
	"cmp"
	"slices"
	"sort"

	"gostack/internal/format/decode"
)

// A span says that some code belongs to the unit or entry at an offset.
type span struct{ start, end, offset uint64 }

type spans []span

// add leaves out what linkers make of discarded code: ranges at address 0.
func (s *spans) add(start, end, offset uint64) {
	if start != 0 && end > start {
		*s = append(*s, span{start, end, offset})
	}
}

func (s spans) sort() {
	slices.SortStableFunc(s, func(a, b span) int { return cmp.Compare(a.start, b.start) })
}

func (s spans) find(addr uint64) (uint64, bool) {
	i := sort.Search(len(s), func(i int) bool { return s[i].start > addr })
	// Spans seldom nest, so a few steps back are enough.
	for j := i - 1; j >= 0 && j >= i-8; j-- {
		if addr < s[j].end {
			// Of several for the same code, the linker kept the first.
			for j > 0 && s[j-1].start == s[j].start && addr < s[j-1].end {
				j--
			}
			return s[j].offset, true
		}
	}
	return 0, false
}

// An index finds the unit of an address: from .debug_aranges, and else from
// the root entry of each unit that has none, as clang's and Go's do not.
type index struct {
	spans   spans
	listed  map[uint64]bool
	scanned bool
	err     error
}

func (x *index) find(d *Data, addr uint64) (offset uint64, found bool) {
	if x.listed == nil {
		x.listed = map[uint64]bool{}
		x.readRanges(d)
	}
	if offset, found = x.spans.find(addr); !found && !x.scanned {
		x.scanned = true
		x.scanUnits(d)
		return x.spans.find(addr)
	}
	return offset, found
}

func (x *index) readRanges(d *Data) {
	var section []byte
	section, x.err = d.file.Open(".debug_aranges").All()
	for c := decode.At(section, 0); c.More(); {
		start := c.Offset()
		length, offsetSize := c.Length()
		body := c.Offset()
		c.Bytes(length)
		set := decode.At(section[start:c.Offset()], body-start)
		set.Uint(2)
		offset, word := set.Uint(offsetSize), int(set.Byte())
		if word != 4 && word != 8 {
			continue
		}
		set.Byte()
		x.listed[offset] = true
		for set.Bytes(-set.Offset() % uint64(2*word)); set.More(); {
			low := set.Uint(word)
			x.spans.add(low, low+set.Uint(word), offset)
		}
	}
	x.spans.sort()
}

func (x *index) scanUnits(d *Data) {
	defer func() { x.spans.sort() }()
	for i := 0; ; i++ {
		if i == len(d.starts)-1 {
			if more, err := d.nextStart(); !more {
				x.err = cmp.Or(x.err, err)
				return
			}
		}
		offset := d.starts[i]
		if x.listed[offset] {
			continue
		}
		u, err := d.open(offset, true)
		if err != nil {
			x.err = cmp.Or(x.err, err)
			continue
		}
		ranges, _ := u.data.Ranges(u.root)
		for _, r := range ranges {
			x.spans.add(r[0], r[1], offset)
		}
	}
}
