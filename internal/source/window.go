package source

import "gostack/internal/format/decode"

// A Window reads memory that no longer changes, and keeps only the latest part
// of it. Unlike a Copy, it suits a stack of any size.
type Window struct {
	memory Memory
	word   int
	start  uint64
	data   []byte
}

// NewWindow returns a window onto some memory.
func NewWindow(memory Memory) *Window {
	const size = 64 << 10
	return &Window{memory: memory, word: memory.Arch().Word, data: make([]byte, 0, size)}
}

// Word implements walk.Memory.
func (w *Window) Word(addr uint64) (uint64, bool) {
	data := decode.Slice(w.data, addr-w.start, uint64(w.word))
	if data == nil {
		w.start = addr
		w.data = w.data[:w.memory.ReadAt(w.data[:cap(w.data)], addr)]
		data = decode.Slice(w.data, 0, uint64(w.word))
	}
	return decode.Uint(data, 0, w.word), data != nil
}
