package perfmap

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
)

const (
	// MaxEntries bounds the memory for one map. Later entries push out the oldest.
	MaxEntries = 2 << 20
	maxLine    = 4096
)

type entry struct {
	start, size uint64
	name        string
}

// A Map holds the entries read so far. The zero value is empty.
type Map struct {
	entries []entry
	// Offset is how far the file has been read, in whole lines.
	Offset int64
}

// Read adds the lines of r, and skips those that make no sense. A last line
// without a newline may be half written, and is left for the next time.
func (m *Map) Read(r io.Reader) {
	lines := bufio.NewReaderSize(r, maxLine)
	for long := false; ; {
		line, err := lines.ReadSlice('\n')
		full := errors.Is(err, bufio.ErrBufferFull)
		if err != nil && !full {
			return
		}
		if !long {
			m.add(bytes.TrimSpace(line))
		}
		m.Offset += int64(len(line))
		long = full
	}
}

func (m *Map) add(line []byte) {
	var numbers [2]uint64
	for i := range numbers {
		field, rest, _ := bytes.Cut(line, []byte(" "))
		n, err := strconv.ParseUint(string(bytes.TrimPrefix(field, []byte("0x"))), 16, 64)
		if err != nil {
			return
		}
		numbers[i] = n
		line = bytes.TrimLeft(rest, " ")
	}
	if len(line) == 0 {
		return
	}
	if len(m.entries) == MaxEntries {
		m.entries = slices.Delete(m.entries, 0, MaxEntries/2)
	}
	m.entries = append(m.entries, entry{numbers[0], numbers[1], string(line)})
}

// Name returns the name of the code at an address, or "". A JIT reuses its
// memory, so the last entry wins.
func (m *Map) Name(addr uint64) string {
	for i := len(m.entries) - 1; i >= 0; i-- {
		if e := &m.entries[i]; addr >= e.start && addr-e.start < e.size {
			return e.name
		}
	}
	return ""
}
