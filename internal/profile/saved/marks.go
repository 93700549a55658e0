package saved

import (
	"slices"

	"gostack/stack"
)

// A file may give a guess only as the found_by of one frame, without "guessed"
// on that frame and those outward of it. What is handed on always has both.

func markDump(dump *stack.Snapshot) {
	for _, p := range dump.Processes {
		for _, t := range p.Threads {
			markOutward(t.Frames)
		}
		for _, g := range p.Goroutines {
			markOutward(g.Frames)
		}
	}
}

// markOutward marks the frames from the first guess on.
func markOutward(frames []stack.Frame) {
	guessed := false
	for i := range frames {
		guessed = guessed || frames[i].Guessed || frames[i].FoundBy == stack.ByGuess
		frames[i].Guessed = guessed
	}
}

// A marker marks the records of one profile. Stacks share their locations, so
// one that is reached through a guess needs a marked twin, and the ids of all
// later locations move up to make room.
type marker struct {
	emit func(*stack.Record)
	// locations is indexed by the file's ids, less 1.
	locations []markedLocation
	lastID    int
}

type markedLocation struct {
	stack.Location
	// twin is the id of the location with its frames marked, or 0 if there is none yet.
	twin int
}

// add hands on a record that has been checked.
func (m *marker) add(r *stack.Record) {
	switch {
	case r.Location != nil:
		m.addLocation(r.Location)
	case r.Stack != nil:
		m.renumber(r.Stack)
	}
	m.emit(r)
}

func (m *marker) addLocation(l *stack.Location) {
	m.lastID++
	l.ID = m.lastID
	markOutward(l.Frames)
	kept := markedLocation{Location: *l}
	kept.Frames = slices.Clone(l.Frames) // The handler may change the record.
	if l.Frames[0].Guessed {
		kept.twin = l.ID
	}
	m.locations = append(m.locations, kept)
}

func (m *marker) renumber(path *stack.Path) {
	guessed := false
	for i, id := range path.Locations {
		l := &m.locations[id-1]
		guessed = guessed || l.Frames[0].Guessed
		if guessed {
			path.Locations[i] = m.twinOf(l)
		} else {
			path.Locations[i] = l.ID
		}
	}
}

func (m *marker) twinOf(l *markedLocation) int {
	if l.twin == 0 {
		m.lastID++
		l.twin = m.lastID
		frames := slices.Clone(l.Frames)
		frames[0].Guessed = true
		markOutward(frames)
		m.emit(&stack.Record{Location: &stack.Location{ID: l.twin, Module: l.Module, Frames: frames}})
	}
	return l.twin
}
