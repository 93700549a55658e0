package exidx

import (
	"encoding/binary"
	"reflect"
	"testing"

	"gostack/internal/cfi"
)

// table describes one function at 0x1000 with one word.
func table(word uint32, extra []byte) *Table {
	entries := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, 0x1000), word)
	return &Table{Entries: entries, At: func(uint64) []byte { return extra }}
}

func TestPrograms(t *testing.T) {
	for name, c := range map[string]struct {
		table *Table
		want  *cfi.Row
	}{
		"a leaf":                   {table(0x80b0b0b0, nil), &cfi.Row{CFA: cfi.Register(13, 0), Return: cfi.Register(14, 0)}},
		"add sp, 8; pop {r4, lr}":  {table(0x8001a8b0, nil), &cfi.Row{CFA: cfi.Register(13, 16), Return: cfi.Slot(-4), Saved: []cfi.Saved{{Reg: 4, Rule: cfi.Slot(-8)}}}},
		"sp = r7; pop {r7, lr}":    {table(0x100, []byte("\x84\x97\x01\x81\xb0\xb0\xb0\x08")), &cfi.Row{CFA: cfi.Register(7, 8), Return: cfi.Slot(-4), Saved: []cfi.Saved{{Reg: 7, Rule: cfi.Slot(-8)}}}},
		"cannot unwind":            {table(1, nil), nil},
		"refuses to unwind":        {table(0x808000b0, nil), nil},
		"its program is cut short": {table(0x100, []byte("\x84\x97\x01\x81")), nil},
	} {
		if c.want != nil {
			c.want.From = "exidx"
		}
		if got := c.table.Row(0x1010); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func FuzzRow(f *testing.F) {
	f.Add(uint32(0x8001a8b0), []byte{})
	f.Add(uint32(0x100), []byte("\x84\x97\x01\x81\xb0\xb0\xb0\x08"))
	f.Fuzz(func(t *testing.T, word uint32, extra []byte) {
		if row := table(word, extra).Row(0x1000); row != nil && row.CFA.Reg > 15 {
			t.Fatalf("got %+v", row)
		}
	})
}
