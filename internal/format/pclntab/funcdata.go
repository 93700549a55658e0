package pclntab

import "gostack/internal/format/decode"

// A PCTable is one of the further tables that give a value to each address of
// a function. The numbers are the runtime's PCDATA constants.
type PCTable uint8

// These have had their numbers since Go 1.16.
const (
	UnsafePoint     PCTable = 0
	StackMapIndex   PCTable = 1
	inlineTreeIndex PCTable = 2
)

// A Data is one of the things that the compiler records about a whole
// function. The numbers are the runtime's FUNCDATA constants.
type Data uint8

// These have had their numbers since Go 1.16.
const (
	ArgsMaps        Data = 0
	LocalsMaps      Data = 1
	StackObjects    Data = 2
	inlineTree      Data = 3
	OpenCodedDefers Data = 4
)

// pcTable returns the offset of a pc table, or 0.
func (f Func) pcTable(which PCTable) uint64 {
	if f.field(tableCountField) <= uint64(which) {
		return 0
	}
	return f.field(f.tail() + 4 + 4*uint64(which))
}

// PCData returns an address's value in a table, or -1 if it has none.
func (f Func) PCData(which PCTable, addr uint64) int64 { return f.value(f.pcTable(which), addr) }

// dataOffset returns where something lies in the table's funcdata.
func (f Func) dataOffset(which Data) (offset uint64, ok bool) {
	const absent = 0xffffffff
	if decode.Uint(f.record, f.tail()+3, 1) <= uint64(which) {
		return 0, false
	}
	offset = f.field(f.tail() + 4 + 4*(f.field(tableCountField)+uint64(which)))
	return offset, offset != absent
}

func (f Func) data(which Data) []byte {
	offset, ok := f.dataOffset(which)
	if !ok {
		return nil
	}
	return decode.From(f.table.funcdata, offset)
}

// HasFuncData reports whether FuncData can be believed when it returns nil.
func (t *Table) HasFuncData() bool { return t.hasStackMaps }

// FuncData returns the file's bytes from the start of some data on, since only
// the data itself tells its length. It returns nil if the function has none.
func (f Func) FuncData(which Data) []byte {
	if !f.table.hasStackMaps {
		return nil
	}
	return f.data(which)
}

// A StackMap says which words of a frame's arguments or locals hold pointers
// that the function will still use.
type StackMap struct {
	// Words is how many it covers. Locals end at the frame's top, below the
	// saved frame pointer, and arguments start at their lowest address.
	Words uint64
	bits  []byte
}

// Live reports whether a word holds such a pointer.
func (m StackMap) Live(word uint64) bool {
	return word < m.Words && m.bits[word/8]>>(word%8)&1 != 0
}

// StackMap returns one of ArgsMaps or LocalsMaps, at an address inside a call.
func (f Func) StackMap(which Data, addr uint64) (StackMap, bool) {
	maps := f.FuncData(which)
	// The prologue has no index, and the first map is for the entry.
	index := uint64(max(f.PCData(StackMapIndex, addr), 0))
	m := StackMap{Words: decode.Uint(maps, 4, 4)}
	size := (m.Words + 7) / 8
	m.bits = decode.Slice(maps, 8+index*size, size)
	if index >= decode.Uint(maps, 0, 4) || uint64(len(m.bits)) != size {
		return StackMap{}, false
	}
	return m, true
}

// ArgsSize returns the bytes that callers reserve for the function's arguments
// and results. It is negative where only the caller knows, as for reflect's stubs.
func (f Func) ArgsSize() int64 { return int64(int32(f.field(argsField))) }

// FrameSize returns how far the function has lowered the stack pointer at an
// address, or -1. A return address that the call pushed is not counted.
func (f Func) FrameSize(addr uint64) int64 { return f.value(f.field(frameSizesField), addr) }

// Defers reports whether the function has a defer statement.
func (f Func) Defers() bool { return f.field(deferReturnField) != 0 }
