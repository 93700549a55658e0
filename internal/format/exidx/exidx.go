// Package exidx reads .ARM.exidx, the unwind table of 32-bit ARM. It holds
// one rule for a whole function, which is true only past the prologue and
// before the epilogue. Addresses are link-time addresses.
package exidx

import (
	"encoding/binary"
	"sort"

	"gostack/internal/arch"
	"gostack/internal/cfi"
	"gostack/internal/format/decode"
	"gostack/stack"
)

// A Table is an .ARM.exidx section.
type Table struct {
	Entries []byte
	Addr    uint64
	// At gives the file's bytes from an address on, to reach .ARM.extab.
	At func(addr uint64) []byte
}

const (
	// cannotUnwind is the entry of a function that has no rule.
	cannotUnwind = 1
	// compact is set in a word that holds a program, and clear in one that points elsewhere.
	compact = 1 << 31
)

// target follows the 31-bit relative offset in the word at an offset.
func (t *Table) target(offset uint64) uint64 {
	delta := int32(decode.Uint(t.Entries, offset, 4)) << 1 >> 1
	return uint64(uint32(t.Addr+offset) + uint32(delta))
}

// Row returns the rules for the function at an address, or nil. t may be nil.
func (t *Table) Row(addr uint64) *cfi.Row {
	if t == nil {
		return nil
	}
	i := sort.Search(len(t.Entries)/8, func(i int) bool { return t.target(uint64(i)*8)&^1 > addr })
	if i == 0 {
		return nil
	}
	offset := uint64(i)*8 - 4
	words := decode.Clip(t.Entries, offset, 4)
	switch word := decode.Uint(words, 0, 4); {
	case word == cannotUnwind:
		return nil
	case word&compact == 0:
		words = t.At(t.target(offset))
	}
	program, ok := instructions(words)
	if !ok {
		return nil
	}
	return interpret(program)
}

// instructions unpacks a function's unwind program, which is stored most
// significant byte first behind a small header.
func instructions(words []byte) ([]byte, bool) {
	c := decode.At(words, 0)
	first := c.Uint(4)
	var more uint64
	header := 1
	switch {
	case first&compact == 0:
		// The first word names a personality routine. gcc's and clang's both
		// follow it with a count of further words and then the program.
		first = c.Uint(4)
		more = first >> 24
	case first>>24 == 0x81 || first>>24 == 0x82:
		more = first >> 16 & 0xff
		header = 2
	case first>>24 != 0x80:
		return nil, false
	}
	program := binary.BigEndian.AppendUint32(nil, uint32(first))
	for range more {
		program = binary.BigEndian.AppendUint32(program, uint32(c.Uint(4)))
	}
	return program[header:], !c.Failed
}

// A frame follows the virtual sp of an unwind program as base plus offset.
type frame struct {
	base   arch.Reg
	offset int64
	popped arch.RegSet
	slots  [16]int64
}

func (f *frame) pop(mask uint) {
	for reg := range arch.Reg(16) {
		if mask>>reg&1 != 0 {
			f.popped |= 1 << reg
			f.slots[reg] = f.offset
			f.offset += 4
		}
	}
}

func interpret(program []byte) *cfi.Row {
	f := frame{base: arch.ARM.SP}
	c := decode.At(program, 0)
	for c.More() {
		const finish = 0xb0
		op := c.Byte()
		if op == finish {
			break
		}
		if !f.execute(op, &c) || c.Failed {
			return nil
		}
	}
	return f.row()
}

// execute runs one instruction, and returns false if the frame cannot be unwound.
func (f *frame) execute(op byte, c *decode.Cursor) bool {
	switch {
	case op < 0x40: // add to sp
		f.offset += int64(op)*4 + 4
	case op < 0x80: // subtract from sp
		f.offset -= int64(op&0x3f)*4 + 4
	case op < 0x90: // pop r4 to r15, by a mask
		mask := uint(op&0x0f)<<12 | uint(c.Byte())<<4
		f.pop(mask)
		return mask != 0 // an empty mask refuses to unwind
	case op < 0xa0: // set sp from a register
		f.base, f.offset = arch.Reg(op&0x0f), 0
		return f.popped == 0
	case op < 0xb0: // pop a range from r4, and perhaps lr
		f.pop((2<<(op&7)-1)<<4 | uint(op&8)<<11)
	case op == 0xb1: // pop r0 to r3, by a mask
		f.pop(uint(c.Byte() & 0x0f))
	case op == 0xb2: // add a large amount to sp
		f.offset += 0x204 + int64(c.ULEB())*4
	// The rest pop floating-point registers. The first two forms also pop a word of padding.
	case op == 0xb3:
		f.offset += int64(c.Byte()&0x0f)*8 + 12
	case op&0xf8 == 0xb8:
		f.offset += int64(op&7)*8 + 12
	case op == 0xc8 || op == 0xc9:
		f.offset += int64(c.Byte()&0x0f)*8 + 8
	case op&0xf8 == 0xd0:
		f.offset += int64(op&7)*8 + 8
	default:
		return false
	}
	return true
}

func (f *frame) row() *cfi.Row {
	a := arch.ARM
	row := &cfi.Row{CFA: cfi.Register(f.base, f.offset), Return: cfi.Register(a.LR, 0), From: stack.ByExidx}
	returnReg := a.LR
	if f.popped.Has(a.PC) {
		returnReg = a.PC
	}
	for reg := range arch.Reg(16) {
		if !f.popped.Has(reg) {
			continue
		}
		rule := cfi.Slot(f.slots[reg] - f.offset)
		if reg == returnReg {
			row.Return = rule
		} else {
			row.Saved = append(row.Saved, cfi.Saved{Reg: reg, Rule: rule})
		}
	}
	return row
}
