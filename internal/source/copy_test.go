package source

import (
	"encoding/binary"
	"testing"
)

// Every word of this memory holds its own address.
func readAddresses(p []byte, addr uint64) int {
	for i := 0; i+8 <= len(p); i += 8 {
		binary.LittleEndian.PutUint64(p[i:], addr+uint64(i))
	}
	return len(p)
}

const (
	mainStack  = 0x100_0000
	otherStack = 0x900_0000
	stackSize  = 1 << 20
)

var stacks = Mappings{
	{Start: mainStack, End: mainStack + stackSize, Read: true, Write: true},
	{Start: otherStack, End: otherStack + stackSize, Read: true, Write: true},
}

func capture(c *Copy, sp uint64) {
	c.Open(readAddresses, stacks)
	c.Take(sp, 128)
	c.Close()
}

func TestTheNextCaptureTakesWhatAWalkMissed(t *testing.T) {
	for name, far := range map[string]uint64{"deep in the stack": mainStack + 200_000, "on another stack": otherStack + 64} {
		c := NewCopy(8)
		capture(c, mainStack)
		if _, have := c.Word(far); have || !c.Grow(stacks) {
			t.Fatalf("%s: the first copy has the word, or cannot grow", name)
		}
		capture(c, mainStack)
		if value, have := c.Word(far); !have || value != far {
			t.Errorf("%s: the second copy gives %#x, %v", name, value, have)
		}
	}
}

func TestACopyDoesNotGrowTowardsUnmappedMemory(t *testing.T) {
	c := NewCopy(8)
	capture(c, mainStack)
	if _, have := c.Word(0x500_0000); have || c.Grow(stacks) {
		t.Fatal("a wild pointer was read, or asked for another capture")
	}
}

func TestACopyStaysInsideTheStacksMapping(t *testing.T) {
	c := NewCopy(8)
	for _, sp := range []uint64{mainStack + 8, mainStack + stackSize - 64} {
		capture(c, sp)
		copied := 0
		for addr, data := range c.Chunks() {
			copied += len(data)
			if addr < mainStack || addr+uint64(len(data)) > mainStack+stackSize {
				t.Errorf("with sp %#x, %d bytes were copied from %#x", sp, len(data), addr)
			}
		}
		if copied == 0 {
			t.Errorf("with sp %#x, nothing was copied", sp)
		}
	}
}

func TestFetchUpToCompletesAStackThatIsNotTooDeep(t *testing.T) {
	const far = mainStack + 200_000
	for top, want := range map[uint64]bool{far + 8: true, far: false, mainStack - 8: false, otherStack: false} {
		c := NewCopy(8)
		c.Open(readAddresses, stacks)
		c.Take(mainStack, 128)
		c.FetchUpTo(mainStack, top)
		c.Close()
		if _, have := c.Word(far); have != want {
			t.Errorf("with a top of %#x, it has the word: %v", top, have)
		}
	}
}
