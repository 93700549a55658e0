package debuginfo

import (
	"debug/dwarf"
	"errors"

	"gostack/internal/format/decode"
)

// An attr is one of the attributes that we read, numbered without gaps.
type attr uint8

const (
	attrOther attr = iota
	attrName
	attrLinkageName
	attrOrigin
	attrSpecification
	attrLowPC
	attrHighPC
	attrRanges
	attrDeclFile
	attrDeclLine
	attrDeclColumn
	attrCallFile
	attrCallLine
	attrCallColumn
	attrType
	attrByteSize
	attrMemberOffset

	// Only the root of a unit has these.
	attrLanguage
	attrLines
	attrCompDir
	attrSplitName
	attrSplitID
	attrAddrBase
	attrStrOffsetsBase
	attrRngListsBase
	attrSplitRangesBase

	attrCount
)

// attrCodes includes the vendors' codes that came before the standard ones.
var attrCodes = [...]attr{
	dwarf.AttrName: attrName, dwarf.AttrLinkageName: attrLinkageName,
	dwarf.AttrAbstractOrigin: attrOrigin, dwarf.AttrSpecification: attrSpecification,
	dwarf.AttrLowpc: attrLowPC, dwarf.AttrHighpc: attrHighPC, dwarf.AttrRanges: attrRanges,
	dwarf.AttrDeclFile: attrDeclFile, dwarf.AttrDeclLine: attrDeclLine, dwarf.AttrDeclColumn: attrDeclColumn,
	dwarf.AttrCallFile: attrCallFile, dwarf.AttrCallLine: attrCallLine, dwarf.AttrCallColumn: attrCallColumn,
	dwarf.AttrType: attrType, dwarf.AttrByteSize: attrByteSize, dwarf.AttrDataMemberLoc: attrMemberOffset,
	dwarf.AttrLanguage: attrLanguage, dwarf.AttrStmtList: attrLines, dwarf.AttrCompDir: attrCompDir,
	dwarf.AttrDwoName: attrSplitName, dwarf.AttrAddrBase: attrAddrBase,
	dwarf.AttrStrOffsetsBase: attrStrOffsetsBase, dwarf.AttrRnglistsBase: attrRngListsBase,

	0x2007: attrLinkageName,     // DW_AT_MIPS_linkage_name
	0x2130: attrSplitName,       // DW_AT_GNU_dwo_name
	0x2131: attrSplitID,         // DW_AT_GNU_dwo_id
	0x2132: attrSplitRangesBase, // DW_AT_GNU_ranges_base
	0x2133: attrAddrBase,        // DW_AT_GNU_addr_base
}

func attrOf(code dwarf.Attr) attr {
	if code >= dwarf.Attr(len(attrCodes)) {
		return attrOther
	}
	return attrCodes[code]
}

// An entry holds the attributes of one debugging information entry.
type entry [attrCount]value

// entryAt reads the entry at an offset of the unit. It is empty if there is none.
func (u *unit) entryAt(offset uint64) (e entry) {
	c := decode.At(u.raw, offset)
	code := c.ULEB()
	if offset < u.firstEntry || code >= uint64(len(u.abbrevs)) || u.abbrevs[code] == nil {
		return e
	}
	for _, f := range u.abbrevs[code].fields {
		if f.form == formImplicitConst {
			e[f.attr] = value{f.form, f.constant}
		} else {
			e[f.attr] = u.read(&c, f.form)
		}
	}
	if c.Failed {
		return entry{}
	}
	return e
}

// maxNesting bounds the depth of entries.
const maxNesting = 1024

// A tour passes an entry and all those below it, without decoding any.
type tour struct {
	unit   *unit
	cursor decode.Cursor
	// nextDepth is the depth of the entry at the cursor.
	nextDepth int
	started   bool
	err       error

	// These describe the current entry. The first has depth 0.
	*abbrev
	offset uint64
	depth  int
}

func (u *unit) tour(offset uint64) *tour {
	return &tour{unit: u, cursor: decode.At(u.raw, offset)}
}

// next moves to the next entry. After the last, or at damage, it returns false.
func (t *tour) next() bool {
	for t.cursor.More() && (t.nextDepth > 0 || !t.started) {
		t.started = true
		t.offset, t.depth = t.cursor.Offset(), t.nextDepth
		code := t.cursor.ULEB()
		if code == 0 {
			t.nextDepth--
			continue
		}
		if code >= uint64(len(t.unit.abbrevs)) || t.unit.abbrevs[code] == nil {
			t.err = errors.New("a DWARF entry has an unknown abbreviation")
			return false
		}
		t.abbrev = t.unit.abbrevs[code]
		t.skipFields()
		if t.hasChildren {
			t.nextDepth++
		}
		switch {
		case t.cursor.Failed:
			t.err = errors.New("a DWARF entry is cut short, or has an unknown form")
		case t.nextDepth > maxNesting:
			t.err = errors.New("DWARF entries nest past the limit of 1024")
		}
		return t.err == nil
	}
	return false
}

func (t *tour) skipFields() {
	if t.size != variableSize {
		t.cursor.Skip(uint64(t.size))
		return
	}
	for i := range t.fields {
		if f := &t.fields[i]; f.size != variableSize {
			t.cursor.Skip(uint64(f.size))
		} else {
			t.unit.read(&t.cursor, f.form)
		}
	}
}

// has reports whether the entries of a shape have an attribute.
func (a *abbrev) has(wanted attr) bool {
	for i := range a.fields {
		if a.fields[i].attr == wanted {
			return true
		}
	}
	return false
}
