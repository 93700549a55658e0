package v8

import (
	"encoding/binary"
	"testing"
)

// A toyHeap has one Script, whose source the collector can move.
type toyHeap struct{ bytes []byte }

const (
	toyScriptMap, toyStringMap = 0x1000, 0x1100
	toyScript                  = 0x2000
	toyOldPlace, toyNewPlace   = 0x3000, 0x4000
	toyScriptType              = 200
	// The source is longer than a block, so that its characters are read apart from its header.
	toyLines, toyLineLength = 100, 10
)

func (h *toyHeap) put(addr, value uint64) { binary.LittleEndian.PutUint64(h.bytes[addr:], value) }

func (h *toyHeap) placeSource(addr uint64) {
	h.put(addr, toyStringMap+1)
	h.put(addr+stringLength, toyLines*toyLineLength)
	for line := range uint64(toyLines) {
		copy(h.bytes[addr+stringData+line*toyLineLength:], "f(1,2,3);\n")
	}
	h.put(toyScript+scriptSource, addr+1)
}

func TestASourceThatMovesWhileItIsReadGivesNoWrongLine(t *testing.T) {
	toy := &toyHeap{make([]byte, 0x5000)}
	toy.put(toyScriptMap+mapInstanceType, toyScriptType)
	toy.put(toyStringMap+mapInstanceType, sequentialString|oneByteString)
	toy.put(toyScript, toyScriptMap+1)
	toy.placeSource(toyOldPlace)
	read := func(p []byte, addr uint64) int {
		if addr == toyOldPlace+stringData {
			toy.placeSource(toyNewPlace)
			clear(toy.bytes[toyOldPlace:toyNewPlace])
		}
		return copy(p, toy.bytes[addr:])
	}
	l := &layout{types: types{firstNonString: 128, script: toyScriptType}}
	e := &engine{layout: l, heap: newHeap(l, read), scripts: map[scriptKey]*script{}}

	var line int
	findLine := func() bool {
		o := e.heap.object(toyScript + 1)
		line = e.line(e.script(1, o), o, 41*toyLineLength+3)
		return true
	}
	if e.soundly(findLine) {
		t.Fatalf("line %d was taken from a place that the source had left", line)
	}
	if !e.soundly(findLine) || line != 42 {
		t.Fatalf("the second reading gave line %d, want 42", line)
	}
}
