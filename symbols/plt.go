package symbols

import (
	"debug/elf"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
	"gostack/internal/format/machine"
	"gostack/internal/module"
)

// fileCode is a file's code at its link-time addresses.
type fileCode struct{ *module.File }

func (f fileCode) Text(addr uint64, n int) []byte { return decode.Clip(f.Code(addr), 0, uint64(n)) }
func (f fileCode) Pointer(uint64) (uint64, bool)  { return 0, false }

// stubName names a PLT stub, which has no symbol, after the function that the
// loader puts in its slot. It returns "" for any other address.
func stubName(f *module.File, addr uint64) string {
	section, offset := stubSection(f, addr)
	if section == "" {
		return ""
	}
	slot, found := stubSlot(f, addr, offset)
	if !found {
		return ""
	}
	if target := f.SlotName(slot); target != "" {
		return target + "@plt"
	}
	return ""
}

// stubSection returns the section of stubs that an address is in, or "", and the offset in it.
func stubSection(f *module.File, addr uint64) (name string, offset uint64) {
	for _, name := range []string{".plt", ".plt.sec", ".plt.got"} {
		if s := f.Section(name); s != nil && addr-s.Addr < s.Size {
			return name, addr - s.Addr
		}
	}
	return "", 0
}

// stubSlot returns the slot that a stub jumps through. The address may be
// anywhere in the stub, and is at an offset in its section.
func stubSlot(f *module.File, addr, offset uint64) (uint64, bool) {
	a := arch.ForELF(f.Machine, f.Word)
	if a == nil {
		return 0, false
	}
	// x86's stubs are 8 or 16 bytes and aligned. ARM's vary, up to 24.
	step, farthest := uint64(8), offset%16
	if a.LR != arch.NoReg {
		step, farthest = 4, min(offset, 20)
	}
	reader := machine.Reader{Arch: a, Program: fileCode{f}}
	for back := offset % step; back <= farthest; back += step {
		if slot, found := reader.Slot(addr-back, f.Dynamic(elf.DT_PLTGOT)); found {
			return slot, true
		}
	}
	return 0, false
}
