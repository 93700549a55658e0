package trigger

import (
	"testing"
	"time"
)

func TestLimitsAreReadWithTheirUnits(t *testing.T) {
	for text, want := range map[string]uint64{
		"rss=4096": 4096, "rss=2k": 2048, "rss=512M": 512 << 20, "rss=512MB": 512 << 20, "rss=1.5GiB": 3 << 29,
		"cpu=250": 250, "cpu=90%": 90, "threads=12": 12,
		"rss=": 0, "rss=0": 0, "rss=-1G": 0, "rss=inf": 0, "rss=nan": 0, "rss=1e30": 0, "rss=1X": 0, "cpu=0": 0, "threads=1.5": 0, "": 0,
	} {
		if c, err := Parse(text, time.ParseDuration); c.Limit != want || (err != nil) != (want == 0) {
			t.Errorf("%q gave %d and %v; want %d", text, c.Limit, err, want)
		}
	}
}

func TestFigureThatHoversAtItsLimitIsOneEpisode(t *testing.T) {
	episodes := 0
	w := newLevel(Condition{Limit: 100}, func(*finding) { episodes++ })
	for second, value := range []uint64{50, 100, 99, 101, 99, 99, 100, 50, 50, 50, 50, 50, 120} {
		w.compare(time.Duration(second)*time.Second, 7, "shop", value)
	}
	if episodes != 2 {
		t.Fatalf("want one episode before the calm and one after; got %d", episodes)
	}
}
