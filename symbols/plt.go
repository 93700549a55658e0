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
	a := arch.ForELF(f.Machine, f.Word)
	for _, name := range []string{".plt", ".plt.sec", ".plt.got"} {
		s := f.Section(name)
		if a == nil || s == nil || addr-s.Addr >= s.Size {
			continue
		}
		// x86's stubs are 8 or 16 bytes and aligned. ARM's vary, up to 24.
		step, first := uint64(8), addr-(addr-s.Addr)%16
		if a.LR != arch.NoReg {
			step, first = 4, addr-min(addr-s.Addr, 20)
		}
		reader := machine.Reader{Arch: a, Program: fileCode{f}}
		for stub := addr - (addr-s.Addr)%step; stub >= first && stub <= addr; stub -= step {
			if slot, ok := reader.Slot(stub, f.Dynamic(elf.DT_PLTGOT)); ok {
				if target := f.SlotName(slot); target != "" {
					return target + "@plt"
				}
				return ""
			}
		}
	}
	return ""
}
