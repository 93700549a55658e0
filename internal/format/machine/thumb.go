package machine

import (
	"encoding/binary"
	"math/bits"

	"gostack/internal/arch"
)

// decodeThumb takes an address with the Thumb bit set.
func (in *instruction) decodeThumb(code []byte, addr uint64) {
	if len(code) < 2 {
		return
	}
	first := uint32(binary.LittleEndian.Uint16(code))
	if first < 0xe800 {
		in.size = 2
		if !in.controlThumb(first, addr+4) {
			in.dataThumb(first, addr+3)
		}
	} else if len(code) >= 4 {
		in.size = 4
		in.wideThumb(first<<16|uint32(binary.LittleEndian.Uint16(code[2:])), addr+4)
	}
}

func (in *instruction) controlThumb(w uint32, pc uint64) bool {
	switch {
	case w>>8 == 0xde: // udf
		in.flow = flowTrap
	case w>>8 == 0xdf: // svc
	case w>>12 == 0xd: // b with a condition
		in.branch(flowJump, pc+uint64(2*signed(w, 8)))
		in.conditional = true
	case w>>11 == 0x1c: // b
		in.branch(flowJump, pc+uint64(2*signed(w, 11)))
	case w&0xf500 == 0xb100: // cbz
		in.branch(flowJump, pc+uint64(w>>3&0x40|w>>2&0x3e))
		in.conditional = true
	case w>>7 == 0x8e: // bx
		in.setARM(armPC, nibble(w, 3), 0, pc-1)
	case w>>7 == 0x8f: // blx
		in.branchVia(flowCall, nibble(w, 3))
	case w>>8 == 0xbf && w&15 != 0: // it
		in.block = uint8(4 - bits.TrailingZeros32(w))
	default:
		return false
	}
	return true
}

func (in *instruction) dataThumb(w uint32, pc uint64) {
	low, middle, high := arch.Reg(w&7), arch.Reg(w>>3&7), arch.Reg(w>>8&7)
	wide := low | arch.Reg(w>>4&8)
	switch {
	case w>>9 == 0x5a: // push
		in.pushARM(w&0xff | w&0x100<<6)
	case w>>9 == 0x5e: // pop
		in.popARM(w&0xff | w&0x100<<7)
	case w>>8 == 0xb0: // add to sp, sub from sp
		in.set(armSP, armSP, 4*int64(w&0x7f)*(1-2*int64(w>>7&1)))
	case w>>11 == 0x15: // add of sp and a constant
		in.set(high, armSP, 4*int64(w&0xff))
	case w>>12 == 0x9: // ldr and str at sp
		in.transfer(w>>11&1 != 0, high, armSP, 4*int64(w&0xff))
	case w>>12 == 0x3: // adds, subs
		in.set(high, high, int64(w&0xff)*(1-2*int64(w>>11&1)))
	case w>>10 == 0x7: // adds and subs into another register
		in.set(low, middle, int64(w>>6&7)*(1-2*int64(w>>9&1)))
	case w>>8 == 0x46: // mov
		in.setARM(wide, nibble(w, 3), 0, pc)
	case w>>8 == 0x44: // add of a register
		in.clobberARM(wide)
	case w>>11 == 0x4, w>>11 == 0x9, w>>11 == 0x14: // movs, ldr and adr with a constant
		in.clobber(high)
	case w>>13 == 0, w>>10 == 0x10 && w>>8 != 0x42, w >= 0x5600 && w < 0x6000, w >= 0x6000 && w < 0x9000 && w>>11&1 != 0:
		// These are the shifts, arithmetic and loads that write a low register.
		in.clobber(low)
	}
}

func (in *instruction) wideThumb(w uint32, pc uint64) {
	rn, rt, rd := nibble(w, 16), nibble(w, 12), nibble(w, 8)
	load := w>>20&1 != 0
	imm12 := w>>15&0x800 | w>>4&0x700 | w&0xff
	switch {
	case w>>27 == 0x1e && w&0x8000 != 0:
		in.wideBranch(w, pc)
	case w>>28 == 0xe && in.multiple(w):
	case w&0xfff0ffe0 == 0xe8d0f000: // tbb
		in.clobberARM(armPC)
	case w&0xfe400000 == 0xe8400000 && w&0x01200000 != 0: // ldrd, strd
		in.indexed(load, rn, 4*int64(w&0xff), w>>24&1, w>>23&1, w>>21&1, rt, rd)
	case w&0xffe00000 == 0xf8c00000: // ldr and str with a 12-bit offset
		in.transferARM(load, rt, rn, int64(w&0xfff))
	case w&0xffe00800 == 0xf8400800: // ldr and str with an 8-bit offset
		in.indexed(load, rn, int64(w&0xff), w>>10&1, w>>9&1, w>>8&1, rt)
	case w>>25 == 0x7c: // other loads and stores; a pc here is a preload
		if load && rt != armPC {
			in.clobber(rt)
		}
	case rd == armPC: // comparisons
	case w&0xfbe08000 == 0xf1000000: // add
		in.set(rd, rn, expandThumb(imm12))
	case w&0xfbe08000 == 0xf1a00000: // sub
		in.set(rd, rn, -expandThumb(imm12))
	case w&0xfbf08000 == 0xf2000000: // addw
		in.set(rd, rn, int64(imm12))
	case w&0xfbf08000 == 0xf2a00000: // subw
		in.set(rd, rn, -int64(imm12))
	case w>>27 == 0x1e, w>>25 == 0x75, w>>25 == 0x7d: // other arithmetic
		in.clobber(rd)
	}
}

func (in *instruction) wideBranch(w uint32, pc uint64) {
	s, j1, j2 := w>>26&1, w>>13&1, w>>11&1
	far := uint64(2 * signed(s<<23|(j1^s^1)<<22|(j2^s^1)<<21|w>>5&0x1ff800|w&0x7ff, 24))
	switch {
	case w&0x5000 == 0x5000: // bl
		in.branch(flowCall, pc+far)
	case w&0x5000 == 0x4000: // blx to ARM code
		in.branch(flowCall, pc&^3+far)
	case w&0x5000 == 0x1000: // b
		in.branch(flowJump, pc+far)
	case w>>23&7 != 7: // b with a condition
		in.branch(flowJump, pc+uint64(2*signed(s<<19|j2<<18|j1<<17|w>>5&0x1f800|w&0x7ff, 20)))
		in.conditional = true
	}
}

// expandThumb decodes a modified immediate.
func expandThumb(imm12 uint32) int64 {
	if imm12>>10 != 0 {
		return int64(int32(bits.RotateLeft32(imm12&0x7f|0x80, -int(imm12>>7))))
	}
	return int64(int32(imm12 & 0xff * [4]uint32{1, 0x00010001, 0x01000100, 0x01010101}[imm12>>8]))
}
