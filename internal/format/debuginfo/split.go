package debuginfo

import (
	"fmt"

	"gostack/internal/format/decode"
	"gostack/internal/format/elffile"
)

// findBody returns the unit that a skeleton stands for, from a .dwp or .dwo
// file. Any other unit is its own body.
func (u *unit) findBody() (*unit, error) {
	d := u.owner
	name := u.text(u.root[attrSplitName], u.raw)
	if name == "" || d.companions.Split == nil {
		return u, nil
	}
	name = inDirectory(u.text(u.root[attrCompDir], u.raw), name)
	var body *unit
	accept := func(f *elffile.File) bool {
		body = u.splitFrom(newData(f, Companions{}, ".dwo"))
		return body != nil
	}
	if d.dwp != nil {
		body = u.splitFrom(d.dwp)
	} else if d.companions.Split(d.companions.Package, accept) != nil {
		d.dwp = body.owner
	}
	if body == nil && d.companions.Split(name, accept) == nil {
		return nil, fmt.Errorf("%s is missing or of another build, so its inlined calls are not shown", name)
	}
	return body, nil
}

// splitFrom returns the skeleton's other half, if a file has it.
func (u *unit) splitFrom(file *Data) *unit {
	parts, listed := packageRow(file.cuIndex(), u.splitID)
	if !listed {
		return nil
	}
	for offset := parts[columnInfo]; offset < file.info.Size(); {
		h, err := file.readHeader(offset)
		if err != nil {
			return nil
		}
		offset += h.size
		// Before DWARF 5 the id is not in the header, but in the root entry.
		if h.version >= 5 && h.splitID != u.splitID {
			continue
		}
		h.abbrevOffset += parts[columnAbbrev]
		body, err := file.open(h, wholeUnit)
		if err != nil || body.splitID != u.splitID {
			continue
		}
		body.strOffsetsBase += parts[columnStrOffsets]
		body.rngListsBase += parts[columnRngLists]
		body.linked = u.owner
		body.base = u.base
		body.addrBase = u.addrBase
		body.rangesBase = u.root[attrSplitRangesBase].number
		return body
	}
	return nil
}

// Columns of a package's index.
const (
	columnInfo       = 1
	columnAbbrev     = 3
	columnStrOffsets = 6
	columnRngLists   = 8
)

// packageRow returns where a unit's parts start in each section of a .dwp
// file, by column. In a .dwo file, which has no index, they all start at 0.
func packageRow(index []byte, id uint64) (parts map[uint64]uint64, listed bool) {
	if len(index) == 0 {
		return nil, true
	}
	const versionSize, maxColumns = 4, 16
	c := decode.At(index, versionSize)
	columns := c.Uint(4)
	c.Skip(4) // the number of units
	slots := c.Uint(4)
	ids, rows := c.Bytes(8*slots), c.Bytes(4*slots)
	if c.Failed || columns > maxColumns {
		return nil, false
	}
	// The first row of this table names the columns.
	table := decode.From(index, c.Offset())
	for slot := range slots {
		row := decode.Uint(rows, 4*slot, 4)
		if row == 0 || decode.Uint(ids, 8*slot, 8) != id {
			continue
		}
		parts = map[uint64]uint64{}
		for column := range columns {
			parts[decode.Uint(table, 4*column, 4)] = decode.Uint(table, 4*(row*columns+column), 4)
		}
		return parts, true
	}
	return nil, false
}
