package arch

// NumRegs is the size of the largest register file, arm64's.
const NumRegs = 33

// A Reg is a register's DWARF number. On arm64, 32 stands for the pc.
type Reg uint8

// NoReg stands for a register that an architecture lacks. It is never known.
const NoReg Reg = 255

// A RegSet is a set of registers.
type RegSet uint64

// SetOf returns the set of the given registers.
func SetOf(regs ...Reg) RegSet {
	var s RegSet
	for _, r := range regs {
		s |= 1 << r
	}
	return s
}

// Has reports whether r is in the set.
func (s RegSet) Has(r Reg) bool { return s&(1<<r) != 0 }

// Regs holds registers, each known or unknown. The zero value knows none.
// On arm, bit 0 of the pc is set in Thumb code.
type Regs struct {
	values [NumRegs]uint64
	known  RegSet
}

// Get returns a register and whether it is known.
func (r *Regs) Get(reg Reg) (uint64, bool) {
	if !r.known.Has(reg) {
		return 0, false
	}
	return r.values[reg], true
}

// Value returns a register, or 0 if it is unknown.
func (r *Regs) Value(reg Reg) uint64 {
	v, _ := r.Get(reg)
	return v
}

// Set makes a register known. It ignores registers that walks do not track.
func (r *Regs) Set(reg Reg, value uint64) {
	if reg < NumRegs {
		r.values[reg] = value
		r.known |= 1 << reg
	}
}

// Forget makes a register unknown.
func (r *Regs) Forget(reg Reg) { r.known &^= 1 << reg }

// Keep forgets every register outside the set.
func (r *Regs) Keep(set RegSet) { r.known &= set }
