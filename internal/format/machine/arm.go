package machine

import (
	"encoding/binary"
	"math/bits"

	"gostack/internal/arch"
)

const (
	armSP arch.Reg = 13
	armLR arch.Reg = 14
	armPC arch.Reg = 15
)

func nibble(w uint32, at uint) arch.Reg { return arch.Reg(w >> at & 15) }

func (in *instruction) decodeARM(code []byte, addr uint64) {
	if len(code) < 4 {
		return
	}
	in.size = 4
	w := binary.LittleEndian.Uint32(code)
	rn, rd := nibble(w, 16), nibble(w, 12)
	imm := int64(int32(bits.RotateLeft32(w&0xff, -2*int(w>>8&15))))
	target := addr + 8 + uint64(4*signed(w, 24))
	in.conditional = w>>28 < 14
	switch {
	case w>>25 == 0x7d: // blx to Thumb code
		in.branch(flowCall, target+uint64(w>>23&2)+1)
	case w>>28 == 15: // other unconditional instructions, which touch no register
	case w>>24&15 == 10: // b
		in.branch(flowJump, target)
	case w>>24&15 == 11: // bl
		in.branch(flowCall, target)
	case w&0x0ffffff0 == 0x012fff10: // bx
		in.setARM(armPC, nibble(w, 0), 0, addr+8)
	case w&0x0ffffff0 == 0x012fff30: // blx
		in.branchVia(flowCall, nibble(w, 0))
	case w&0x0ff000f0 == 0x07f000f0: // udf
		in.flow = flowTrap
	case w&0x0fef0ff0 == 0x01a00000: // mov
		in.setARM(rd, nibble(w, 0), 0, addr+8)
	case w>>21&0x7f == 0x14: // add of a constant
		in.setARM(rd, rn, imm, addr+8)
	case w>>21&0x7f == 0x12: // sub of a constant
		in.setARM(rd, rn, -imm, addr+8)
	case w&0x0e400000 == 0x04000000: // ldr, str
		in.indexed(w>>20&1 != 0, rn, int64(w&0xfff), w>>24&1, w>>23&1, w>>21&1|^w>>24&1, rd)
	case w&0x0e5000d0 == 0x004000d0: // ldrd, strd
		in.indexed(w>>5&1 == 0, rn, int64(w>>4&0xf0|w&15), w>>24&1, w>>23&1, w>>21&1|^w>>24&1, rd, rd+1)
	case in.multiple(w):
	case w>>25&7 == 0 && w&0x90 == 0x90: // multiplies, and halfword loads and stores
		if w>>20&1 != 0 && w&0x60 != 0 {
			in.clobber(rd)
		}
	case w>>26&3 == 0 && w>>23&3 != 2, w>>26&3 == 1 && w>>20&1 != 0, w>>20&0xfb == 0x30: // arithmetic, other loads, movw, movt
		in.clobberARM(rd)
	}
}

// multiple decodes pushes and pops, which ARM and 32-bit Thumb encode alike.
func (in *instruction) multiple(w uint32) bool {
	switch {
	case w&0x0fff0000 == 0x092d0000: // push
		in.pushARM(w & 0xffff)
	case w&0x0fff0000 == 0x08bd0000: // pop
		in.popARM(w & 0xffff)
	case w&0x0fbf0e00 == 0x0d2d0a00: // vpush
		in.set(armSP, armSP, -4*int64(w&0xff))
	case w&0x0fbf0e00 == 0x0cbd0a00: // vpop
		in.set(armSP, armSP, 4*int64(w&0xff))
	default:
		return false
	}
	return true
}

func (in *instruction) pushARM(list uint32) {
	in.set(armSP, armSP, -4*int64(bits.OnesCount32(list)))
	in.transferList(false, list)
}

func (in *instruction) popARM(list uint32) {
	in.transferList(true, list)
	in.set(armSP, armSP, 4*int64(bits.OnesCount32(list)))
}

func (in *instruction) transferList(load bool, list uint32) {
	for offset := int64(0); list != 0; offset += 4 {
		lowest := bits.TrailingZeros32(list)
		in.transferARM(load, arch.Reg(lowest), armSP, offset)
		list &^= 1 << lowest
	}
}

// transferARM loads or stores a register. A load of the pc is a return if it
// comes from the stack, and otherwise a jump.
func (in *instruction) transferARM(load bool, reg, base arch.Reg, offset int64) {
	if load && reg == armPC {
		reg = scratch
		in.branchVia(flowJump, scratch)
		if base == armSP {
			in.flow = flowReturn
		}
	}
	in.transfer(load, reg, base, offset)
}

// indexed decodes a load or store from its pre-index, add and write-back bits.
func (in *instruction) indexed(load bool, base arch.Reg, offset int64, before, up, writeBack uint32, regs ...arch.Reg) {
	if up == 0 {
		offset = -offset
	}
	for i, reg := range regs {
		in.transferARM(load, reg, base, offset*int64(before)+4*int64(i))
	}
	if writeBack != 0 {
		in.set(base, base, offset)
	}
}

// setARM sets a register to base plus offset. As a base, the pc is the constant
// pc. Setting it is a return if the value comes from lr, and otherwise a jump.
func (in *instruction) setARM(reg, base arch.Reg, offset int64, pc uint64) {
	if base == armPC {
		base, offset = arch.NoReg, offset+int64(pc)
	}
	if reg == armPC {
		reg = scratch
		in.branchVia(flowJump, scratch)
		if base == armLR {
			in.flow = flowReturn
		}
	}
	in.set(reg, base, offset)
}

func (in *instruction) clobberARM(reg arch.Reg) {
	if reg == armPC {
		reg = scratch
		in.branchVia(flowJump, scratch)
	}
	in.clobber(reg)
}
