package source

import (
	"slices"
	"testing"
)

const maps = `00400000-00401000 r-xp 00001000 fe:01 42                         /srv/a b\012c (deleted)
00400000-00402000 rw-p 00000000 00:00 0
nonsense
7ffc00000000-7ffc00021000 rw-p 00000000 00:00 0                          [stack]
`

func TestMapsKeepOddPathsAndDropOverlaps(t *testing.T) {
	want := Mappings{
		{Start: 0x400000, End: 0x401000, Offset: 0x1000, Read: true, Exec: true, Device: 0xfe01, Inode: 42, Path: "/srv/a b\nc", Deleted: true},
		{Start: 0x7ffc00000000, End: 0x7ffc00021000, Read: true, Write: true, Path: "[stack]"},
	}
	if got := ParseMaps([]byte(maps)); !slices.Equal(got, want) {
		t.Fatalf("got %+v", got)
	}
}

func FuzzParseMaps(f *testing.F) {
	f.Add([]byte(maps))
	f.Fuzz(func(t *testing.T, data []byte) {
		mappings := ParseMaps(data)
		for i, m := range mappings {
			if mappings.Index(m.Start) != i || mappings.Index(m.End-1) != i {
				t.Fatalf("mapping %d of %+v cannot be found", i, mappings)
			}
		}
	})
}
