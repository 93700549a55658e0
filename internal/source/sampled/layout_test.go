package sampled

import (
	"slices"
	"testing"

	"gostack/internal/format/perfevent"
	"gostack/internal/source"
)

func TestAMappingReplacesOnlyWhatItCovers(t *testing.T) {
	before := Layout{}.With(&perfevent.Mapping{Start: 0x1000, Size: 0x5000, Offset: 0x100, Inode: 1, Path: "/old"})
	after := before.With(&perfevent.Mapping{Start: 0x2000, Size: 0x1000, Inode: 2, Path: "/new (deleted)"})
	want := source.Mappings{
		{Start: 0x1000, End: 0x2000, Offset: 0x100, Inode: 1, Path: "/old"},
		{Start: 0x2000, End: 0x3000, Inode: 2, Path: "/new", Deleted: true},
		{Start: 0x3000, End: 0x6000, Offset: 0x2100, Inode: 1, Path: "/old"},
	}
	if !slices.Equal(after.Mappings, want) {
		t.Errorf("got %+v", after.Mappings)
	}
	// A child that was forked earlier shares these.
	if len(before.Mappings) != 1 || before.Mappings[0].End != 0x6000 {
		t.Errorf("the earlier layout has become %+v", before.Mappings)
	}
}
