package debuginfo

import (
	"errors"
	"path"

	"gostack/internal/format/decode"
)

// A lineHeader says how to run a line program, and lists its files.
type lineHeader struct {
	encoding
	unit *unit
	// program includes this header.
	program          []byte
	firstInstruction uint64

	instructionSize uint64
	// An opcode from firstSpecial on adds a row, and holds the steps of both
	// its address and its line.
	firstSpecial, lineRange byte
	lineBase                int64
	// operandCounts is for the opcodes from 1 up to firstSpecial.
	operandCounts []byte

	directories, files []pathEntry
}

// A pathEntry is a directory, or a file with the number of its directory.
type pathEntry struct {
	name      value
	directory uint64
}

// maxPaths bounds the directories, and the files, of one line table.
const maxPaths = 1 << 20

func (u *unit) parseLineHeader(program []byte) (lineHeader, error) {
	h := lineHeader{encoding: u.encoding, unit: u, program: program}
	c := decode.At(program, 0)
	_, h.offsetSize = c.Length()
	h.version = c.Uint(2)
	if h.version >= 5 {
		c.Skip(2) // the sizes of an address and of a segment selector
	}
	rest := c.Uint(h.offsetSize)
	h.firstInstruction = c.Offset() + rest
	h.instructionSize = c.Uint(1)
	if h.version >= 4 {
		c.Skip(1) // operations in an instruction, which is 1 on our machines
	}
	c.Skip(1) // whether rows start as statements
	h.lineBase = c.Int(1)
	h.lineRange = c.Byte()
	h.firstSpecial = c.Byte()
	h.operandCounts = c.Bytes(uint64(h.firstSpecial) - 1)
	if h.version >= 5 {
		h.directories = h.readPaths(&c)
		h.files = h.readPaths(&c)
	} else {
		h.directories = readOldPaths(&c, false)
		h.files = readOldPaths(&c, true)
	}
	if c.Failed || h.version < 2 || h.version > 5 || h.lineRange == 0 || h.firstInstruction > uint64(len(program)) {
		return lineHeader{}, errors.New("a line table's header is damaged")
	}
	return h, nil
}

// readPaths reads a list of DWARF 5, which first describes its own columns.
func (h *lineHeader) readPaths(c *decode.Cursor) []pathEntry {
	const contentPath, contentDirectory = 1, 2
	type column struct {
		content uint64
		form    form
	}
	columns := make([]column, c.Byte())
	for i := range columns {
		columns[i] = column{c.ULEB(), form(c.ULEB())}
	}
	count := c.ULEB()
	if count > min(maxPaths, uint64(len(h.program))) {
		c.Failed = true
	}
	var paths []pathEntry
	for ; count > 0 && !c.Failed; count-- {
		var p pathEntry
		for _, column := range columns {
			v := h.read(c, column.form)
			switch column.content {
			case contentPath:
				p.name = v
			case contentDirectory:
				p.directory = v.number
			}
		}
		paths = append(paths, p)
	}
	return paths
}

// readOldPaths reads a list from before DWARF 5, which is numbered from 1 and
// ends with an empty name.
func readOldPaths(c *decode.Cursor, ofFiles bool) []pathEntry {
	paths := []pathEntry{{}}
	for len(paths) <= maxPaths {
		p := pathEntry{name: value{formString, c.Offset()}}
		if c.SkipCString() == 0 {
			break
		}
		if ofFiles {
			p.directory = c.ULEB()
			c.ULEB() // the time of the last change
			c.ULEB() // the size
		}
		paths = append(paths, p)
	}
	return paths
}

// inDirectory returns the path of a name, which may be absolute already.
func inDirectory(directory, name string) string {
	if directory == "" || path.IsAbs(name) {
		return name
	}
	return path.Join(directory, name)
}
