package procfs

import (
	"testing"
)

const stat = "7 (a) R (\n) S 1 7 7 0 -1 4194368 10 0 2 0 30 40 0 0 20 -5 3 0 999 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 17 1 0 0\n"

func TestAStatNameCannotForgeFields(t *testing.T) {
	want := Stat{Name: "a) R (\n", State: 'S', Parent: 1, Flags: 4194368, MinorFaults: 10, MajorFaults: 2, UserTime: 30, SystemTime: 40, Priority: 20, Nice: -5, Threads: 3, StartTime: 999, CPU: 1}
	if got, err := ParseStat([]byte(stat)); got != want || err != nil {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestSyscallFiles(t *testing.T) {
	for line, want := range map[string]Syscall{
		"running\n":      {},
		"-1 0x70 0x40\n": {Blocked: true, Number: -1, SP: 0x70, PC: 0x40},
		"202 0x1 0x2 0x3 0x4 0x5 0xffffffffffffffff 0x70 0x40\n": {true, 202, [6]uint64{1, 2, 3, 4, 5, 1<<64 - 1}, 0x70, 0x40},
	} {
		if got := ParseSyscall([]byte(line)); got != want {
			t.Errorf("%q gave %+v", line, got)
		}
	}
}

func FuzzParsers(f *testing.F) {
	f.Add([]byte(stat))
	f.Fuzz(func(_ *testing.T, data []byte) {
		_, _ = ParseStat(data)
		_, _ = ParseSyscall(data), ParseSchedstat(data)
	})
}
