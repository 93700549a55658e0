package procfs

import (
	"slices"
	"testing"

	"gostack/internal/source"
)

const maps = `00400000-00401000 r-xp 00001000 fe:01 42                         /srv/a b\012c (deleted)
00400000-00402000 rw-p 00000000 00:00 0
nonsense
7ffc00000000-7ffc00021000 rw-p 00000000 00:00 0                          [stack]
`

func TestMapsKeepOddPathsAndDropOverlaps(t *testing.T) {
	want := source.Mappings{
		{Start: 0x400000, End: 0x401000, Offset: 0x1000, Read: true, Exec: true, Device: 0xfe01, Inode: 42, Path: "/srv/a b\nc", Deleted: true},
		{Start: 0x7ffc00000000, End: 0x7ffc00021000, Read: true, Write: true, Path: "[stack]"},
	}
	if got := ParseMaps([]byte(maps)); !slices.Equal(got, want) {
		t.Fatalf("got %+v", got)
	}
}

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
	f.Add([]byte(maps))
	f.Add([]byte(stat))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = ParseStat(data)
		_, _ = ParseSyscall(data), ParseSchedstat(data)
		mappings := ParseMaps(data)
		for i, m := range mappings {
			if mappings.Index(m.Start) != i || mappings.Index(m.End-1) != i {
				t.Fatalf("mapping %d of %+v cannot be found", i, mappings)
			}
		}
	})
}
