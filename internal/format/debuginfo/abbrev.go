package debuginfo

import (
	"debug/dwarf"
	"encoding/binary"
	"errors"

	"gostack/internal/format/decode"
	"gostack/internal/format/elffile"
)

// References to other entries get attribute codes that DWARF leaves unused.
// godwarf would follow the real ones itself, and for ever if they form a loop.
const (
	attrOrigin        dwarf.Attr = 0x04
	attrSpecification dwarf.Attr = 0x05
)

const (
	formData2         = 0x05
	formData4         = 0x06
	formData8         = 0x07
	formString        = 0x08
	formBlock         = 0x09
	formData1         = 0x0b
	formStrp          = 0x0e
	formUdata         = 0x0f
	formRefAddr       = 0x10
	formStrx          = 0x1a
	formAddrx         = 0x1b
	formStrpSup       = 0x1d
	formData16        = 0x1e
	formLineStrp      = 0x1f
	formImplicitConst = 0x21
	formGNUAddrIndex  = 0x1f01
	formGNUStrIndex   = 0x1f02
)

// maxAbbrevs bounds one unit's abbreviation table.
const maxAbbrevs = 16 << 20

// readAbbrevs returns a unit's abbreviation table, rewritten for a unit that
// stands alone. The table does not state its size.
func readAbbrevs(section *elffile.Reader, h header, keep func(code uint64) bool) ([]byte, error) {
	for size := uint64(8 << 10); size <= maxAbbrevs; size *= 8 {
		data, err := section.Read(h.abbrev, size)
		if err != nil {
			return nil, err
		}
		if table, whole := rewriteAbbrevs(data, h, keep); whole {
			return table, nil
		}
		if uint64(len(data)) < size {
			break
		}
	}
	return nil, errors.New("a DWARF abbreviation table has no end")
}

func rewriteAbbrevs(data []byte, h header, keep func(code uint64) bool) (table []byte, whole bool) {
	c := decode.At(data, 0)
	for code := c.ULEB(); code != 0; code = c.ULEB() {
		start := len(table)
		table = append(binary.AppendUvarint(binary.AppendUvarint(table, code), c.ULEB()), c.Byte())
		for {
			attr, form := c.ULEB(), c.ULEB()
			table = binary.AppendUvarint(binary.AppendUvarint(table, rewriteAttr(attr)), rewriteForm(form, h))
			if form == formImplicitConst {
				from := c.Offset()
				c.SLEB()
				table = append(table, data[from:c.Offset()]...)
			}
			if attr == 0 && form == 0 {
				break
			}
		}
		if !keep(code) {
			table = table[:start]
		}
	}
	return append(table, 0), !c.Failed
}

func rewriteAttr(attr uint64) uint64 {
	switch attr {
	case uint64(dwarf.AttrAbstractOrigin):
		return uint64(attrOrigin)
	case uint64(dwarf.AttrSpecification):
		return uint64(attrSpecification)
	}
	return attr
}

func rewriteForm(form uint64, h header) uint64 {
	switch {
	// As a plain number, a reference into another unit can be told from a local one.
	case form == formRefAddr && h.version > 2 && h.offsetSize == 4:
		return formData4
	case form == formRefAddr:
		return formData8
	// debug/dwarf knows split DWARF only by its later, standard codes.
	case form == formGNUAddrIndex:
		return formAddrx
	case form == formGNUStrIndex:
		return formStrx
	}
	return form
}
