package debuginfo

import (
	"cmp"

	"gostack/internal/format/decode"
)

// An index finds the unit of an address. It starts from .debug_aranges, and
// reads the root of each unit that is not listed there, as clang's are not,
// only when an address needs that.
type index struct {
	spans   spans
	listed  map[uint64]bool
	scanned bool
	// err is the first damage that either step met.
	err error
}

func (x *index) find(d *Data, addr uint64) (offset uint64, found bool) {
	if x.listed == nil {
		x.listed = map[uint64]bool{}
		x.readAranges(d)
		x.spans = x.spans.sorted()
	}
	offset, found = x.spans.find(addr)
	if found || x.scanned {
		return offset, found
	}
	x.scanned = true
	x.scanUnits(d)
	x.spans = x.spans.sorted()
	return x.spans.find(addr)
}

func (x *index) readAranges(d *Data) {
	var section []byte
	section, x.err = d.file.Open(".debug_aranges").All()
	for c := decode.At(section, 0); c.More(); {
		start := c.Offset()
		length, offsetSize := c.Length()
		lengthSize := c.Offset() - start
		c.Skip(length)
		x.readSet(decode.At(section[start:c.Offset()], lengthSize), offsetSize)
	}
}

// readSet reads the ranges of one unit. Its cursor counts from the set's first byte.
func (x *index) readSet(c decode.Cursor, offsetSize int) {
	c.Skip(2) // the version
	unit := c.Uint(offsetSize)
	addrSize := int(c.Byte())
	if addrSize != 4 && addrSize != 8 {
		return
	}
	c.Skip(1) // the size of a segment selector
	c.Align(uint64(2 * addrSize))
	x.listed[unit] = true
	for c.More() {
		start := c.Uint(addrSize)
		x.spans = append(x.spans, span{start, start + c.Uint(addrSize), unit})
	}
}

func (x *index) scanUnits(d *Data) {
	for offset := uint64(0); offset < d.info.Size(); {
		h, err := d.readHeader(offset)
		if err != nil {
			x.err = cmp.Or(x.err, err)
			return
		}
		offset += h.size
		if x.listed[h.offset] {
			continue
		}
		u, err := d.open(h, rootOnly)
		if err != nil {
			x.err = cmp.Or(x.err, err)
			continue
		}
		x.spans = u.appendCode(x.spans, &u.root, h.offset)
	}
}
