package sampled

import (
	"hash/fnv"
	"maps"
	"math"
	"slices"
	"strings"

	"gostack/internal/format/perfevent"
	"gostack/internal/source"
)

// A Layout is a process's mappings at one moment. It never changes, so a child
// shares its parent's. The zero value has none.
//
// The kernel reports no munmap, so a mapping stays until another takes its place.
type Layout struct {
	Mappings source.Mappings
	// buildIDs has those that the records gave, by inode.
	buildIDs map[uint64]string
}

// With returns the layout after a record of a mapping.
func (l Layout) With(reported *perfevent.Mapping) Layout {
	m := mappingOf(reported)
	if m.End <= m.Start {
		return l
	}
	if reported.BuildID != "" && l.buildIDs[m.Inode] == "" {
		known := map[uint64]string{m.Inode: reported.BuildID}
		maps.Copy(known, l.buildIDs)
		l.buildIDs = known
	}
	l.Mappings = overlay(l.Mappings, m)
	return l
}

// Wide reports whether any mapping is out of a 32-bit process's reach. The vdso
// of a 64-bit process always is.
func (l Layout) Wide() bool {
	return len(l.Mappings) == 0 || l.Mappings[len(l.Mappings)-1].Start > math.MaxUint32
}

func mappingOf(reported *perfevent.Mapping) source.Mapping {
	m := source.Mapping{
		Start: reported.Start, End: reported.Start + reported.Size, Offset: reported.Offset,
		Read: reported.Read, Write: reported.Write, Exec: reported.Exec,
		Device: reported.Device, Inode: reported.Inode,
	}
	m.Path, m.Deleted = strings.CutSuffix(reported.Path, " (deleted)")
	switch {
	case m.Path == "//anon":
		m.Path = ""
		m.Offset = 0
	case m.Inode == 0 && strings.HasPrefix(m.Path, "/"):
		// An inode is what marks a mapping as a file's, and tells files apart.
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(m.Path + "\x00" + reported.BuildID)) // A hash takes any bytes.
		m.Inode = hash.Sum64() | 1
	}
	return m
}

// overlay returns new mappings, in which m has replaced whatever was at its addresses.
func overlay(old source.Mappings, m source.Mapping) source.Mappings {
	first := 0
	for first < len(old) && old[first].End <= m.Start {
		first++
	}
	end := first
	for end < len(old) && old[end].Start < m.End {
		end++
	}
	middle := source.Mappings{m}
	if first < end && old[first].Start < m.Start {
		below := old[first]
		below.End = m.Start
		middle = source.Mappings{below, m}
	}
	if first < end && old[end-1].End > m.End {
		above := old[end-1]
		if above.Inode != 0 {
			above.Offset += m.End - above.Start
		}
		above.Start = m.End
		middle = append(middle, above)
	}
	return slices.Concat(old[:first], middle, old[end:])
}
