package debuginfo

import (
	"cmp"
	"errors"
	"fmt"
	"sort"
	"sync"

	"gostack/internal/format/decode"
)

// Unit types of DWARF 5 that have more in their headers.
const (
	unitType      = 2
	unitSkeleton  = 4
	unitSplit     = 5
	unitSplitType = 6
)

// A header is the start of a unit.
type header struct {
	encoding
	// offset is where the unit is in its section.
	offset, size uint64
	abbrevOffset uint64
	// splitID pairs a skeleton with its split unit.
	splitID uint64
	// firstEntry counts from the unit's first byte, as all offsets of entries do.
	firstEntry uint64
}

func (d *Data) readHeader(offset uint64) (header, error) {
	const longestHeader = 48
	data, err := d.info.Read(offset, longestHeader)
	if err != nil {
		return header{}, err
	}
	c := decode.At(data, 0)
	length, offsetSize := c.Length()
	h := header{offset: offset, size: c.Offset() + length}
	h.offsetSize = offsetSize
	h.version = c.Uint(2)
	var kind byte
	if h.version >= 5 {
		kind = c.Byte()
		h.addrSize = int(c.Byte())
		h.abbrevOffset = c.Uint(offsetSize)
	} else {
		h.abbrevOffset = c.Uint(offsetSize)
		h.addrSize = int(c.Byte())
	}
	switch kind {
	case unitSkeleton, unitSplit:
		h.splitID = c.Uint(8)
	case unitType, unitSplitType:
		c.Skip(8 + uint64(offsetSize))
	}
	h.firstEntry = c.Offset()
	known := h.version >= 2 && h.version <= 5 && (h.addrSize == 4 || h.addrSize == 8)
	if c.Failed || !known || h.size < h.firstEntry || h.size > d.info.Size()-offset {
		return header{}, errors.New("damaged DWARF unit header")
	}
	return h, nil
}

// A unit is one compilation unit, or a partial one that others share.
type unit struct {
	header
	owner *Data
	// linked is the file that has the unit's addresses. It is the owner, except
	// for a split unit, which the linker never saw.
	linked  *Data
	raw     []byte
	abbrevs abbrevs
	root    entry

	// base is the address that range lists count from.
	base uint64
	// These say where the unit's part of each table starts.
	addrBase, strOffsetsBase, rangesBase, rngListsBase uint64

	lines func() (*lineTable, error)
	// body returns the unit with the functions: this one, or its split half.
	body    func() (*unit, error)
	outline func() (*outline, error)
	// lastFunction is kept because addresses come sorted.
	lastFunction *function
}

const (
	// maxUnit bounds one unit. Whole-program optimisation makes the largest.
	maxUnit = 256 << 20
	// maxCached bounds the units that are kept parsed.
	maxCached = 32 << 20
	// headSize holds any root entry.
	headSize = 16 << 10
)

// An extent says how much of a unit to read.
type extent bool

const (
	wholeUnit extent = true
	rootOnly  extent = false
)

func (d *Data) open(h header, how extent) (*unit, error) {
	size := h.size
	if how == rootOnly {
		size = min(size, headSize)
	}
	if size > maxUnit {
		return nil, fmt.Errorf("a DWARF unit of %d bytes is past the limit of 256 MiB", size)
	}
	raw, err := d.info.Read(h.offset, size)
	if err != nil {
		return nil, err
	}
	wanted := uint64(allCodes)
	if how == rootOnly {
		first := decode.At(raw, h.firstEntry)
		wanted = first.ULEB()
	}
	table, err := readAbbrevs(d.abbrev, h.abbrevOffset, h.encoding, wanted)
	if err != nil {
		return nil, err
	}
	u := &unit{header: h, owner: d, linked: d, raw: raw, abbrevs: table}
	u.readRoot()
	u.lines = sync.OnceValues(u.readLines)
	u.body = sync.OnceValues(u.findBody)
	u.outline = sync.OnceValues(u.readOutline)
	return u, nil
}

func (u *unit) readRoot() {
	u.root = u.entryAt(u.firstEntry)
	u.splitID = cmp.Or(u.splitID, u.root[attrSplitID].number)
	u.addrBase = u.root[attrAddrBase].number
	u.base, _ = u.address(u.root[attrLowPC])
	if u.version < 5 {
		return
	}
	// A split unit states no bases: its tables start right behind their headers.
	lengthSize := uint64(4)
	if u.offsetSize == 8 {
		lengthSize = 12
	}
	u.strOffsetsBase = cmp.Or(u.root[attrStrOffsetsBase].number, lengthSize+4)
	u.rngListsBase = cmp.Or(u.root[attrRngListsBase].number, lengthSize+8)
}

func (d *Data) unitAt(offset uint64) (*unit, error) {
	if u := d.units[offset]; u != nil {
		return u, nil
	}
	h, err := d.readHeader(offset)
	if err != nil {
		return nil, err
	}
	u, err := d.open(h, wholeUnit)
	if err != nil {
		return nil, err
	}
	if d.cached+u.size > maxCached {
		clear(d.units)
		d.cached = 0
	}
	d.cached += u.size
	d.units[offset] = u
	return u, nil
}

// unitHolding returns the unit that an offset into .debug_info falls in, or nil.
func (d *Data) unitHolding(offset uint64) *unit {
	for next := d.starts[len(d.starts)-1]; next <= offset; {
		h, err := d.readHeader(next)
		if err != nil {
			return nil
		}
		next += h.size
		d.starts = append(d.starts, next)
	}
	after := sort.Search(len(d.starts), func(i int) bool { return d.starts[i] > offset })
	u, _ := d.unitAt(d.starts[after-1]) // a damaged unit costs only the names in it
	return u
}
