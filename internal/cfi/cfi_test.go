package cfi

import (
	"encoding/binary"
	"reflect"
	"testing"
)

// section builds a .debug_frame for one function at 0x1000, whose CIE says:
// CFA is rsp+8, and the return address is at CFA-8.
func section(program string) []byte {
	entry := func(body string) []byte {
		return append(binary.LittleEndian.AppendUint32(nil, uint32(len(body))), body...)
	}
	return append(entry("\xff\xff\xff\xff\x01\x00\x01\x78\x10\x0c\x07\x08\x90\x01"),
		entry("\x00\x00\x00\x00"+"\x00\x10\x00\x00\x00\x00\x00\x00"+"\x00\x01\x00\x00\x00\x00\x00\x00"+program)...)
}

// prologue pushes rbp at 0x1000, remembers, pops it at 0x1004, and recalls at 0x1005.
const prologue = "\x41\x0e\x10\x86\x02" + "\x44\x0a\x0e\x08\xc6" + "\x41\x0b"

func TestRowsFollowTheProgram(t *testing.T) {
	table := DebugFrame(section(prologue), 8)
	pushed := []Saved{{6, Slot(-16)}}
	for addr, want := range map[uint64]Row{
		0x1000: {CFA: Register(7, 8)}, 0x1001: {CFA: Register(7, 16), Saved: pushed}, 0x1004: {CFA: Register(7, 16), Saved: pushed},
		0x1005: {CFA: Register(7, 8)}, 0x10ff: {CFA: Register(7, 16), Saved: pushed},
	} {
		want.Return, want.From = Slot(-8), "cfi"
		if got := table.Row(addr); got == nil || !reflect.DeepEqual(*got, want) {
			t.Errorf("at %#x: got %+v, want %+v", addr, got, want)
		}
	}
	if table.Row(0xfff) != nil || table.Row(0x1100) != nil {
		t.Error("got a row outside the function")
	}
}

func TestDamagedProgramsGiveNoRow(t *testing.T) {
	for _, program := range []string{"\x0b", "\x3f", "\x0e\x80", "\x0f\xff\xff\xff\xff\x0f"} {
		if row := DebugFrame(section(program), 8).Row(0x1000); row != nil {
			t.Errorf("%q gave %+v", program, row)
		}
	}
}

func FuzzTable(f *testing.F) {
	f.Add(section(prologue), uint64(0x1004))
	f.Add([]byte("\x01\x1b\x03\x3b\x10\x00\x00\x00\x01\x00\x00\x00\x00\x01\x00\x00\x2c\x00\x00\x00"+
		"\x14\x00\x00\x00\x00\x00\x00\x00\x01zR\x00\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\x00\x00"+
		"\x10\x00\x00\x00\x1c\x00\x00\x00\xcc\x00\x00\x00\x10\x00\x00\x00\x00\x41\x0e\x10"), uint64(0x102))
	f.Fuzz(func(t *testing.T, data []byte, addr uint64) {
		at := func(offset uint64) []byte { return data[min(offset, uint64(len(data))):] }
		for _, table := range []*Table{DebugFrame(data, 8), DebugFrame(data, 4), EHFrame(data, 0, 8), FromHeader(0, 8, at)} {
			if start, end, ok := table.Bounds(addr); table.Row(addr) != nil && (!ok || addr-start >= end-start) {
				t.Fatalf("a row at %#x, outside %#x to %#x", addr, start, end)
			}
		}
	})
}
