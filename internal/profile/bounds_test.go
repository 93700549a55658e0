package profile

import (
	"math"
	"testing"
	"time"
)

func TestATimeOfDayFindsItsDay(t *testing.T) {
	start := time.Date(2026, 1, 5, 22, 0, 0, 0, time.UTC)
	at := func(hour, minute int) Moment {
		return Moment{Time: time.Date(2020, 6, 1, hour, minute, 0, 0, time.FixedZone("", 3600)), Daily: true}
	}
	const open = math.MaxInt64
	// The profile starts at 23:00 in the zone of the moments.
	for _, test := range []struct {
		bounds   Bounds
		from, to time.Duration
	}{
		{Bounds{at(23, 10), at(23, 20)}, 10 * time.Minute, 20 * time.Minute},
		{Bounds{at(23, 50), at(0, 10)}, 50 * time.Minute, 70 * time.Minute},
		{Bounds{at(22, 50), at(23, 10)}, 0, 10 * time.Minute},
		{Bounds{at(20, 0), at(21, 0)}, 21 * time.Hour, 22 * time.Hour},
		{Bounds{From: at(3, 0)}, 4 * time.Hour, open},
		{Bounds{From: at(22, 0)}, 0, open},
		{Bounds{To: at(22, 0)}, 0, -time.Hour},
		{Bounds{Moment{Offset: time.Minute}, at(23, 30)}, time.Minute, 30 * time.Minute},
		{Bounds{From: Moment{Time: start.Add(30 * time.Hour)}}, 30 * time.Hour, open},
	} {
		if from, to := test.bounds.offsets(start, start); from != test.from || to != test.to || test.bounds.Backwards() {
			t.Errorf("%v: got %s to %s, want %s to %s", test.bounds, from, to, test.from, test.to)
		}
	}
	if !(Bounds{at(10, 5), at(10, 1)}).Backwards() {
		t.Error("10:05 to 10:01 is taken for most of a day")
	}
	for length, want := range map[time.Duration]bool{2 * time.Hour: false, 30 * time.Hour: true} {
		if got := (Bounds{at(23, 10), at(23, 20)}).Recurs(start, start, start.Add(length)); got != want {
			t.Errorf("in %s, 23:10 recurs: %t", length, got)
		}
	}
}
