package core

import (
	"bytes"
	"cmp"
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gostack/internal/format/decode"
	"gostack/internal/format/elffile"
	"gostack/internal/source"
)

// This file is for a core without NT_FILE. The auxiliary vector leads to the
// program, and the program's dynamic segment to the loader's list of libraries.

// maxLibraries bounds a list that damage has made long.
const maxLibraries = 1 << 14

// recoverFiles returns the ranges that NT_FILE would have had for the program
// and its libraries.
func (c *Core) recoverFiles() []fileRange {
	program, bias := c.imageHolding(c.auxv.Get(source.AuxProgramHeaders))
	if program == nil {
		return nil
	}
	ranges := c.rangesOf(program, bias, c.startedAs())
	for _, l := range c.libraries(program, bias) {
		// The program and the vdso are in the list too, but have no path there.
		if !strings.Contains(l.path, "/") || l.bias == bias && bias != 0 {
			continue
		}
		if header, at := c.imageHolding(l.dynamic); header != nil && at == l.bias {
			ranges = append(ranges, c.rangesOf(header, l.bias, l.path)...)
		}
	}
	return inOrder(ranges)
}

// imageHolding returns the header and the load bias of the image that has an
// address in one of its segments, or nil.
func (c *Core) imageHolding(addr uint64) (header *elffile.File, bias uint64) {
	// An image has a handful of segments, and may have gaps between them.
	const maxSegmentsBelow = 32
	above, _ := slices.BinarySearchFunc(c.loads, addr+1, func(s segment, addr uint64) int { return cmp.Compare(s.addr, addr) })
	for _, load := range slices.Backward(c.loads[max(above-maxSegmentsBelow, 0):above]) {
		header := c.loadedHeader(load.addr)
		if header == nil {
			continue
		}
		first, _ := header.Extent()
		bias := load.addr - first
		if slices.ContainsFunc(header.Segments, func(s elffile.Segment) bool { return s.Holds(addr - bias) }) {
			return header, bias
		}
	}
	return nil, 0
}

// rangesOf returns the pages that a loader maps from a file.
func (c *Core) rangesOf(f *elffile.File, bias uint64, path string) (ranges []fileRange) {
	inPage := cmp.Or(c.auxv.Get(source.AuxPageSize), headerSize) - 1
	for _, s := range f.Segments {
		if s.Type == elf.PT_LOAD && s.FileSize > 0 {
			start := bias + s.Addr
			ranges = append(ranges, fileRange{start &^ inPage, (start + s.FileSize + inPage) &^ inPage, s.Offset &^ inPage, path})
		}
	}
	return ranges
}

// startedAs returns the path that the program was started by.
func (c *Core) startedAs() string {
	path := c.text(c.auxv.Get(source.AuxExecutableName))
	// For a script that path is the script's, and its interpreter is put before it.
	args := strings.Fields(c.args)
	for i := 1; i < min(len(args), 3); i++ {
		cutShort := i == len(args)-1 && len(c.args) >= argsSize-1
		if args[0] != path && (args[i] == path || cutShort && strings.HasPrefix(path, args[i])) {
			return args[0]
		}
	}
	return cmp.Or(path, c.name)
}

// A library is an entry of the loader's list, a struct link_map.
type library struct {
	path          string
	bias, dynamic uint64
}

// libraries reads the list that glibc and musl keep for debuggers, in each of
// the namespaces that dlmopen has made.
func (c *Core) libraries(program *elffile.File, bias uint64) (all []library) {
	const (
		firstMap, nextNamespace               = 1, 5
		mapBias, mapPath, mapDynamic, nextMap = 0, 1, 2, 3
		withNamespaces                        = 2
	)
	seen := map[uint64]bool{0: true}
	visit := func(addr uint64) bool {
		fresh := !seen[addr] && len(seen) < maxLibraries
		seen[addr] = true
		return fresh
	}
	for debug := c.debugRecord(program, bias); visit(debug); debug = c.field(debug, nextNamespace) {
		for m := c.field(debug, firstMap); visit(m); m = c.field(m, nextMap) {
			all = append(all, library{c.text(c.field(m, mapPath)), c.field(m, mapBias), c.field(m, mapDynamic)})
		}
		if version := uint32(c.field(debug, 0)); version < withNamespaces {
			break
		}
	}
	return all
}

// debugRecord returns the address of the loader's struct r_debug, or 0.
func (c *Core) debugRecord(program *elffile.File, bias uint64) uint64 {
	segment := program.Segment(elf.PT_DYNAMIC)
	if segment == nil {
		return 0
	}
	entries := decode.At(c.memory(segment.Addr+bias, int(min(segment.FileSize, 64<<10))), 0)
	for entries.More() {
		if tag, value := entries.Uint(c.arch.Word), entries.Uint(c.arch.Word); tag == uint64(elf.DT_DEBUG) {
			return value
		}
	}
	return 0
}

// field returns a word of a structure, or 0 if the core lacks it.
func (c *Core) field(structure uint64, index int) uint64 {
	word := c.arch.Word
	return decode.Uint(c.memory(structure+uint64(index*word), word), 0, word)
}

// text returns the string at an address, or "" if the core lacks its end.
func (c *Core) text(addr uint64) string { return decode.String(c.memory(addr, maxPath), 0) }

// anchorPaths makes the paths absolute that the process gave relative to its
// working directory, which a core does not record. It tries the PWD that the
// process started with, the core's directory, and ours. A wrong choice fails
// the check of the file.
func (c *Core) anchorPaths(corePath string) {
	anchored := map[string]string{}
	for i := range c.mappings {
		m := &c.mappings[i]
		if !c.recovered || m.Inode == 0 || filepath.IsAbs(m.Path) {
			continue
		}
		if anchored[m.Path] == "" {
			anchored[m.Path] = anchor(m.Path, c.startingDirectory(), filepath.Dir(corePath), ".")
		}
		m.Path = anchored[m.Path]
	}
}

func anchor(path string, dirs ...string) string {
	for _, dir := range dirs {
		candidate, err := filepath.Abs(filepath.Join(dir, path))
		if _, missing := os.Stat(candidate); dir != "" && err == nil && missing == nil {
			return candidate
		}
	}
	return filepath.Join(dirs[0], path)
}

// startingDirectory returns PWD from the environment, which lies just below the
// program's path at the top of the first stack, or "".
func (c *Core) startingDirectory() string {
	const maxEnvironment = 1 << 20
	top := c.auxv.Get(source.AuxExecutableName)
	stack := holder(c.loads, top)
	if stack == nil {
		return ""
	}
	size := min(top-stack.addr, maxEnvironment)
	_, rest, _ := bytes.Cut(c.memory(top-size, int(size)), []byte("\x00PWD="))
	return cString(rest)
}
