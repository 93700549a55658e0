package pclntab

import "gostack/internal/format/decode"

// A Func is one function of a table.
type Func struct {
	Start, End uint64
	table      *Table
	record     []byte // runtime._func
}

// Offsets in runtime._func.
const (
	nameField       = 4
	frameSizesField = 16
	filesField      = 20
	linesField      = 24
	tableCountField = 28
	unitField       = 32
)

const (
	flagOutermost = 1 << 0
	flagWritesSP  = 1 << 1

	inlineIndexTable = 2
	inlineTreeData   = 3
)

func (f Func) field(offset uint64) uint64 { return decode.Uint(f.record, offset, 4) }

// tail returns the offset of the id, flags, padding and funcdata count bytes,
// which the offsets of the pc tables and of the funcdata follow.
func (f Func) tail() uint64 {
	if f.table.go118 {
		return 36
	}
	return 40
}

func (f Func) id() byte    { return byte(decode.Uint(f.record, f.tail(), 1)) }
func (f Func) flags() byte { return byte(decode.Uint(f.record, f.tail()+1, 1)) }

// Name returns the function's full name.
func (f Func) Name() string { return decode.String(f.table.names, f.field(nameField)) }

// maxSteps bounds the search of one pc table. Each step covers at least one
// instruction of a single function.
const maxSteps = 1 << 20

// value looks an address up in one of the delta-coded tables. It is -1 where
// the table has no entry.
func (f Func) value(table, addr uint64) int64 {
	if table == 0 {
		return -1
	}
	c := decode.At(f.table.values, table)
	value, pc := int64(-1), f.Start
	for step := range maxSteps {
		delta := uint32(c.ULEB())
		if delta == 0 && step > 0 {
			break
		}
		value += int64(int32(delta>>1) ^ -int32(delta&1))
		if pc += c.ULEB() * f.table.quantum; addr < pc {
			return value
		}
	}
	return -1
}

// A Call is a source position in a function that may have been inlined.
type Call struct {
	Function, File string
	Line           int
	// Wrapper is set for glue that the compiler made.
	Wrapper bool
}

// maxInlined bounds the calls at one address.
const maxInlined = 256

// Calls returns the calls at an address, innermost first. The last is f itself.
func (f Func) Calls(addr uint64) []Call {
	// The size of runtime.inlinedCall, and where it has its id, name and call site.
	size, idAt, nameAt, siteAt := uint64(16), uint64(0), uint64(4), uint64(8)
	if f.table.go118 {
		size, idAt, nameAt, siteAt = 20, 2, 12, 16
	}
	var calls []Call
	indexes, tree := f.inlineTables()
	for range maxInlined {
		index := f.value(indexes, addr)
		node := decode.Slice(tree, uint64(index)*size, size)
		if index < 0 || node == nil {
			break
		}
		calls = append(calls, f.call(decode.String(f.table.names, decode.Uint(node, nameAt, 4)), node[idAt], addr))
		addr = f.Start + decode.Uint(node, siteAt, 4)
	}
	return append(calls, f.call(f.Name(), f.id(), addr))
}

func (f Func) inlineTables() (indexes uint64, tree []byte) {
	tables, funcdata := f.field(tableCountField), decode.Uint(f.record, f.tail()+3, 1)
	if tables <= inlineIndexTable || funcdata <= inlineTreeData {
		return 0, nil
	}
	offsets := f.tail() + 4
	return f.field(offsets + 4*inlineIndexTable), decode.From(f.table.funcdata, f.field(offsets+4*(tables+inlineTreeData)))
}

func (f Func) call(name string, id byte, addr uint64) Call {
	call := Call{Function: name, Wrapper: id != 0 && id == f.table.wrapperID}
	file, line := f.value(f.field(filesField), addr), f.value(f.field(linesField), addr)
	if file >= 0 && line > 0 {
		call.File = decode.String(f.table.files, decode.Uint(f.table.units, 4*(f.field(unitField)+uint64(file)), 4))
		call.Line = int(line)
	}
	return call
}
