package heap

import (
	"encoding/binary"
	"slices"
	"testing"

	"gostack/internal/runtimes/hotspot/vmstructs"
)

// words is memory in which all other bytes are 0.
type words map[uint64]uint64

func (w words) read(p []byte, addr uint64) int {
	for i := range p {
		at := addr + uint64(i)
		p[i] = byte(w[at&^7] >> (at % 8 * 8))
	}
	return len(p)
}

func variable(addr uint64) vmstructs.Field {
	return vmstructs.Field{Offset: addr, Size: 8, Found: true}
}

const pausedAt, collectionsAt, goodAt, slotAt = 0x1000, 0x1008, 0x1010, 0x2000

func heapIn(memory words) *Heap {
	return &Heap{read: memory.read, paused: variable(pausedAt), collections: variable(collectionsAt)}
}

func TestAViewIsNotSteadyAcrossAnyPartOfAPause(t *testing.T) {
	for name, c := range map[string]struct {
		before, after words
		steady        bool
	}{
		"no pause":            {words{collectionsAt: 4}, words{collectionsAt: 4}, true},
		"a whole pause":       {words{collectionsAt: 4}, words{collectionsAt: 5}, false},
		"the end of one":      {words{pausedAt: 1, collectionsAt: 5}, words{pausedAt: 0}, false},
		"the start of one":    {words{collectionsAt: 4}, words{pausedAt: 1}, false},
		"the middle of one":   {words{pausedAt: 1}, words{}, false},
		"a change of a value": {words{slotAt: 8}, words{slotAt: 16}, true},
	} {
		v := heapIn(c.before).Look()
		v.Root(slotAt)
		for addr, value := range c.after {
			c.before[addr] = value
		}
		if v.Steady() != c.steady {
			t.Errorf("%s: steady is %t", name, !c.steady)
		}
	}
}

// The layouts are those that the comments in ZGC's zAddress.hpp draw.
func TestGenerationalReferencesAreForwardedByTheirColour(t *testing.T) {
	const (
		base, offset           = 1 << 42, 3<<granuleShift + 0x40
		young, old, table      = 0x10000, 0x20000, 0x30000
		movedYoung, movedOld   = 0x111000, 0x222000
		length, entries, apart = 24, 64, 0x1000
	)
	for _, bits := range []ColourBits{OneHot, OneCold} {
		coloured := func(addr uint64, colour int) uint64 {
			if bits == OneHot {
				return addr<<(13+colour) | 1<<(12+colour)
			}
			return addr<<16 | 0xf000&^(1<<(12+colour))
		}
		memory := words{goodAt: coloured(0, 2), young + 3*8: table, old + 3*8: table + apart}
		for at, to := range map[uint64]uint64{table: movedYoung, table + apart: movedOld} {
			memory[at], memory[at+16], memory[at+length] = 3<<granuleShift, 3, 1
			memory[at+entries] = 0x40>>3<<46 | to<<1 | 1
		}
		h := heapIn(memory)
		h.z = &zgc{
			phase: variable(goodAt), good: variable(goodAt), offsetMask: base - 1, forwardings: []uint64{young, old}, colourBits: bits,
			table: forwardingLayout{alignment: variable(16), length: length, entries: entries},
		}
		for word, want := range map[uint64]Object{
			coloured(0, 1):                            0,
			coloured(base+offset, 2):                  base + offset,
			coloured(base+offset, 3):                  base + movedYoung,
			coloured(base+offset, 0):                  base + movedOld,
			coloured(base+offset, 1):                  base + movedYoung,
			coloured(base+offset, 1) | rememberedMask: base + movedOld,
			coloured(base+offset+1<<granuleShift, 3):  base + offset + 1<<granuleShift,
		} {
			memory[slotAt] = word
			if got := h.Look().Root(slotAt); got != want {
				t.Errorf("layout %d: %#x leads to %#x, want %#x", bits, word, got, want)
			}
		}

		// The collector copies the object while it is read.
		memory[slotAt] = coloured(base+offset, 3)
		entry := memory[table+entries]
		memory[table+entries] = 0
		v := h.Look()
		found := v.Root(slotAt)
		memory[table+entries] = entry
		if found != base+offset || v.Steady() {
			t.Errorf("layout %d: found %#x, and steady is %t", bits, found, v.Steady())
		}
	}
}

func TestATableOfFieldsEndsBeforeItsGenericSignatures(t *testing.T) {
	var table []byte
	// Each of six generic fields adds a number at the end, and those would pass for a seventh.
	for i := range uint16(6) {
		table, _ = binary.Append(table, binary.LittleEndian, []uint16{0x808, i, 9, 0, (112+8*i)<<2 | 1, 0})
	}
	records := tableRecords(append(table, make([]byte, 12)...))
	if want := (record{name: 5, descriptor: 9, offset: 152, static: true}); len(records) != 6 || records[5] != want {
		t.Errorf("got %+v", records)
	}
}

func TestAStreamOfFieldsHasLongNumbersAndOptionalOnes(t *testing.T) {
	// Each byte is one more than its value, and 300 is 236 and one times 64.
	stream := []byte{2, 2, 237, 2, 8, 13, 9, 6, 4, 5, 3, 4, 17, 1, 3}
	want := []record{{name: 300, descriptor: 7, offset: 12, static: true}, {name: 2, descriptor: 3, offset: 16, injected: true}}
	if got := streamRecords(stream); !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}
