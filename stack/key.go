package stack

import "encoding/binary"

// AppendKey appends the identity of a stack to key. Two stacks of one process
// have the same identity exactly when they show the same: native addresses,
// the frames of interpreters and of the kernel, marks, and the way they end.
func AppendKey(key []byte, frames []Frame, end End) []byte {
	key = appendText(key, string(end))
	for i := range frames {
		key = frames[i].AppendKey(key)
	}
	return key
}

// AppendKey appends one frame's part of a stack's identity. The name of a
// native frame is left out: it follows from the address, and may not have been
// looked up yet.
func (f *Frame) AppendKey(key []byte) []byte {
	named := f.Language != "" || f.FoundBy == ByKernel
	var marks byte
	for i, set := range [...]bool{named, f.Exact, f.Signal, f.Inlined, f.Guessed || f.FoundBy == ByGuess, f.Omitted > 0} {
		if set {
			marks |= 1 << i
		}
	}
	key = append(key, marks)
	key = binary.LittleEndian.AppendUint64(key, uint64(f.PC))
	if f.Omitted > 0 {
		key = binary.AppendVarint(key, int64(f.Omitted))
	}
	if !named {
		return key
	}
	key = appendText(key, string(f.Language))
	key = appendText(key, f.Function)
	key = appendText(key, f.File)
	return binary.AppendVarint(key, int64(f.Line))
}

func appendText(key []byte, text string) []byte {
	key = binary.AppendUvarint(key, uint64(len(text)))
	return append(key, text...)
}
