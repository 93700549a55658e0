package ptrace

import (
	"golang.org/x/sys/unix"

	"gostack/internal/arch"
)

// Vectors returns the vector registers of a thread that Registers has found
// stopped, as the kernel lays them out. It returns nil if it has none to give.
func (h *Held) Vectors(a *arch.Arch) []byte {
	// x86's set goes on with matrix registers, which hold no addresses.
	const room = 4 << 10
	for _, set := range a.VectorSets() {
		if data, err := h.registerSet(unix.PTRACE_GETREGSET, uintptr(set), make([]byte, room)); err == nil {
			return data
		}
	}
	return nil
}
