package profile

import (
	"math"
	"time"
)

const day = 24 * time.Hour

// A Moment is one end of a window. The zero value leaves that end open.
type Moment struct {
	// Offset counts from a profile's start. It applies unless Time is set.
	Offset time.Duration
	Time   time.Time
	// Daily says that only the time of day and the zone of Time count.
	Daily bool
}

// Open reports whether the moment limits nothing.
func (m Moment) Open() bool { return m.Offset == 0 && m.Time.IsZero() }

// on returns a daily moment on some day, counted from that of a time.
func (m Moment) on(t time.Time, days int) time.Time {
	year, month, date := t.In(m.Time.Location()).Date()
	hour, minute, second := m.Time.Clock()
	return time.Date(year, month, date+days, hour, minute, second, m.Time.Nanosecond(), m.Time.Location())
}

// after returns the first occurrence of a daily moment that is later than a time.
func (m Moment) after(t time.Time) time.Time {
	if today := m.on(t, 0); today.After(t) {
		return today
	}
	return m.on(t, 1)
}

// before returns the last occurrence of a daily moment that is earlier than a time.
func (m Moment) before(t time.Time) time.Time {
	if today := m.on(t, 0); today.Before(t) {
		return today
	}
	return m.on(t, -1)
}

// near returns when the moment is, for a profile with some start.
func (m Moment) near(start time.Time) time.Time {
	switch {
	case m.Time.IsZero():
		return start.Add(m.Offset)
	case m.Daily:
		return m.after(start.Add(-day / 2))
	}
	return m.Time
}

// Bounds are the two ends of a window.
type Bounds struct{ From, To Moment }

// Open reports whether the window is all of a profile.
func (b Bounds) Open() bool { return b.From.Open() && b.To.Open() }

// Backwards reports whether the window ends before it starts, in any profile. Two
// times of day may have midnight between them, if they are less than 12 hours apart.
func (b Bounds) Backwards() bool {
	from, to := b.From, b.To
	switch {
	case to.Open(), from.Time.IsZero() != to.Time.IsZero(), from.Daily != to.Daily:
		return false
	case from.Daily:
		begin := from.on(time.Now(), 0)
		end := to.after(begin)
		return end.Day() != begin.In(end.Location()).Day() && end.Sub(begin) >= day/2
	case from.Time.IsZero():
		return to.Offset <= from.Offset
	}
	return !to.Time.After(from.Time)
}

// offsets returns the window in times since a profile's start. Its samples begin
// at first, which is later than that if it was cut before.
//
// Two times of day are the first such window that is not over by then. One
// alone is on the day that puts it nearest.
func (b Bounds) offsets(start, first time.Time) (from, to time.Duration) {
	resolve := func(m Moment) time.Time {
		if m.Daily {
			return m.near(first)
		}
		return m.near(start)
	}
	begin, end := resolve(b.From), resolve(b.To)
	switch {
	case b.From.Daily && b.To.Daily:
		end = b.To.after(first)
		begin = b.From.before(end)
	case b.To.Daily && !b.From.Open():
		end = b.To.after(begin)
	}
	if b.To.Open() {
		return max(begin.Sub(start), 0), math.MaxInt64
	}
	return max(begin.Sub(start), 0), end.Sub(start)
}

// Recurs reports whether a time of day comes again in a profile, after the one
// that the window took.
func (b Bounds) Recurs(start, first, last time.Time) bool {
	from, to := b.offsets(start, first)
	switch {
	case b.From.Daily && b.To.Daily:
		return b.From.after(start.Add(to)).Before(last)
	case b.From.Daily:
		return b.From.after(start.Add(from)).Before(last)
	}
	return b.To.Daily && b.To.after(start.Add(to)).Before(last)
}
