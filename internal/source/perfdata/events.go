package perfdata

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gostack/internal/format/decode"
	"gostack/internal/format/perfevent"
)

const (
	// smallestAttr is the size of the kernel's first description of an event.
	smallestAttr = 64
	maxEvents    = 1 << 14
	// maxIDs bounds the ids, of which an event has one for each CPU and thread that it was opened on.
	maxIDs = 1 << 22
)

// An Event is one of those that perf was told to record.
type Event struct {
	// Name is as perf shows it, such as "cycles:u".
	Name string
	Attr *perfevent.Attr

	chosen  bool
	samples int64
}

// events are those of one recording.
type events struct {
	all  []*Event
	byID map[uint64]*Event
	ids  int
}

func (es *events) add(attr *perfevent.Attr, ids []byte) error {
	es.ids += len(ids) / 8
	if len(es.all) == maxEvents || es.ids > maxIDs {
		return fmt.Errorf("it has more than %d events, or more than %d ids of events", maxEvents, maxIDs)
	}
	e := &Event{Attr: attr, Name: cmp.Or(attr.Name(), fmt.Sprintf("event-%d-%#x", attr.Type, attr.Config))}
	es.all = append(es.all, e)
	for c := decode.At(ids, 0); c.More(); {
		es.byID[c.Uint(8)] = e
	}
	return nil
}

// of returns the event that wrote a record.
func (es *events) of(record []byte) (*Event, error) {
	if len(es.all) == 0 {
		return nil, errors.New("a record comes before any event is described")
	}
	first := es.all[0]
	if len(es.all) == 1 {
		return first, nil
	}
	// The records that perf makes up have id 0.
	id, found := first.Attr.EventID(record)
	if !found || id == 0 {
		return first, nil
	}
	if e := es.byID[id]; e != nil {
		return e, nil
	}
	if perfevent.KindOf(record) != perfevent.Sample {
		return first, nil
	}
	return nil, fmt.Errorf("a sample is of event %d, which the header does not list", id)
}

// isSilent reports whether an event takes no samples. It may only count, as
// those of "perf stat" do, or be perf's way to hear of mappings and threads.
func (e *Event) isSilent() bool {
	return e.Attr.Sample == 0 || e.Attr.Type == unix.PERF_TYPE_SOFTWARE && e.Attr.Config == unix.PERF_COUNT_SW_DUMMY
}

// PlainName returns the name without perf's modifiers and settings, and without
// the kind of core on a CPU that has two.
func (e *Event) PlainName() string {
	name := e.Name
	if parts := strings.Split(name, "/"); len(parts) == 3 {
		switch parts[0] {
		case "cpu", "cpu_core", "cpu_atom":
			name, _, _ = strings.Cut(parts[1], ",")
		default:
			if _, isCounter := perfevent.CounterNamed(parts[0]); isCounter || e.Attr.Type == unix.PERF_TYPE_TRACEPOINT {
				name = parts[0]
			}
		}
	}
	if before, modifiers, found := strings.Cut(name, ":"); found && strings.Trim(modifiers, "ukhpPGHSDIWebR") == "" {
		name = before
	}
	// Without a name, the event has only settings, such as "event=0x3c".
	if strings.Contains(name, "=") {
		return e.Name
	}
	return name
}

// joins reports whether an event is the same as another, on another kind of core.
func (e *Event) joins(other *Event) bool {
	const hybrid = "cpu_"
	kind, _, _ := strings.Cut(e.Name, "/")
	otherKind, _, _ := strings.Cut(other.Name, "/")
	return strings.HasPrefix(kind, hybrid) && strings.HasPrefix(otherKind, hybrid) && kind != otherKind && e.PlainName() == other.PlainName()
}

// choose marks the event of a name, or the first one if the name is empty.
func (es *events) choose(name string) (*Event, error) {
	usable := slices.DeleteFunc(slices.Clone(es.all), (*Event).isSilent)
	if len(usable) == 0 {
		return nil, errors.New(`none of its events takes samples; gostack reads what "perf record" writes`)
	}
	i := slices.IndexFunc(usable, func(e *Event) bool { return e.Name == name })
	exact := i >= 0
	if !exact {
		counter, _ := perfevent.CounterNamed(name)
		i = slices.IndexFunc(usable, func(e *Event) bool {
			return name == "" || e.PlainName() == name || slices.Contains(counter.Names, e.PlainName())
		})
	}
	if i < 0 {
		return nil, fmt.Errorf("it has no event %s, only %s", name, listed(usable, func(e *Event) string { return e.Name }))
	}
	for _, e := range usable {
		e.chosen = e == usable[i] || !exact && e.joins(usable[i])
	}
	return usable[i], nil
}

// leftOut says which events have samples that were not chosen, or returns "".
func (es *events) leftOut() string {
	others := slices.DeleteFunc(slices.Clone(es.all), func(e *Event) bool { return e.chosen || e.samples == 0 })
	if len(others) == 0 {
		return ""
	}
	counted := func(e *Event) string { return fmt.Sprintf("%s (%d)", e.Name, e.samples) }
	return "it also has samples of " + listed(others, counted) + "; choose with --event"
}

func listed(events []*Event, word func(*Event) string) string {
	const most = 20
	var words []string
	for _, e := range events[:min(len(events), most)] {
		words = append(words, word(e))
	}
	if len(events) > most {
		words = append(words, fmt.Sprintf("%d more", len(events)-most))
	}
	return strings.Join(words, ", ")
}
