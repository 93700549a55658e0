package machine

import (
	"testing"

	"gostack/internal/arch"
	"gostack/internal/cfi"
	"gostack/internal/format/decode"
)

// code is one function at 0x1000.
type code string

func (c code) Text(addr uint64, n int) []byte { return decode.Clip([]byte(c), addr-0x1000, uint64(n)) }
func (code) Pointer(uint64) (uint64, bool)    { return 0, false }

var functions = map[string]struct {
	arch *arch.Arch
	code code
	// pc is the return address of its one call. There, the caller's sp is size
	// above sp, and the return address is slot from that.
	pc         uint64
	size, slot int64
}{
	// push rbx; sub rsp, 0x30; call rdi; add rsp, 0x30; pop rbx; ret
	"x86-64": {arch.AMD64, "\x53\x48\x83\xec\x30\xff\xd7\x48\x83\xc4\x30\x5b\xc3", 0x1007, 64, -8},
	// push ebx; push 1; call eax; add esp, 4; pop ebx; ret
	"i386": {arch.I386, "\x53\x6a\x01\xff\xd0\x83\xc4\x04\x5b\xc3", 0x1005, 12, -4},
	// stp x29, x30, [sp, -32]!; blr x0; ldp x29, x30, [sp], 32; ret
	"arm64": {arch.ARM64, "\xfd\x7b\xbe\xa9\x00\x00\x3f\xd6\xfd\x7b\xc2\xa8\xc0\x03\x5f\xd6", 0x1008, 32, -24},
	// push {r4, lr}; sub sp, sp, 8; blx r0; add sp, sp, 8; pop {r4, pc}
	"arm": {arch.ARM, "\x10\x40\x2d\xe9\x08\xd0\x4d\xe2\x30\xff\x2f\xe1\x08\xd0\x8d\xe2\x10\x80\xbd\xe8", 0x100c, 16, -4},
	// the same, with an early return under "it eq"
	"thumb": {arch.ARM, "\x10\xb5\x08\xbf\x10\xbd\x82\xb0\x80\x47\x02\xb0\x10\xbd", 0x100b, 16, -4},
}

func TestFrameIsReadFromEitherEnd(t *testing.T) {
	for name, f := range functions {
		r := Reader{f.arch, f.code}
		for way, row := range map[string]*cfi.Row{
			"from its entry": r.FromEntry(Place{PC: f.pc, Start: 0x1000, End: 0x1000 + uint64(len(f.code))}).Rows[0],
			"to its return":  r.ToReturn(Place{PC: f.pc}),
		} {
			if row == nil || row.CFA.Reg != f.arch.SP || row.CFA.Offset != f.size || row.Return.Offset != f.slot {
				t.Errorf("%s, %s: got %+v", name, way, row)
			}
		}
		if calls := r.CallsBefore(f.pc); len(calls) != 1 || len(r.CallsBefore(f.pc+4)) != 0 {
			t.Errorf("%s: got calls %+v", name, calls)
		}
	}
}

func TestLoopThatMovesSPGivesNoOffset(t *testing.T) {
	// push rbp; mov rbp, rsp; again: push rax; dec ecx; jnz again; call rdi
	frame := Reader{arch.AMD64, code("\x55\x48\x89\xe5\x50\xff\xc9\x75\xfb\xff\xd7")}.FromEntry(Place{PC: 0x100b, Start: 0x1000, End: 0x100b})
	if len(frame.Rows) != 1 || frame.Rows[0].CFA.Reg != arch.AMD64.FP || !frame.HasRecord || len(frame.Pointers) != 0 {
		t.Fatalf("got %+v", frame)
	}
}

func FuzzReader(f *testing.F) {
	for _, function := range functions {
		f.Add([]byte(function.code), uint8(function.pc))
	}
	f.Fuzz(func(t *testing.T, text []byte, at uint8) {
		for _, a := range arch.All {
			r, p := Reader{a, code(text)}, Place{PC: 0x1000 + uint64(at), Exact: at > 128, Start: 0x1000, End: 0x1000 + uint64(len(text))}
			_, _ = r.ToReturn(p), r.CallSites(0x1000, p)
			_, _ = r.Called(p.PC, p), r.CallsBefore(p.PC)
			_, _ = r.Slot(p.PC, 0)
			_, _ = r.ReturnSlot(p.PC)
			for _, row := range r.FromEntry(p).Rows {
				if row.CFA.Offset < 0 {
					t.Fatalf("%s: the caller's sp is below ours: %+v", a.Name, row)
				}
			}
		}
	})
}
