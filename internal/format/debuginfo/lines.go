package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"

	"gostack/internal/format/decode"
)

// A lineTable is one unit's line program, run once.
type lineTable struct {
	rows  []row
	files []*dwarf.LineFile
}

// A row holds from its address to the next row's. One without a file ends a sequence.
type row struct {
	addr uint64
	file *dwarf.LineFile
	line int
}

// maxRows bounds one unit's line table.
const maxRows = 8 << 20

func (u *unit) readLines(head, abbrevs []byte, t tables) (*lineTable, error) {
	offset, ok := u.root.Val(dwarf.AttrStmtList).(int64)
	if !ok {
		return nil, nil
	}
	start, err := u.owner.line.Read(uint64(offset), 12)
	if err != nil {
		return nil, err
	}
	c := decode.At(start, 0)
	length, _ := c.Length()
	program, err := u.owner.line.Read(uint64(offset), c.Offset()+length)
	if err != nil {
		return nil, err
	}
	if !saneCounts(program) {
		return nil, errors.New("a line table's header is damaged")
	}
	data, root, err := isolate(head, u.header, abbrevs, program, t)
	if err != nil {
		return nil, err
	}
	reader, err := data.LineReader(&dwarf.Entry{Offset: root.Offset, Tag: root.Tag, Field: []dwarf.Field{
		{Attr: dwarf.AttrStmtList, Val: int64(0)},
		{Attr: dwarf.AttrCompDir, Val: u.text(root, dwarf.AttrCompDir)},
	}})
	if err != nil || reader == nil {
		return nil, err
	}
	return runLines(reader)
}

// saneCounts checks the counts of directories and files in a DWARF 5 header.
// debug/dwarf allocates for them unseen, and running out of memory is fatal.
func saneCounts(program []byte) bool {
	c := decode.At(program, 0)
	_, offsetSize := c.Length()
	if c.Uint(2) < 5 {
		return true
	}
	c.Bytes(2 + uint64(offsetSize) + 5)
	c.Bytes(uint64(c.Byte()) - 1)
	for range 2 {
		forms := make([]uint64, c.Byte())
		for i := range forms {
			c.ULEB()
			forms[i] = c.ULEB()
		}
		count := c.ULEB()
		if count > uint64(len(program)) {
			return false
		}
		for ; count > 0 && !c.Failed; count-- {
			for _, form := range forms {
				skipForm(&c, form, offsetSize)
			}
		}
	}
	return !c.Failed
}

// skipForm passes a value in one of the forms that a line table's header may use.
func skipForm(c *decode.Cursor, form uint64, offsetSize int) {
	switch form {
	case formString:
		c.CString()
	case formStrp, formLineStrp, formStrpSup:
		c.Uint(offsetSize)
	case formUdata, formStrx:
		c.ULEB()
	case formBlock:
		c.Bytes(c.ULEB())
	case formData1:
		c.Bytes(1)
	case formData2:
		c.Bytes(2)
	case formData4:
		c.Bytes(4)
	case formData8:
		c.Bytes(8)
	case formData16:
		c.Bytes(16)
	default:
		c.Failed = true
	}
}

func runLines(reader *dwarf.LineReader) (*lineTable, error) {
	table := &lineTable{}
	var entry dwarf.LineEntry
	var err error
	for sequence := 0; ; {
		if err = reader.Next(&entry); err != nil || len(table.rows) == maxRows {
			table.rows = table.rows[:sequence]
			break
		}
		// Of several rows at one address, the last describes the instruction.
		if n := len(table.rows); n > sequence && table.rows[n-1].addr == entry.Address {
			table.rows = table.rows[:n-1]
		}
		if !entry.EndSequence {
			table.rows = append(table.rows, row{entry.Address, entry.File, entry.Line})
			continue
		}
		table.rows = append(table.rows, row{addr: entry.Address})
		if first := table.rows[sequence].addr; first == 0 || first >= entry.Address {
			table.rows = table.rows[:sequence] // code that the linker discarded
		}
		sequence = len(table.rows)
	}
	table.files = reader.Files()
	// Where one sequence ends and another starts, the end comes first.
	slices.SortStableFunc(table.rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(a.addr, b.addr), cmp.Compare(min(a.line, 1), min(b.line, 1)))
	})
	if err == nil {
		return table, fmt.Errorf("a line table is past the limit of %d rows", maxRows)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return table, err
}

// at returns the position of an address. t may be nil.
func (t *lineTable) at(addr uint64) Call {
	if t == nil {
		return Call{}
	}
	i := sort.Search(len(t.rows), func(i int) bool { return t.rows[i].addr > addr })
	if i == 0 || t.rows[i-1].file == nil || t.rows[i-1].line <= 0 {
		return Call{}
	}
	return Call{File: t.rows[i-1].file.Name, Line: t.rows[i-1].line}
}

// position returns a position given by file number. t may be nil.
func (t *lineTable) position(file, line int64) Call {
	if t == nil || file < 0 || file >= int64(len(t.files)) || t.files[file] == nil || line <= 0 {
		return Call{}
	}
	return Call{File: t.files[file].Name, Line: int(line)}
}
