package perfevent

import (
	"math/bits"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
)

// Registers are those of a sample, in the numbering of the kernel that took it.
type Registers struct {
	// Narrow is set if the thread ran 32-bit code.
	Narrow bool
	mask   uint64
	values []byte
}

// Present reports whether the sample has any. That of a kernel thread has none.
func (r *Registers) Present() bool { return len(r.values) > 0 }

const skip = arch.NoReg

// layouts say which register of a process each of the kernel's numbers stands for.
var layouts = map[*arch.Arch]arch.Layout{
	arch.AMD64: {0, 3, 2, 1, 4, 5, 6, 7, 16, skip, skip, skip, skip, skip, skip, skip, 8, 9, 10, 11, 12, 13, 14, 15},
	arch.I386:  {0, 3, 1, 2, 6, 7, 5, 4, 8},
	arch.ARM64: arch.ARM64.Status,
	arch.ARM:   arch.ARM.Status[:16],
}

// RegisterMask returns what to ask a kernel for, so as to walk the processes of
// an architecture and those of its 32-bit relative.
func RegisterMask(a *arch.Arch) uint64 {
	var mask uint64
	for i, reg := range layouts[a] {
		if reg != skip {
			mask |= 1 << i
		}
	}
	return mask
}

// Narrow returns the 32-bit relative of an architecture, which may be itself.
func Narrow(a *arch.Arch) *arch.Arch {
	if a == arch.ARM64 || a == arch.ARM {
		return arch.ARM
	}
	return arch.I386
}

// Decode returns the registers of a process of some architecture. A sample has
// no status register on ARM, so the pc never has its Thumb bit.
func (r *Registers) Decode(a *arch.Arch) arch.Regs {
	// A 64-bit kernel gives these for an ARM process too, at its own numbers.
	const wideLR, wideSP, widePC = 30, 31, 32
	layout := layouts[a]
	var regs arch.Regs
	c := decode.At(r.values, 0)
	for mask := r.mask; mask != 0 && c.More(); mask &= mask - 1 {
		value := a.Wrap(c.Uint(8))
		switch number := bits.TrailingZeros64(mask); {
		case number < len(layout):
			regs.Set(layout[number], value)
		case a == arch.ARM && number == wideLR:
			regs.Set(a.LR, value)
		case a == arch.ARM && number == wideSP:
			regs.Set(a.SP, value)
		case a == arch.ARM && number == widePC:
			regs.Set(a.PC, value)
		}
	}
	return regs
}
