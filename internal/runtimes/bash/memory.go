package bash

import (
	"bytes"

	"gostack/internal/format/decode"
)

// A memory reads C values. What it cannot read is zero, and sets failed.
type memory struct {
	read   func(p []byte, addr uint64) int
	word   uint64
	failed bool
}

func (m *memory) bytes(addr, size uint64) []byte {
	data := make([]byte, size)
	if m.read(data, addr) < len(data) {
		m.failed = true
		clear(data)
	}
	return data
}

func (m *memory) pointer(addr uint64) uint64 { return m.pointerIn(m.bytes(addr, m.word), 0) }

// pointerIn returns a pointer of a struct that has been read.
func (m *memory) pointerIn(data []byte, offset uint64) uint64 {
	return decode.Uint(data, offset, int(m.word))
}

func (m *memory) integer(addr uint64) int { return int(int32(decode.Uint(m.bytes(addr, 4), 0, 4))) }

// text returns a C string, cut off at a limit. A null pointer is the empty string.
func (m *memory) text(addr uint64, limit int) string {
	const firstChunk = 64
	var text []byte
	for addr != 0 && len(text) < limit {
		chunk := make([]byte, min(max(firstChunk, len(text)), limit-len(text)))
		n := m.read(chunk, addr+uint64(len(text)))
		part, _, ended := bytes.Cut(chunk[:n], []byte{0})
		text = append(text, part...)
		if ended {
			break
		}
		if n == 0 {
			m.failed = true
			return ""
		}
	}
	return string(text)
}
