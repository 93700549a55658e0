package hotspot

import "testing"

func TestAnAnchorWithoutAPCCountsOnlyDuringItsCall(t *testing.T) {
	for name, test := range map[string]struct {
		anchor position
		sp     uint64
		want   bool
	}{
		"in Java":           {position{}, 0x1000, false},
		"before the call":   {position{sp: 0x1000}, 0x1000, false},
		"in the call":       {position{sp: 0x1000}, 0xff8, true},
		"with a pc, before": {position{pc: 0x40, sp: 0x1000}, 0x1000, true},
	} {
		if got := isUsable(test.anchor, test.sp); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
