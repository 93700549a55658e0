package pclntab

import "gostack/internal/format/decode"

// StartLines returns, for each of the Calls at an address, the line on which
// its function is declared. It returns nil before Go 1.20, which records none.
func (f Func) StartLines(addr uint64) []int {
	if f.table.go118 {
		return nil
	}
	// The size of runtime.inlinedCall, and where it and runtime._func keep their fields.
	const size, siteAt, inlinedStartAt, startAt = 16, 8, 12, 36
	var lines []int
	indexes, tree := f.inlineTables()
	for range maxInlined {
		index := f.value(indexes, addr)
		node := decode.Slice(tree, uint64(index)*size, size)
		if index < 0 || node == nil {
			break
		}
		lines = append(lines, int(int32(decode.Uint(node, inlinedStartAt, 4))))
		addr = f.Start + decode.Uint(node, siteAt, 4)
	}
	return append(lines, int(int32(f.field(startAt))))
}
