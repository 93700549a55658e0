package pclntab

import "gostack/internal/format/decode"

// A Call is a source position in a function that may have been inlined.
type Call struct {
	Function, File string
	Line           int
	// StartLine is where the function is declared. It is 0 before Go 1.20.
	StartLine int
	// Wrapper is set for glue that the compiler made.
	Wrapper bool
}

// maxInlined bounds the calls at one address.
const maxInlined = 256

// Calls returns the calls at an address, innermost first. The last is f itself.
func (f Func) Calls(addr uint64) []Call {
	// Without the inlined calls, a line could belong to another function than f.
	if !f.table.hasLines {
		return []Call{{Function: f.Name(), Wrapper: f.table.isWrapper(f.id())}}
	}
	var calls []Call
	for range maxInlined {
		inlined, ok := f.inlinedCall(f.value(f.inlineIndexes(), addr))
		if !ok {
			break
		}
		calls = append(calls, f.call(inlined.declaration, addr))
		addr = inlined.site
	}
	return append(calls, f.call(f.declaration(), addr))
}

// A declaration is what the table says of a function, inlined or not.
type declaration struct {
	id byte
	// name is an offset into the table's names.
	name uint64
	line int
}

func (f Func) declaration() declaration {
	d := declaration{id: f.id(), name: f.field(nameField)}
	if !f.table.go118 {
		d.line = int(int32(f.field(startLineField)))
	}
	return d
}

func (f Func) call(d declaration, addr uint64) Call {
	call := Call{Function: decode.String(f.table.names, d.name), StartLine: d.line, Wrapper: f.table.isWrapper(d.id)}
	file, hasFile := f.fileAt(addr)
	line := f.value(f.field(linesField), addr)
	if hasFile && line > 0 {
		call.File = decode.String(f.table.files, file)
		call.Line = int(line)
	}
	return call
}

// fileAt returns the offset of the name of an address's source file.
func (f Func) fileAt(addr uint64) (offset uint64, ok bool) {
	file := f.value(f.field(filesField), addr)
	return decode.Uint(f.table.units, 4*(f.field(unitField)+uint64(file)), 4), file >= 0
}

// An inlinedCall is a node of a function's inline tree.
type inlinedCall struct {
	declaration
	// site is an address whose source position is that of the call.
	site uint64
}

// A nodeLayout has the size of runtime.inlinedCall, and the offsets in it.
type nodeLayout struct{ size, id, name, site, line uint64 }

var (
	go118Node = nodeLayout{size: 20, id: 2, name: 12, site: 16}
	go120Node = nodeLayout{size: 16, id: 0, name: 4, site: 8, line: 12}
)

func (f Func) inlinedCall(index int64) (call inlinedCall, ok bool) {
	layout := go120Node
	if f.table.go118 {
		layout = go118Node
	}
	tree, hasTree := f.inlineTree()
	node := decode.Slice(f.table.funcdata, tree+uint64(index)*layout.size, layout.size)
	if index < 0 || !hasTree || node == nil {
		return call, false
	}
	call.id = node[layout.id]
	call.name = decode.Uint(node, layout.name, 4)
	call.site = f.Start + decode.Uint(node, layout.site, 4)
	if !f.table.go118 {
		call.line = int(int32(decode.Uint(node, layout.line, 4)))
	}
	return call, true
}

// inlineIndexes returns the pc table that gives each address its node in the
// inline tree, or 0.
func (f Func) inlineIndexes() uint64 { return f.pcTable(inlineTreeIndex) }

// inlineTree returns the offset of the inline tree in the table's funcdata.
func (f Func) inlineTree() (offset uint64, ok bool) { return f.dataOffset(inlineTree) }
