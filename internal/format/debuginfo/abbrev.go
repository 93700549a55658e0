package debuginfo

import (
	"debug/dwarf"
	"errors"

	"gostack/internal/format/decode"
	"gostack/internal/format/elffile"
)

// An abbrev is the shape that some entries share.
type abbrev struct {
	tag         dwarf.Tag
	hasChildren bool
	fields      []field
	// size is that of all the fields together, or variableSize.
	size int
}

// A field is one attribute of a shape.
type field struct {
	attr attr
	form form
	size int8
	// constant is the value of formImplicitConst, which entries do not repeat.
	constant uint64
}

// abbrevs is a unit's table of shapes, by code. Compilers number them from 1.
type abbrevs []*abbrev

// Limits on one table, far above what compilers write.
const (
	maxAbbrevBytes = 16 << 20
	maxAbbrevCode  = 1 << 18
	maxFields      = 256
)

// allCodes asks readAbbrevs for a whole table. No shape has this code.
const allCodes = 0

// readAbbrevs reads the table at an offset: all of it, or the shape with one code.
func readAbbrevs(section *elffile.Reader, offset uint64, e encoding, wanted uint64) (abbrevs, error) {
	// The table does not state its size, and the section may be compressed.
	for size := uint64(8 << 10); size <= maxAbbrevBytes; size *= 8 {
		data, err := section.Read(offset, size)
		if err != nil {
			return nil, err
		}
		if table, whole := parseAbbrevs(data, e, wanted); whole {
			return table, nil
		}
		if uint64(len(data)) < size {
			break
		}
	}
	return nil, errors.New("a DWARF abbreviation table is damaged")
}

func parseAbbrevs(data []byte, e encoding, wanted uint64) (table abbrevs, whole bool) {
	c := decode.At(data, 0)
	scratch := make([]field, 0, 32)
	for code := c.ULEB(); code != 0; code = c.ULEB() {
		shape := parseAbbrev(&c, e, scratch)
		if c.Failed || code > maxAbbrevCode || len(shape.fields) > maxFields {
			return nil, false
		}
		if wanted != allCodes && code != wanted {
			continue
		}
		if missing := int(code) + 1 - len(table); missing > 0 {
			table = append(table, make(abbrevs, missing)...)
		}
		table[code] = &abbrev{shape.tag, shape.hasChildren, append([]field(nil), shape.fields...), shape.size}
		if code == wanted {
			break
		}
	}
	return table, !c.Failed
}

// parseAbbrev appends the shape's fields to scratch.
func parseAbbrev(c *decode.Cursor, e encoding, scratch []field) abbrev {
	shape := abbrev{tag: dwarf.Tag(c.ULEB()), hasChildren: c.Byte() != 0, fields: scratch}
	for len(shape.fields) <= maxFields {
		name, stored := c.ULEB(), form(c.ULEB())
		if name == 0 && stored == 0 {
			break
		}
		f := field{attr: attrOf(dwarf.Attr(name)), form: stored, size: int8(e.size(stored))}
		if stored == formImplicitConst {
			f.constant = uint64(c.SLEB())
		}
		shape.fields = append(shape.fields, f)
		if f.size == variableSize || shape.size == variableSize {
			shape.size = variableSize
		} else {
			shape.size += int(f.size)
		}
	}
	return shape
}
