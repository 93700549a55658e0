package machine

import (
	"encoding/binary"

	"gostack/internal/arch"
)

// a64 is an A64 instruction. Register 31 is sp or zero, depending on the field.
type a64 uint32

func (w a64) rd() arch.Reg   { return arch.Reg(w & 31) }
func (w a64) rn() arch.Reg   { return arch.Reg(w >> 5 & 31) }
func (w a64) rm() arch.Reg   { return arch.Reg(w >> 16 & 31) }
func (w a64) bit(n int) bool { return w>>n&1 != 0 }

// orZero maps the zero register to scratch, where writes do no harm.
func orZero(reg arch.Reg) arch.Reg {
	if reg == 31 {
		return scratch
	}
	return reg
}

func (in *instruction) decodeARM64(code []byte, addr uint64) {
	if len(code) < 4 {
		return
	}
	in.size = 4
	switch w := a64(binary.LittleEndian.Uint32(code)); {
	case w>>16 == 0: // udf
		in.flow = flowTrap
	case w>>26&7 == 5:
		in.controlARM64(w, addr)
	case w>>26&7 == 4:
		in.immediateARM64(w, addr)
	case w>>25&5 == 4:
		in.memoryARM64(w)
	case w&0xffe0ffe0 == 0xaa0003e0 && w.rm() != 31: // mov
		in.set(orZero(w.rd()), w.rm(), 0)
	case w&0xbfe0fc00 == 0x8b206000 && w.rd() == w.rn(): // add or sub of a register, as large frames need
		in.add(w.rd(), orZero(w.rm()), 1-2*int64(w>>30&1))
	case w&0x3fe00000 == 0x0b200000: // the forms of add and sub that can write sp
		in.clobber(w.rd())
	case w>>25&7 == 5: // other arithmetic on registers
		in.clobber(orZero(w.rd()))
	}
}

func (in *instruction) controlARM64(w a64, addr uint64) {
	relative := func(field a64, bits uint) uint64 { return addr + uint64(4*signed(uint32(field), bits)) }
	switch {
	case w>>26 == 0x05: // b
		in.branch(flowJump, relative(w, 26))
	case w>>26 == 0x25: // bl
		in.branch(flowCall, relative(w, 26))
	case w>>24 == 0x54, w>>25&0x3f == 0x1a: // b.cond, cbz
		in.branch(flowJump, relative(w>>5, 19))
		in.conditional = true
	case w>>25&0x3f == 0x1b: // tbz
		in.branch(flowJump, relative(w>>5, 14))
		in.conditional = true
	case w>>25 == 0x6b && w>>21&7 == 0: // br
		in.branchVia(flowJump, w.rn())
	case w>>25 == 0x6b && w>>21&7 == 1: // blr
		in.branchVia(flowCall, w.rn())
	case w>>25 == 0x6b: // ret, and retaa, which uses lr but has 31 in the field
		in.branchVia(flowReturn, min(w.rn(), arch.ARM64.LR))
	case w>>21 == 0x6a1: // brk
		in.flow = flowTrap
	case w>>21 == 0x6a9: // mrs
		in.clobber(orZero(w.rd()))
	}
}

func (in *instruction) immediateARM64(w a64, addr uint64) {
	imm12 := int64(w >> 10 & 0xfff << (12 * (w >> 22 & 1)))
	switch {
	case w>>23 == 0x122: // add
		in.set(w.rd(), w.rn(), imm12)
	case w>>23 == 0x1a2: // sub
		in.set(w.rd(), w.rn(), -imm12)
	case w>>23&0xff == 0xa5: // movz
		in.set(orZero(w.rd()), arch.NoReg, int64(w>>5&0xffff)<<(16*(w>>21&3)))
	case w&0x9f000000 == 0x90000000: // adrp
		pages := signed(uint32(w>>5&0x7ffff<<2|w>>29&3), 21)
		in.set(orZero(w.rd()), arch.NoReg, int64(addr&^0xfff)+pages<<12)
	case w>>23&0x3f == 0x24 && w>>29&3 != 3: // and, orr and eor can write sp
		in.clobber(w.rd())
	default:
		in.clobber(orZero(w.rd()))
	}
}

func (in *instruction) memoryARM64(w a64) {
	vector, load := w.bit(26), w.bit(22)
	regs := []arch.Reg{orZero(w.rd())}
	var offset int64
	// after is set when the offset is added after the access. Only accesses to
	// whole 64-bit registers are tracked.
	var writeBack, after, tracked bool
	switch {
	case w>>27&7 == 5: // a pair
		scale := 2 + w>>31
		if vector {
			scale = 2 + w>>30
		}
		regs = append(regs, orZero(arch.Reg(w>>10&31)))
		offset = signed(uint32(w>>15), 7) << scale
		writeBack = w.bit(23)
		after = w>>23&3 == 1
		tracked = w>>30 == 2
	case w>>27&7 == 7 && w.bit(24): // a scaled offset
		offset = int64(w>>10&0xfff) * 8
		tracked = w>>23 == 0x1f2
	case w>>27&7 == 7 && !w.bit(21): // a byte offset
		offset = signed(uint32(w>>12), 9)
		writeBack = w.bit(10)
		after = w>>10&3 == 1
		tracked = w>>23 == 0x1f0
	}
	at := offset
	if after {
		at = 0
	}
	for i, reg := range regs {
		if tracked && !vector {
			in.transfer(load, reg, w.rn(), at+8*int64(i))
		} else if !vector && (load || w>>27&7 == 3) {
			in.clobber(reg)
		}
	}
	if writeBack {
		in.set(w.rn(), w.rn(), offset)
	}
}
