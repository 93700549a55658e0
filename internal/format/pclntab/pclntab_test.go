package pclntab

import (
	"bytes"
	"os"
	"reflect"
	"runtime"
	"testing"

	"gostack/internal/format/elffile"
)

// own opens a writable copy of the test binary.
func own(t testing.TB) (*elffile.File, *Table) {
	t.Helper()
	data, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		t.Fatal(err)
	}
	file, _ := elffile.Parse(data)
	table, err := Open(file)
	if err != nil {
		t.Fatal(err)
	}
	return file, table
}

func inlinedCallers(pcs []uintptr) int { return runtime.Callers(1, pcs) }

func TestCallsEqualTheRuntimes(t *testing.T) {
	_, table := own(t)
	self, _ := table.Named("gostack/internal/format/pclntab.TestCallsEqualTheRuntimes")
	bias := uint64(reflect.ValueOf(TestCallsEqualTheRuntimes).Pointer()) - self.Start
	pcs := make([]uintptr, 2)
	frames := runtime.CallersFrames(pcs[:inlinedCallers(pcs)])
	addr := uint64(pcs[0]) - bias - 1
	fn, _ := table.Find(addr)
	for _, got := range fn.Calls(addr) {
		want, _ := frames.Next()
		if got.Function != want.Function || got.File != want.File || got.Line != want.Line || got.Wrapper {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

// FuzzTable overwrites part of a real table.
func FuzzTable(f *testing.F) {
	file, whole := own(f)
	section := file.Bytes(file.Section(".gopclntab"))
	f.Add(uint32(8), []byte{0xff, 0xff, 0xff, 0x7f}, uint16(0))
	f.Add(uint32(len(section)-len(whole.functions)), []byte{0, 0, 0, 0, 0xff, 0xff}, uint16(0))
	f.Add(uint32(len(section)-len(whole.values)), bytes.Repeat([]byte{0x80}, 64), uint16(1))
	f.Fuzz(func(t *testing.T, offset uint32, patch []byte, function uint16) {
		place := section[offset%uint32(len(section)):]
		defer copy(place, bytes.Clone(place[:min(len(patch), len(place))]))
		copy(place, patch)
		table, err := Open(file)
		if err != nil {
			return
		}
		addr := table.entry(int(function)%table.count) + uint64(offset%64)
		if fn, ok := table.Find(addr); ok {
			fn.Row(addr)
			if len(fn.Calls(addr)) > maxInlined+1 {
				t.Fatal("too many calls")
			}
		}
	})
}
