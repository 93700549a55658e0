// Package kallsyms reads the kernel's list of its own symbols, as /proc/kallsyms
// has it. It does not know which kernel a list is of.
package kallsyms

import (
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
	const (
		usualText    = 16 << 20
		maxText      = 256 << 20
		shortestLine = 12
	)
	// The names share one string, since a kernel has over 100,000 of them.
	var text strings.Builder
	text.Grow(usualText)
	if _, err := io.Copy(&text, io.LimitReader(from, maxText)); err != nil {
		return nil
	}
	table := make(Table, 0, min(strings.Count(text.String(), "\n"), text.Len()/shortestLine))
	for line := range strings.SplitSeq(text.String(), "\n") {
		if symbol, ok := parse(line); ok {
			table = append(table, symbol)
		}
	}
	byAddress := func(a, b Symbol) int { return cmp.Compare(a.Addr, b.Addr) }
	if !slices.IsSortedFunc(table, byAddress) {
		slices.SortStableFunc(table, byAddress)
	}
	return table
}

func parse(line string) (symbol Symbol, ok bool) {
	digits, rest, _ := strings.Cut(line, " ")
	addr, err := strconv.ParseUint(digits, 16, 64)
	// A name that starts with "$" only marks code or data on ARM.
	if err != nil || addr == 0 || len(rest) < 3 || rest[2] == '$' {
		return symbol, false
	}
	name, module, _ := strings.Cut(rest[2:], "\t")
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
