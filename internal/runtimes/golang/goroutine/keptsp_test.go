package goroutine

import (
	"testing"

	"gostack/internal/arch"
)

func TestMovesOfSPAreDecoded(t *testing.T) {
	moves := []struct {
		arch     *arch.Arch
		text     string
		code     string
		from, to arch.Reg
	}{
		{arch.AMD64, "MOVQ SP, R12", "\x49\x89\xe4\x90", 7, 12},
		{arch.AMD64, "MOVQ R12, SP", "\x4c\x89\xe4\x90", 12, 7},
		{arch.AMD64, "MOVQ SP, BX", "\x48\x89\xe3\x90", 7, 3},
		{arch.I386, "MOVL SP, SI", "\x89\xe6\x90\x90", 4, 6},
		{arch.ARM64, "MOVD RSP, R19", "\xf3\x03\x00\x91", 31, 19},
		{arch.ARM64, "MOVD R19, RSP", "\x7f\x02\x00\x91", 19, 31},
		{arch.ARM, "MOVW R13, R4", "\x0d\x40\xa0\xe1", 13, 4},
	}
	for _, want := range moves {
		if from, to, ok := decodeMove(want.arch, []byte(want.code)); !ok || from != want.from || to != want.to {
			t.Errorf("%s: got %d to %d, %v", want.text, from, to, ok)
		}
	}
	if _, _, ok := decodeMove(arch.AMD64, []byte("\x48\x89\x04\x24")); ok {
		t.Error("a store to the stack is taken for a move")
	}
}
