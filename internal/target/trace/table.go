package trace

import (
	"slices"

	"gostack/internal/module"
)

// maxPlaces bounds what a table remembers, to about 8 MB. A long profile of a
// busy program meets new stacks for ever.
const maxPlaces = 64 << 10

// A Table gives equal stacks of one address space the same Trace. The zero
// value is empty. It is not safe for concurrent use.
type Table struct {
	known map[string]*Trace
	// size counts the places and calls in known.
	size int
	// places and key are scratch space.
	places []Place
	key    []byte
}

// Share returns the trace of a walk. If it is new, locate is called for each
// native place, to fill in its module or its name.
func (t *Table) Share(found *Walk, locate func(*Place)) *Trace {
	t.places = merge(t.places[:0], found)
	t.key = append(t.key[:0], found.End...)
	for i := range t.places {
		t.key = t.places[i].appendKey(t.key)
		// JSON also shows how each frame was found.
		t.key = append(t.key, t.places[i].FoundBy...)
	}
	if shared := t.known[string(t.key)]; shared != nil {
		return shared
	}
	fresh := &Trace{Places: slices.Clone(t.places), End: found.End}
	for i := range found.Steps {
		place := &fresh.Places[i]
		place.Calls = slices.Clone(place.Calls)
		locate(place)
		fresh.addModule(place.Module)
	}
	t.remember(fresh)
	return fresh
}

func (t *Trace) addModule(m *module.Module) {
	if m != nil && !slices.Contains(t.Modules, m) {
		t.Modules = append(t.Modules, m)
	}
}

func (t *Table) remember(fresh *Trace) {
	if t.known == nil {
		t.known = map[string]*Trace{}
	}
	t.known[string(t.key)] = fresh
	for i := range fresh.Places {
		t.size += 1 + len(fresh.Places[i].Calls)
	}
}

// Trim forgets everything if the table has grown large. Equal stacks from
// before and after then have different traces, so call it only between rounds.
func (t *Table) Trim() {
	if t.size > maxPlaces {
		*t = Table{}
	}
}
