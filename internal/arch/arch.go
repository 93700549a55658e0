// Package arch is the one table of what differs between the architectures
// that gostack reads. It describes a target, never the machine we run on.
package arch

import (
	"debug/elf"

	"github.com/go-delve/delve/pkg/dwarf/regnum"

	"gostack/internal/format/decode"
)

// An Arch describes one architecture. All four are little-endian.
type Arch struct {
	Name    string // as in GOARCH
	Machine elf.Machine
	Word    int

	PC, SP, FP Reg
	// LR is NoReg where a call pushes its return address.
	LR Reg
	// Preserved are the registers that a callee must keep, in the C ABI.
	Preserved RegSet
	// RedZone is how far below sp a function may keep live data.
	RedZone uint64
	// FPAlign is the alignment that a frame pointer must have.
	FPAlign uint64
	// Thumb is set where bit 0 of a code address selects an instruction set.
	Thumb bool

	// Status lays out NT_PRSTATUS's registers, which take StatusSize bytes.
	Status     Layout
	StatusSize int

	// SyscallArgs are the registers that hold a system call's arguments.
	SyscallArgs [6]Reg
	// NumberWord and ResultWord say where NT_PRSTATUS has the number and the
	// result of the system call that a thread stopped in.
	NumberWord, ResultWord int
	// SyscallCode lists the instructions that enter the kernel in this ABI.
	SyscallCode []string

	Trampolines []Trampoline
	// ThreadExits are the instructions with which clone ends a thread whose
	// function has returned. A stripped libc may have no other sign of it.
	ThreadExits []string

	syscalls *syscallTable
}

// A Layout says which register each word of a saved register block holds.
type Layout []Reg

// A Trampoline is the code that a signal handler returns to.
type Trampoline struct {
	Code string
	// Context is how far above sp, at the trampoline, the interrupted
	// registers were saved.
	Context uint64
	Layout  Layout
}

const (
	skip = NoReg
	// cpsr marks arm's status register, which holds the Thumb bit.
	cpsr Reg = 254
)

// Decode reads a block of saved registers.
func (a *Arch) Decode(layout Layout, block []byte) Regs {
	var regs Regs
	for i, reg := range layout[:min(len(layout), len(block)/a.Word)] {
		value := decode.Uint(block, uint64(i*a.Word), a.Word)
		if reg == cpsr {
			regs.Set(a.PC, regs.Value(a.PC)|value>>5&1)
		}
		regs.Set(reg, value)
	}
	return regs
}

// Wrap cuts a value to the width of a word.
func (a *Arch) Wrap(v uint64) uint64 {
	if a.Word == 4 {
		return v & 0xffffffff
	}
	return v
}

// Signed reads a word as a signed number.
func (a *Arch) Signed(v uint64) int64 {
	if a.Word == 4 {
		return int64(int32(v))
	}
	return int64(v)
}

// CodeAddress removes the Thumb bit from a pc.
func (a *Arch) CodeAddress(pc uint64) uint64 {
	if a.Thumb {
		return pc &^ 1
	}
	return pc
}

func sequence(n int, then ...Reg) Layout {
	layout := make(Layout, n, n+len(then))
	for i := range layout {
		layout[i] = Reg(i)
	}
	return append(layout, then...)
}

var (
	amd64Context = Layout{8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16}
	i386Context  = Layout{skip, skip, skip, skip, 7, 6, 5, 4, 3, 2, 1, 0, skip, skip, 8}
	armContext   = sequence(16, cpsr)
)

// AMD64 is x86-64.
var AMD64 = &Arch{
	Name: "amd64", Machine: elf.EM_X86_64, Word: 8,
	PC: regnum.AMD64_Rip, SP: regnum.AMD64_Rsp, FP: regnum.AMD64_Rbp, LR: NoReg,
	Preserved: SetOf(3, 6, 12, 13, 14, 15), RedZone: 128, FPAlign: 1,
	Status:      Layout{15, 14, 13, 12, 6, 3, 11, 10, 9, 8, 0, 2, 1, 4, 5, skip, 16, skip, skip, 7},
	StatusSize:  216,
	SyscallArgs: [6]Reg{5, 4, 1, 10, 8, 9}, NumberWord: 15, ResultWord: 10,
	SyscallCode: []string{"\x0f\x05"},
	Trampolines: []Trampoline{
		{"\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", 40, amd64Context},
		{"\xb8\x0f\x00\x00\x00\x0f\x05", 40, amd64Context},
	},
	ThreadExits: []string{"\x89\xc7\x31\xc0\xb0\x3c\x0f\x05"},
	syscalls:    &syscallTable{list: amd64Syscalls},
}

// I386 is 32-bit x86.
var I386 = &Arch{
	Name: "386", Machine: elf.EM_386, Word: 4,
	PC: regnum.I386_Eip, SP: regnum.I386_Esp, FP: regnum.I386_Ebp, LR: NoReg,
	Preserved: SetOf(3, 5, 6, 7), FPAlign: 1,
	Status:      Layout{3, 1, 2, 6, 7, 5, 0, skip, skip, skip, skip, skip, 8, skip, skip, 4},
	StatusSize:  68,
	SyscallArgs: [6]Reg{3, 1, 2, 6, 7, 5}, NumberWord: 11, ResultWord: 6,
	SyscallCode: []string{"\xcd\x80"}, // the vdso's fast entry also returns behind one
	Trampolines: []Trampoline{
		{"\xb8\xad\x00\x00\x00\xcd\x80", 160, i386Context},
		{"\x58\xb8\x77\x00\x00\x00\xcd\x80", 4, i386Context},
	},
	ThreadExits: []string{"\x89\xc3\x31\xc0\x40\xcd\x80"},
	syscalls:    &syscallTable{list: i386Syscalls},
}

// ARM64 is AArch64.
var ARM64 = &Arch{
	Name: "arm64", Machine: elf.EM_AARCH64, Word: 8,
	PC: regnum.ARM64_PC, SP: regnum.ARM64_SP, FP: regnum.ARM64_BP, LR: regnum.ARM64_LR,
	Preserved: SetOf(19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29), FPAlign: 8,
	// Go keeps its frame record in the word below sp.
	RedZone:     16,
	Status:      sequence(33),
	StatusSize:  272,
	SyscallArgs: [6]Reg{0, 1, 2, 3, 4, 5}, NumberWord: 8,
	SyscallCode: []string{"\x01\x00\x00\xd4"},
	Trampolines: []Trampoline{{"\x68\x11\x80\xd2\x01\x00\x00\xd4", 312, sequence(33)}},
	ThreadExits: []string{"\xa8\x0b\x80\xd2\x01\x00\x00\xd4"},
	syscalls:    &syscallTable{list: arm64Syscalls},
}

// ARM is 32-bit ARM, with Thumb.
var ARM = &Arch{
	Name: "arm", Machine: elf.EM_ARM, Word: 4,
	PC: 15, SP: 13, FP: 11, LR: 14,
	Preserved: SetOf(4, 5, 6, 7, 8, 9, 10, 11), FPAlign: 4, Thumb: true,
	Status:      armContext,
	StatusSize:  72,
	SyscallArgs: [6]Reg{0, 1, 2, 3, 4, 5}, NumberWord: 7,
	SyscallCode: []string{"\x00\x00\x00\xef", "\x00\xdf"},
	// sigreturn and rt_sigreturn: in ARM code from a libc, in ARM code from
	// the kernel, and in two Thumb encodings.
	Trampolines: []Trampoline{
		{"\x77\x70\xa0\xe3\x00\x00\x00\xef", 32, armContext},
		{"\xad\x70\xa0\xe3\x00\x00\x00\xef", 160, armContext},
		{"\x77\x70\xa0\xe3\x77\x00\x90\xef", 32, armContext},
		{"\xad\x70\xa0\xe3\xad\x00\x90\xef", 160, armContext},
		{"\x77\x70\xa0\xe3\x77\x00\x00\xef", 32, armContext},
		{"\xad\x70\xa0\xe3\xad\x00\x00\xef", 160, armContext},
		{"\x77\x27\x00\xdf", 32, armContext},
		{"\xad\x27\x00\xdf", 160, armContext},
		{"\x4f\xf0\x77\x07\x00\xdf", 32, armContext},
		{"\x4f\xf0\xad\x07\x00\xdf", 160, armContext},
	},
	ThreadExits: []string{"\x4f\xf0\x01\x07\x00\xdf", "\x01\x70\xa0\xe3\x00\x00\x00\xef"},
	syscalls:    &syscallTable{list: armSyscalls},
}

// ThumbFP is the frame pointer of Thumb code.
const ThumbFP Reg = 7

// All lists the architectures.
var All = []*Arch{AMD64, I386, ARM64, ARM}

// ForELF returns the architecture of an ELF file, or nil. The word size tells
// x32 and ILP32, which gostack does not read, from their 64-bit relatives.
func ForELF(machine elf.Machine, word int) *Arch {
	for _, a := range All {
		if a.Machine == machine && a.Word == word {
			return a
		}
	}
	return nil
}
