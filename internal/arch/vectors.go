package arch

import "debug/elf"

// VectorSets lists the register sets that have the vector registers, the
// fullest first. ptrace and the notes of a core number them alike.
func (a *Arch) VectorSets() []elf.NType {
	const x86State, x86SSE, armVFP = 0x202, 0x46e62b7f, 0x400
	switch a {
	case AMD64:
		return []elf.NType{x86State, elf.NT_FPREGSET}
	case I386:
		return []elf.NType{x86State, x86SSE}
	case ARM:
		return []elf.NType{armVFP}
	}
	return []elf.NType{elf.NT_FPREGSET}
}
