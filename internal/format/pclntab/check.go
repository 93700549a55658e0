package pclntab

// Go changes these layouts without changing the table's magic number, and
// bytes that are read by the wrong layout still give names and lines. So Open
// believes a layout only after testing it against facts that hold in every
// release. One layout serves all functions, so the first few are proof enough.

import (
	"errors"
	"fmt"
	"path"

	"gostack/internal/format/decode"
	"gostack/internal/format/elffile"
)

// sampleSize is how many functions a fact is tested on.
const sampleSize = 32

// sample returns the first functions of some kind.
func (t *Table) sample(wanted func(Func) bool) []Func {
	var sample []Func
	for i := 0; i < t.count && len(sample) < sampleSize; i++ {
		if fn := t.function(i); wanted(fn) {
			sample = append(sample, fn)
		}
	}
	return sample
}

// holds tests a fact on a sample. It allows a few exceptions, since hand-written
// assembly may be odd, whereas a wrong layout fails nearly everywhere.
func holds(fact func(Func) bool, sample []Func) bool {
	exceptions := 0
	for _, fn := range sample {
		if !fact(fn) {
			exceptions++
		}
	}
	return exceptions <= len(sample)/8
}

// checkFunctions tests what a walk needs: names, frame sizes and flags.
func (t *Table) checkFunctions() error {
	sample := t.sample(Func.isGo)
	if len(sample) == 0 || !holds(Func.hasSoundFrameSizes, sample) {
		return errors.New("its frame sizes do not fit its functions")
	}
	if !holds(Func.hasSoundName, sample) {
		return errors.New("its names do not fit its functions")
	}
	known := []struct {
		name  string
		flags byte
	}{
		{"runtime.main", 0},
		{"runtime.goexit", flagOutermost},
		{"runtime.systemstack", flagWritesSP},
	}
	for _, want := range known {
		// A module that is linked against a shared runtime has none of them.
		if fn, ok := t.Named(want.name); ok && fn.flags()&(flagOutermost|flagWritesSP) != want.flags {
			return fmt.Errorf("%s has the flags %#x", want.name, fn.flags())
		}
	}
	return nil
}

// checkLines tests the source positions, and finds the funcdata.
func (t *Table) checkLines(f *elffile.File, m *moduledata) error {
	if !holds(Func.hasSoundLines, t.sample(Func.isGo)) {
		return errors.New("its lines do not fit its functions")
	}
	if fn, ok := t.Named("runtime.main"); ok && path.Base(fn.call(fn.declaration(), fn.Start).File) != "proc.go" {
		return errors.New("its files do not fit its functions")
	}
	// A program that was compiled without inlining has only its stack maps to go by.
	inlining := t.sample(Func.mentionsInlining)
	mapped := t.sample(Func.mentionsStackMaps)
	for _, addr := range m[firstMovingWord:] {
		t.funcdata = f.At(addr)
		t.hasStackMaps = len(mapped) > 0 && holds(Func.hasSoundStackMaps, mapped)
		if holds(Func.hasSoundInlineTree, inlining) && (len(inlining) > 0 || t.hasStackMaps) {
			return nil
		}
	}
	t.hasStackMaps = false
	return errors.New("its inlined calls were not found")
}

// isName refuses 0 too: only one function has that name, but many fields are mostly 0.
func (t *Table) isName(offset uint64) bool { return offset != 0 && startsString(t.names, offset) }

func (f Func) hasSoundName() bool {
	return f.table.text+f.field(entryField) == f.Start && f.table.isName(f.field(nameField))
}

// hasSoundFrameSizes tests that the function is entered without a frame, that
// its frames are whole words, and that the table ends inside it.
func (f Func) hasSoundFrameSizes() bool {
	sizes := f.field(frameSizesField)
	for _, size := range f.runs(sizes) {
		if size%int64(f.table.arch.Word) != 0 {
			return false
		}
	}
	return f.value(sizes, f.Start) == 0 && f.endOf(sizes) <= f.End
}

// hasSoundLines tests that files and lines cover the same code as frame sizes
// do, and that the code starts in a file, on the line of its declaration.
func (f Func) hasSoundLines() bool {
	end := f.endOf(f.field(frameSizesField))
	if f.endOf(f.field(filesField)) != end || f.endOf(f.field(linesField)) != end {
		return false
	}
	file, hasFile := f.fileAt(f.Start)
	if !hasFile || !startsString(f.table.files, file) {
		return false
	}
	line := f.value(f.field(linesField), f.Start)
	// A function without a prologue starts with a statement, which may be inlined.
	return line >= int64(max(f.declaration().line, 1)) || f.value(f.inlineIndexes(), f.Start) >= 0
}

func (f Func) mentionsInlining() bool {
	_, hasTree := f.inlineTree()
	return f.isGo() && (hasTree || f.inlineIndexes() != 0)
}

// hasSoundInlineTree tests that each inlined call has a name, and is made
// inside the function, either by the function itself or by an earlier node.
func (f Func) hasSoundInlineTree() bool {
	// Testing a node reads the pc table again, so a hostile one could cost its square.
	const maxTested = 16
	indexes := f.inlineIndexes()
	tested := 0
	for _, index := range f.runs(indexes) {
		if index < 0 {
			continue
		}
		call, ok := f.inlinedCall(index)
		if !ok || !f.table.isName(call.name) || call.site >= f.End || f.value(indexes, call.site) >= index {
			return false
		}
		tested++
		if tested == maxTested {
			break
		}
	}
	return tested > 0
}

func (f Func) mentionsStackMaps() bool {
	_, hasMaps := f.dataOffset(LocalsMaps)
	return f.isGo() && hasMaps && f.pcTable(StackMapIndex) != 0
}

// hasSoundStackMaps tests that there is a map for each index that the code
// has, and that the maps fit in the frame.
func (f Func) hasSoundStackMaps() bool {
	var lastIndex, frameSize int64
	for _, index := range f.runs(f.pcTable(StackMapIndex)) {
		lastIndex = max(lastIndex, index)
	}
	for _, size := range f.runs(f.field(frameSizesField)) {
		frameSize = max(frameSize, size)
	}
	// The compiler may have dropped the code that used the last maps.
	const maxUnused = 16
	maps := f.data(LocalsMaps)
	count := int64(decode.Uint(maps, 0, 4))
	words := int64(decode.Uint(maps, 4, 4))
	return count > lastIndex && count <= lastIndex+maxUnused && words*int64(f.table.arch.Word) <= frameSize
}

// endOf returns the address at which a pc table ends.
func (f Func) endOf(table uint64) uint64 {
	last := f.Start
	for end := range f.runs(table) {
		last = end
	}
	return last
}

// startsString reports whether an offset is the start of one in a list of
// zero-terminated strings.
func startsString(list []byte, offset uint64) bool {
	return offset < uint64(len(list)) && list[offset] != 0 && (offset == 0 || list[offset-1] == 0)
}
