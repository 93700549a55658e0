package debuginfo

import (
	"errors"
	"math"
	"sort"

	"gostack/internal/format/decode"
)

// A position is a line of a source file. Either part may be unknown.
type position struct {
	file string
	line uint64
}

// call returns the position as a Call, which has both parts or neither.
func (p position) call() Call {
	if p.file == "" || p.line == 0 || p.line > math.MaxInt32 {
		return Call{}
	}
	return Call{File: p.file, Line: int(p.line)}
}

// A lineTable is one unit's line program. Keeping its rows would cost more than
// running it, so it keeps a few of them, from which to run the program again.
type lineTable struct {
	lineHeader
	steps [256]step
	// sequences are owned by indexes of marks.
	sequences spans
	// marks has, for each sequence, its first row, every markEvery-th after it, and its last.
	marks [][]row
}

const markEvery = 64

// readLines returns nil for a unit that has no line table.
func (u *unit) readLines() (*lineTable, error) {
	offset := u.root[attrLines]
	if !offset.present() {
		return nil, nil
	}
	const longestLength = 12
	start, err := u.owner.line.Read(offset.number, longestLength)
	if err != nil {
		return nil, err
	}
	c := decode.At(start, 0)
	length, _ := c.Length()
	program, err := u.owner.line.Read(offset.number, c.Offset()+length)
	if err != nil {
		return nil, err
	}
	header, err := u.parseLineHeader(program)
	if err != nil {
		return nil, err
	}
	t := &lineTable{lineHeader: header}
	t.prepareSteps()
	err = t.findSequences()
	t.sequences = t.sequences.sorted()
	return t, err
}

func (t *lineTable) findSequences() error {
	for next := t.firstInstruction; next < uint64(len(t.program)); {
		var marks []row
		r := row{file: 1, line: 1, next: next}
		for rows := 1; !r.ends; rows = markEvery {
			if !t.advance(&r, rows) {
				return errors.New("a line table is cut short")
			}
			marks = append(marks, r)
		}
		next = r.next
		if code := (span{marks[0].addr, r.addr, uint64(len(t.marks))}); !code.discarded() {
			t.sequences = append(t.sequences, code)
			t.marks = append(t.marks, marks)
		}
	}
	return nil
}

// at returns the position of an address, in the function that starts at a
// position. t may be nil.
func (t *lineTable) at(addr uint64, function position) position {
	if t == nil {
		return position{}
	}
	marks := t.sequenceOf(addr, function)
	after := sort.Search(len(marks), func(i int) bool { return marks[i].addr > addr })
	if after == 0 {
		return position{}
	}
	// Of several rows at one address, the last describes the instruction.
	found := marks[after-1]
	for r := found; !r.ends && t.advance(&r, 1) && r.addr <= addr; {
		found = r
	}
	return position{t.file(found.file), found.line}
}

// sequenceOf returns the marks of the sequence that holds an address. Identical
// functions that the linker folded each keep their sequence, and the one that
// belongs to a function is the first to begin at or after its declaration.
func (t *lineTable) sequenceOf(addr uint64, function position) []row {
	var best []row
	var nearest uint64
	for sequence := range t.sequences.holding(addr) {
		marks := t.marks[sequence.owner]
		// A sequence that begins before the declaration wraps around to a great distance.
		distance := uint64(uint32(marks[0].line - function.line))
		if function.file != "" && function.file != t.file(marks[0].file) {
			distance += 1 << 32
		}
		if best == nil || function.line != 0 && distance < nearest {
			best, nearest = marks, distance
		}
	}
	return best
}

// file returns the path of a file by its number, or "". t may be nil.
func (t *lineTable) file(number uint64) string {
	if t == nil || number >= uint64(len(t.files)) {
		return ""
	}
	file := t.files[number]
	name := t.unit.text(file.name, t.program)
	if name == "" || file.directory >= uint64(len(t.directories)) {
		return name
	}
	directory := t.unit.text(t.directories[file.directory].name, t.program)
	if t.version < 5 {
		directory = inDirectory(t.unit.text(t.unit.root[attrCompDir], t.unit.raw), directory)
	}
	return inDirectory(directory, name)
}
