package hotspot

import (
	"gostack/internal/arch"
	"gostack/internal/format/decode"
	"gostack/internal/format/machine"
)

// decode decodes an instruction in the code cache, as it is now.
func (u *unwinder) decode(pc uint64) machine.Instruction {
	const longest = 15
	code := u.m.Bytes(pc, longest)
	if u.arch == arch.AMD64 && len(code) > 0 {
		if size := vectorSize(code); size != 0 {
			return machine.Instruction{Size: size}
		}
	}
	return machine.Reader{Arch: u.arch}.Decode(code, pc)
}

// vectorSize returns the length of an x86 instruction with a VEX or EVEX prefix, or
// 0 for any other. The VM uses many that the decoder does not know, and none moves sp.
func vectorSize(code []byte) uint64 {
	var prefix uint64
	opcodeMap := code[1] & 7
	switch code[0] {
	case 0xc5:
		prefix, opcodeMap = 2, 1
	case 0xc4:
		prefix = 3
	case 0x62:
		prefix = 4
	default:
		return 0
	}
	const vzeroupper = 0x77
	opcode := code[prefix]
	if opcodeMap == 1 && opcode == vzeroupper {
		return prefix + 1
	}
	size := prefix + 1 + operandSize(code[prefix+1], code[prefix+2])
	hasImmediate := opcodeMap == 3 || opcodeMap == 1 && (opcode&^3 == 0x70 || opcode == 0xc2 || opcode >= 0xc4 && opcode <= 0xc6)
	if hasImmediate {
		size++
	}
	return size
}

// operandSize returns the length of a ModRM byte with the SIB byte and the displacement that it asks for.
func operandSize(modRM, sib byte) uint64 {
	const inRegister, hasSIB, noBase = 3, 4, 5
	mode, base := modRM>>6, modRM&7
	size := uint64(1)
	if mode != inRegister && base == hasSIB {
		size++
		base = sib & 7
	}
	switch {
	case mode == 1:
		size++
	case mode == 2, mode == 0 && base == noBase:
		size += 4
	}
	return size
}

// alignsSP reports whether an instruction is "and rsp, -16".
func (u *unwinder) alignsSP(pc uint64) bool {
	return u.arch == arch.AMD64 && u.m.Uint(pc, 4) == 0xf0e48348
}

// calledBy returns where the call before a return address goes, or 0 if that is not known.
func (u *unwinder) calledBy(ret uint64) uint64 {
	if u.code.heapAt(ret) == nil {
		return 0
	}
	if u.arch == arch.ARM64 {
		// A far call goes through a trampoline in the caller's own blob.
		in := u.decode(ret - 4)
		if b := u.blobAt(ret); in.Flow != machine.FlowCall || b == nil || b.Holds(in.Target) {
			return 0
		}
		return in.Target
	}
	// A far call is "mov r10, target; call r10".
	const nearSize, farSize = 5, 13
	if far := u.m.Bytes(ret-farSize, farSize); len(far) > 0 && string(far[:2]) == "\x49\xba" && string(far[10:]) == "\x41\xff\xd2" {
		return decode.Uint(far, 2, word)
	}
	if in := u.decode(ret - nearSize); in.Flow == machine.FlowCall && in.Size == nearSize {
		return in.Target
	}
	return 0
}

// followsCall reports whether an address is just after a call.
func (u *unwinder) followsCall(ret uint64) bool {
	sizes := []uint64{5, 3, 2}
	if u.arch == arch.ARM64 {
		sizes = []uint64{4}
	}
	for _, size := range sizes {
		if in := u.decode(ret - size); in.Flow == machine.FlowCall && in.Size == size {
			return true
		}
	}
	return false
}
