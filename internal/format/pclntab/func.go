package pclntab

import (
	"iter"

	"gostack/internal/format/decode"
)

// A Func is one function of a table.
type Func struct {
	Start, End uint64
	table      *Table
	// record starts with the function's runtime._func.
	record []byte
}

// These are offsets in runtime._func.
const (
	entryField       = 0
	nameField        = 4
	argsField        = 8
	deferReturnField = 12
	frameSizesField  = 16
	filesField       = 20
	linesField       = 24
	tableCountField  = 28
	unitField        = 32
	// startLineField is new in Go 1.20.
	startLineField = 36
)

// These are bits of a function's flags.
const (
	flagOutermost = 1 << 0
	flagWritesSP  = 1 << 1
)

func (f Func) field(offset uint64) uint64 { return decode.Uint(f.record, offset, 4) }

// tail returns the offset of the last four bytes of runtime._func: the id, the
// flags, padding and the count of funcdata. The offsets of the function's
// further pc tables follow them, and then the offsets of its funcdata.
func (f Func) tail() uint64 {
	if f.table.go118 {
		return 36
	}
	return 40
}

func (f Func) id() byte    { return byte(decode.Uint(f.record, f.tail(), 1)) }
func (f Func) flags() byte { return byte(decode.Uint(f.record, f.tail()+1, 1)) }

// isGo is false for C code that Go's own linker took in, which is listed
// without frame sizes.
func (f Func) isGo() bool { return f.field(frameSizesField) != 0 }

// Name returns the function's full name.
func (f Func) Name() string { return decode.String(f.table.names, f.field(nameField)) }

// maxRuns bounds the reading of one pc table. Each run covers at least one
// instruction of a single function.
const maxRuns = 1 << 20

// runs iterates over a pc table, which gives a value to each run of
// instructions. It yields the address at which a run ends, and its value.
func (f Func) runs(table uint64) iter.Seq2[uint64, int64] {
	return func(yield func(uint64, int64) bool) {
		if table == 0 {
			return
		}
		c := decode.At(f.table.values, table)
		end := f.Start
		value := int64(-1)
		for run := range maxRuns {
			// The change of value has its sign in the lowest bit.
			change := uint32(c.ULEB())
			if change == 0 && run > 0 {
				return
			}
			value += int64(int32(change>>1) ^ -int32(change&1))
			end += c.ULEB() * f.table.quantum
			if !yield(end, value) {
				return
			}
		}
	}
}

// value looks an address up in a pc table. It is -1 where the table has no entry.
func (f Func) value(table, addr uint64) int64 {
	for end, value := range f.runs(table) {
		if addr < end {
			return value
		}
	}
	return -1
}
