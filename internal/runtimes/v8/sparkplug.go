package v8

import (
	"slices"

	"gostack/internal/format/decode"
)

// A sparkplugCode says which bytecode each part of a function's code stands for.
type sparkplugCode struct {
	size uint64
	// ends has the end of the code of each bytecode, and offsets where that bytecode is.
	// The first entry is the prologue's.
	ends, offsets []int32
}

// sparkplugOffset returns the offset in its bytecode that a function is at, when
// it is at an address in Sparkplug's code. It returns functionEntry if it cannot tell.
func (e *engine) sparkplugOffset(fn shared, c code, addr uint64) int {
	if fn.sparkplug == nil || fn.sparkplug.size != c.size {
		h := &e.heap
		lengths := h.bytes(h.follow(c.object, e.codeData+word))
		bytecode := h.contents(h.asBytecode(h.follow(c.object, e.codeData)), e.bytecodeData)
		if lengths == nil || bytecode == nil {
			return functionEntry
		}
		fn.sparkplug = mapSparkplug(lengths, bytecode, e.sizesOfBytecodes())
		fn.sparkplug.size = c.size
		e.learn(fn.script, entrySize+word*len(fn.sparkplug.ends))
	}
	i, _ := slices.BinarySearch(fn.sparkplug.ends, int32(addr-c.start)+1)
	if i == len(fn.sparkplug.ends) {
		return functionEntry
	}
	return int(fn.sparkplug.offsets[i])
}

// mapSparkplug pairs the lengths of code with the bytecodes. sizes has the
// size of each bytecode, for operands of 1, 2 and 4 bytes.
func mapSparkplug(lengths, bytecode, sizes []byte) *sparkplugCode {
	// The first bytecodes are prefixes: for 2 and 4 bytes, and a debugger's stand-ins for those.
	const prefixes, scales = 4, 3
	count := uint64(len(sizes) / scales)
	c := decode.At(lengths, 0)
	end := int32(c.ULEB())
	mapped := &sparkplugCode{ends: []int32{end}, offsets: []int32{functionEntry}}
	for at := uint64(0); c.More() && at < uint64(len(bytecode)); {
		end += int32(c.ULEB())
		start := at
		var scale uint64
		if bytecode[at] < prefixes {
			scale = 1 + uint64(bytecode[at]%2)
			at++
		}
		opcode := decode.Uint(bytecode, at, 1)
		size := decode.Uint(sizes, scale*count+opcode, 1)
		if opcode >= count || size == 0 {
			break
		}
		at += size
		mapped.ends = append(mapped.ends, end)
		mapped.offsets = append(mapped.offsets, int32(start))
	}
	return mapped
}

// sizesOfBytecodes returns V8's own table, which Node 24 and later do not export.
func (e *engine) sizesOfBytecodes() []byte {
	if e.bytecodeSizes != nil {
		return e.bytecodeSizes
	}
	const name = "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"
	symbol, found := e.file.Exported(name)
	if !found {
		symbol, _ = e.file.Defined(name)
	}
	e.bytecodeSizes = append([]byte{}, decode.Slice(e.file.At(symbol.Start), 0, symbol.End-symbol.Start)...)
	if len(e.bytecodeSizes) == 0 {
		e.process.Note("JavaScript that Sparkplug compiled is shown at the first line of its function, since this node is stripped")
	}
	return e.bytecodeSizes
}
