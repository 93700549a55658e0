package source

import "gostack/internal/format/decode"

// Auxv is the auxiliary vector that the kernel gave a program at its start.
type Auxv []byte

// Keys of the auxiliary vector.
const (
	AuxProgramHeaders = 3
	AuxPageSize       = 6
	AuxEntry          = 9
	AuxExecutableName = 31
	AuxVDSO           = 33
)

// Word returns the word size of the program. A key is a small number, so in a
// 64-bit vector its upper half is zero, where a 32-bit one has the first value.
func (v Auxv) Word() int {
	if decode.Uint(v, 4, 4) == 0 {
		return 8
	}
	return 4
}

// Get returns the value of a key, or 0.
func (v Auxv) Get(key uint64) uint64 {
	for c := decode.At(v, 0); c.More(); {
		if k, value := c.Uint(v.Word()), c.Uint(v.Word()); k == key {
			return value
		}
	}
	return 0
}
