package debuginfo

import (
	"bytes"
	"debug/dwarf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync"

	"gostack/internal/format/decode"
	"gostack/internal/format/elffile"
)

// Unit types of DWARF 5.
const (
	unitSkeleton = 4
	unitSplit    = 5
)

// A header is the start of a unit. Its offsets count from the unit's first byte.
type header struct {
	size       uint64
	version    uint64
	kind       byte
	offsetSize int
	abbrevAt   uint64 // where the header has abbrev
	abbrev     uint64
	splitID    uint64
	firstEntry uint64
}

const longestHeader = 48

func parseHeader(data []byte) (header, error) {
	c := decode.At(data, 0)
	length, offsetSize := c.Length()
	h := header{size: c.Offset() + length, offsetSize: offsetSize, version: c.Uint(2)}
	if h.version >= 5 {
		h.kind = c.Byte()
		c.Byte()
	}
	h.abbrevAt, h.abbrev = c.Offset(), c.Uint(offsetSize)
	if h.version < 5 {
		c.Byte()
	} else if h.kind == unitSkeleton || h.kind == unitSplit {
		h.splitID = c.Uint(8)
	}
	if h.firstEntry = c.Offset(); c.Failed || h.version < 2 || h.version > 5 || h.size < h.firstEntry {
		return h, errors.New("damaged DWARF unit header")
	}
	return h, nil
}

func readHeader(info *elffile.Reader, offset uint64) (header, error) {
	data, err := info.Read(offset, longestHeader)
	if err != nil {
		return header{}, err
	}
	return parseHeader(data)
}

// A unit is one compilation unit, or a partial one that others share.
type unit struct {
	header
	owner  *Data
	offset uint64
	data   *dwarf.Data
	root   *dwarf.Entry
	// base is what was subtracted from the addresses of a split unit.
	base uint64

	lines func() (*lineTable, error)
	// body returns the unit with the functions: this one, or its split half.
	body     func() (*unit, error)
	contents func() (*contents, error)
}

// isolate makes a unit into a dwarf.Data of its own. raw may be only the start
// of the unit.
func isolate(raw []byte, h header, abbrevs, line []byte, t tables) (*dwarf.Data, *dwarf.Entry, error) {
	// debug/dwarf reads an unfinished number at the end of a unit for ever,
	// without moving on. A zero byte finishes it.
	raw = slices.Concat(raw, []byte{0})
	clear(raw[h.abbrevAt:][:h.offsetSize])
	if h.offsetSize == 4 {
		binary.LittleEndian.PutUint32(raw, uint32(len(raw)-4))
	} else {
		binary.LittleEndian.PutUint64(raw[4:], uint64(len(raw)-12))
	}
	data, err := dwarf.New(abbrevs, nil, nil, raw, line, nil, t.ranges, t.str)
	if err != nil {
		return nil, nil, err
	}
	for name, section := range map[string][]byte{
		".debug_line_str": t.lineStr, ".debug_str_offsets": t.strOffsets, ".debug_addr": t.addr, ".debug_rnglists": t.rngLists,
	} {
		if err := data.AddSection(name, section); err != nil {
			return nil, nil, err
		}
	}
	root, err := data.Reader().Next()
	if err == nil && root == nil {
		err = errors.New("empty DWARF unit")
	}
	return data, root, err
}

const (
	// maxUnit bounds one unit. Whole-program optimisation makes the largest.
	maxUnit = 256 << 20
	// maxCached bounds the units that are kept parsed.
	maxCached = 32 << 20
	// headSize holds any root entry.
	headSize = 16 << 10
)

// open reads a unit: all of it, or only its root entry.
func (d *Data) open(offset uint64, rootOnly bool) (*unit, error) {
	h, err := readHeader(d.info, offset)
	if err != nil {
		return nil, err
	}
	size := h.size
	if rootOnly {
		size = min(size, headSize)
	} else if size > maxUnit {
		return nil, fmt.Errorf("a DWARF unit of %d bytes is past the limit of 256 MiB", size)
	}
	raw, err := d.info.Read(offset, size)
	if err != nil {
		return nil, err
	}
	first := decode.At(raw, h.firstEntry)
	rootCode := first.ULEB()
	abbrevs, err := readAbbrevs(d.abbrev, h, func(code uint64) bool { return !rootOnly || code == rootCode })
	if err != nil {
		return nil, err
	}
	t, err := d.tables()
	if err != nil {
		return nil, err
	}
	u := &unit{header: h, owner: d, offset: offset}
	if u.data, u.root, err = isolate(raw, h, abbrevs, nil, t); err != nil {
		return nil, err
	}
	head := bytes.Clone(decode.Clip(raw, 0, headSize))
	u.lines = sync.OnceValues(func() (*lineTable, error) { return u.readLines(head, abbrevs, t) })
	u.body, u.contents = sync.OnceValues(u.findBody), sync.OnceValues(u.scan)
	return u, nil
}

func (d *Data) unitAt(offset uint64) (*unit, error) {
	if u := d.units[offset]; u != nil {
		return u, nil
	}
	u, err := d.open(offset, false)
	if err != nil {
		return nil, err
	}
	if d.cached += u.size; d.cached > maxCached {
		clear(d.units)
		d.cached = u.size
	}
	d.units[offset] = u
	return u, nil
}

// nextStart finds one more unit, and returns false at the end of the section.
func (d *Data) nextStart() (bool, error) {
	last := d.starts[len(d.starts)-1]
	if last >= d.info.Size() {
		return false, nil
	}
	h, err := readHeader(d.info, last)
	if err != nil {
		return false, err
	}
	d.starts = append(d.starts, last+min(h.size, d.info.Size()))
	return true, nil
}

// unitHolding returns the unit that an offset into .debug_info falls in.
func (d *Data) unitHolding(offset uint64) (*unit, error) {
	for d.starts[len(d.starts)-1] <= offset {
		if more, err := d.nextStart(); !more {
			return nil, errors.Join(errors.New("a DWARF reference points past the last unit"), err)
		}
	}
	return d.unitAt(d.starts[sort.Search(len(d.starts), func(i int) bool { return d.starts[i] > offset })-1])
}

// text returns a string attribute, which may be in the dwz file.
func (u *unit) text(e *dwarf.Entry, attr dwarf.Attr) string {
	switch value := e.Val(attr).(type) {
	case string:
		return value
	case int64:
		if other := u.owner.supplement(); other != nil {
			t, _ := other.tables()
			return decode.String(t.str, uint64(value))
		}
	}
	return ""
}
