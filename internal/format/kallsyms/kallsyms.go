// Package kallsyms reads the kernel's list of its own symbols, as /proc/kallsyms
// has it. It does not know which kernel a list is of.
package kallsyms

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"slices"
	"sort"
	"strconv"
	"strings"
)

// A Symbol is one line of the list.
type Symbol struct {
	Addr uint64
	Name string
	// Module is in brackets, or "" for the kernel's image.
	Module string
	IsCode bool
}

// A Table has symbols in order of address.
type Table []Symbol

// Read reads a list. The kernel shows every address as 0 to a user who may not
// know it, and the table is then empty, as is that of a list that cannot be read.
func Read(from io.Reader) Table {
	const maxText = 256 << 20
	var table Table
	lines := bufio.NewScanner(io.LimitReader(from, maxText))
	lines.Buffer(make([]byte, 64<<10), 0)
	for lines.Scan() {
		if symbol, ok := parse(lines.Bytes()); ok {
			table = append(table, symbol)
		}
	}
	if lines.Err() != nil {
		return nil
	}
	slices.SortStableFunc(table, func(a, b Symbol) int { return cmp.Compare(a.Addr, b.Addr) })
	return table
}

func parse(line []byte) (symbol Symbol, ok bool) {
	digits, rest, _ := bytes.Cut(line, []byte(" "))
	addr, err := strconv.ParseUint(string(digits), 16, 64)
	// A name that starts with "$" only marks code or data on ARM.
	if err != nil || addr == 0 || len(rest) < 3 || rest[2] == '$' {
		return symbol, false
	}
	name, module, _ := strings.Cut(string(rest[2:]), "\t")
	return Symbol{Addr: addr, Name: name, Module: module, IsCode: strings.IndexByte("tTwW", rest[0]) >= 0}, true
}

// At returns the last symbol at or before an address, or the zero value.
func (t Table) At(addr uint64) Symbol {
	i := sort.Search(len(t), func(i int) bool { return t[i].Addr > addr })
	if i == 0 {
		return Symbol{}
	}
	return t[i-1]
}
