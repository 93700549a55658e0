package cpython

import (
	"encoding/binary"
	"testing"
)

const pageSize = 4096

// endlessBytes returns a memory in which each page starts a bytes object of the greatest size.
func endlessBytes() *memory {
	const bytesType = 1
	l := &layout{word: 8}
	l.at[objectType] = 8
	l.at[objectLength] = 16
	l.at[bytesData] = 32
	py := &installation{layout: l, types: types{bytes: bytesType}}
	return py.open(func(p []byte, _ uint64) int {
		binary.LittleEndian.PutUint64(p[8:], bytesType)
		binary.LittleEndian.PutUint64(p[16:], maxBytes)
		return len(p)
	})
}

func TestATableThatManyFramesShareIsCopiedOnce(t *testing.T) {
	m := endlessBytes()
	first, second := m.blob(pageSize), m.blob(pageSize)
	if len(first) != maxBytes || len(second) != maxBytes || &first[0] != &second[0] {
		t.Error("want the same copy twice")
	}
}

func TestOverlappingTablesAreCopiedUpToALimit(t *testing.T) {
	m := endlessBytes()
	copied := 0
	for i := range uint64(8) {
		copied += len(m.blob((i + 1) * pageSize))
	}
	if copied != 64<<20 {
		t.Errorf("%d bytes were copied, want 64 MiB", copied)
	}
}
