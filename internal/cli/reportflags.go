package cli

import (
	"errors"
	"strings"
	"time"

	"gostack/internal/profile"
)

// reportSettings say what report takes of its files, and what it compares them with.
type reportSettings struct {
	bounds profile.Bounds
	bases  []string
	// onlyMode is the value of report's --mode, which has no default.
	onlyMode string
}

func (s *settings) reportFlags() []flag {
	return []flag{
		{group: reportFlags, name: "from", set: moment(&s.bounds.From),
			usage: "leave out what came before `TIME`: a duration since a profile's start, a time of day such as 14:30:05, or a date and time"},
		{group: reportFlags, name: "to", usage: "leave out what came at `TIME` or later", set: moment(&s.bounds.To)},
		{group: reportFlags, name: "thread", usage: "take only threads by id, or by a pattern for their name: `TID|REGEXP`; may be repeated", set: s.addThread},
		choice(reportFlags, "mode", "", "take the samples of `MODE`: wall (all threads) or cpu (running ones) (default: as recorded)", &s.onlyMode, "wall", "cpu"),
		{group: compareFlags, name: "base", usage: "show what has changed since `FILE`; may be repeated", set: appendTo(&s.bases)},
	}
}

// moment accepts a duration, a time of day, or a date with one. Times are local
// unless they end with a zone.
func moment(into *profile.Moment) func(string) error {
	return func(value string) error {
		*into = profile.Moment{}
		if !strings.Contains(value, ":") && duration(&into.Offset)(value) == nil {
			return nil
		}
		// A time of day is given some date, since the zero Time stands for none.
		for _, m := range []struct {
			text  string
			daily bool
		}{{strings.Replace(value, " ", "T", 1), false}, {"2000-01-01T" + value, true}} {
			if t, ok := parseTime(m.text); ok {
				*into = profile.Moment{Time: t, Daily: m.daily}
				return nil
			}
		}
		return errors.New("want a duration such as 90 or 10m, a time of day such as 14:30 or 14:30:05.2Z, or 2026-01-05T14:30")
	}
}

func parseTime(text string) (time.Time, bool) {
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return t, true
		}
		// Parsed in the local zone, an offset equal to its own would follow its summer time.
		if t, err := time.ParseInLocation(layout+"Z07:00", text, time.UTC); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
