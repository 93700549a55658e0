package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"fmt"
	"path"
	"sync"

	"gostack/internal/format/decode"
	"gostack/internal/format/elffile"
)

// Attributes of split DWARF before version 5.
const (
	attrGNUSplitName  dwarf.Attr = 0x2130
	attrGNUSplitID    dwarf.Attr = 0x2131
	attrGNURangesBase dwarf.Attr = 0x2132
	attrGNUAddrBase   dwarf.Attr = 0x2133
)

// Columns of a package's index.
const (
	columnInfo       = 1
	columnAbbrev     = 3
	columnStrOffsets = 6
	columnRngLists   = 8
)

func number(e *dwarf.Entry, attrs ...dwarf.Attr) uint64 {
	for _, attr := range attrs {
		if n, ok := e.Val(attr).(int64); ok {
			return uint64(n)
		}
	}
	return 0
}

// findBody returns the unit that a skeleton stands for, from a .dwp or .dwo file.
func (u *unit) findBody() (*unit, error) {
	name := cmp.Or(u.text(u.root, dwarf.AttrDwoName), u.text(u.root, attrGNUSplitName))
	d := u.owner
	if name == "" || d.companions.Split == nil {
		return u, nil
	}
	if !path.IsAbs(name) {
		name = path.Join(u.text(u.root, dwarf.AttrCompDir), name)
	}
	var body *unit
	accept := func(f *elffile.File) bool {
		body = u.splitFrom(f)
		return body != nil
	}
	if d.dwp == nil {
		d.dwp = d.companions.Split(d.companions.Package, accept)
	} else {
		accept(d.dwp)
	}
	if body == nil && d.companions.Split(name, accept) == nil {
		return nil, fmt.Errorf("%s is missing or of another build, so its inlined calls are not shown", name)
	}
	return body, nil
}

func (u *unit) id() uint64 { return cmp.Or(u.splitID, number(u.root, attrGNUSplitID)) }

// splitFrom returns the skeleton's other half, if the file has it.
func (u *unit) splitFrom(f *elffile.File) *unit {
	parts, ok := packageRow(f, u.id())
	if !ok {
		return nil
	}
	info := f.Open(".debug_info.dwo")
	for offset := parts[columnInfo]; offset < info.Size(); {
		h, err := readHeader(info, offset)
		if err != nil || h.size > maxUnit {
			return nil
		}
		if h.version < 5 || h.splitID == u.id() {
			if body := u.openSplit(f, info, offset, h, parts); body != nil && body.id() == u.id() {
				return body
			}
		}
		offset += h.size
	}
	return nil
}

func (u *unit) openSplit(f *elffile.File, info *elffile.Reader, offset uint64, h header, parts map[uint64]uint64) *unit {
	section := func(name string, column, header uint64) []byte {
		data, _ := f.Open(name).All()
		if h.version < 5 {
			header = 0
		}
		return decode.From(data, parts[column]+header)
	}
	outer, _ := u.owner.tables()
	base, _ := u.root.Val(dwarf.AttrLowpc).(uint64)
	// A split unit has no base attributes: its tables start behind their headers.
	t := tables{
		str:        section(".debug_str.dwo", 0, 0),
		strOffsets: section(".debug_str_offsets.dwo", columnStrOffsets, 8),
		rngLists:   section(".debug_rnglists.dwo", columnRngLists, 12),
		ranges:     decode.From(outer.ranges, number(u.root, attrGNURangesBase)),
		addr:       rebase(decode.From(outer.addr, number(u.root, dwarf.AttrAddrBase, attrGNUAddrBase)), base, u.owner.file.Word),
	}
	located := h
	located.abbrev += parts[columnAbbrev]
	abbrevs, err1 := readAbbrevs(f.Open(".debug_abbrev.dwo"), located, func(uint64) bool { return true })
	raw, err2 := info.Read(offset, h.size)
	if err1 != nil || err2 != nil {
		return nil
	}
	body := &unit{header: h, owner: u.owner, offset: offset, base: base}
	body.contents = sync.OnceValues(body.scan)
	if body.data, body.root, err1 = isolate(raw, h, abbrevs, nil, t); err1 != nil {
		return nil
	}
	return body
}

// rebase subtracts the skeleton's low address from a table of addresses. The
// split unit's range lists count from that address, which it does not have,
// so debug/dwarf counts them from 0; this makes its other addresses agree.
func rebase(table []byte, base uint64, word int) []byte {
	if base == 0 {
		return table
	}
	const mostPerUnit = 8 << 20
	var rebased []byte
	for c := decode.At(decode.Clip(table, 0, mostPerUnit), 0); c.More(); {
		rebased = binary.LittleEndian.AppendUint64(rebased, c.Uint(word)-base)[:len(rebased)+word]
	}
	return rebased
}

// packageRow returns where a unit's parts start in each section of a .dwp
// file. In a .dwo file, which has no index, they all start at 0.
func packageRow(f *elffile.File, id uint64) (map[uint64]uint64, bool) {
	index, _ := f.Open(".debug_cu_index").All()
	if index == nil {
		return nil, true
	}
	c := decode.At(index, 4)
	columns, _, slots := c.Uint(4), c.Uint(4), c.Uint(4)
	ids, rows := c.Bytes(8*slots), c.Bytes(4*slots)
	offsets := decode.From(index, c.Offset())
	for slot := uint64(0); slot < slots && !c.Failed && columns <= 16; slot++ {
		if row := decode.Uint(rows, 4*slot, 4); row != 0 && decode.Uint(ids, 8*slot, 8) == id {
			parts := map[uint64]uint64{}
			for column := range columns {
				parts[decode.Uint(offsets, 4*column, 4)] = decode.Uint(offsets, 4*(row*columns+column), 4)
			}
			return parts, true
		}
	}
	return nil, false
}
