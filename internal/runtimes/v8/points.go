package v8

import (
	"cmp"
	"slices"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
)

// A point is a place at which optimised code may be given up, so that V8 has
// recorded the calls that are active there. A lazy one follows a call, and an
// eager one is a check. Each has an exit at the end of the code.
type point struct {
	offset int
	// entry is its number in the DeoptimizationData.
	entry int
}

// Indexes into the DeoptimizationData. The three counts follow its table of inlined calls.
const (
	deoptTranslations = 0

	afterInliningsExits = 1
	afterInliningsEager = 2
	afterInliningsLazy  = 3
	afterInliningsFirst = 4

	entryTranslation = 1
	entryPC          = 2
	entryWords       = 3
)

// maxPoints bounds those of one code. V8 itself allows fewer.
const maxPoints = 1 << 17

func (l *layout) deoptEntry(entry int) uint64 {
	return l.deoptInlinings + afterInliningsFirst + entryWords*uint64(entry)
}

// findPoints returns the points that a stack can be at or near, in order of offset.
func (o *optimized) findPoints() []point {
	eager := o.heap.integerAt(o.data, o.deoptInlinings+afterInliningsEager)
	lazy := o.heap.integerAt(o.data, o.deoptInlinings+afterInliningsLazy)
	if eager < 0 || lazy < 0 || eager > maxPoints || lazy > maxPoints {
		return nil
	}
	var points []point
	if o.isMaglev(o.code) {
		points = append(o.safepoints(), o.checks(eager)...)
	} else {
		points = o.calls(eager, lazy)
	}
	slices.SortFunc(points, func(a, b point) int { return cmp.Compare(a.offset, b.offset) })
	return points
}

func (o *optimized) pcOf(entry int) int {
	return o.heap.integerAt(o.data, o.deoptEntry(entry)+entryPC)
}

// calls returns the lazy points of TurboFan's code, whose entries follow the
// eager ones. Once the code has been given up, its frames return to the exits.
func (o *optimized) calls(eager, lazy int) []point {
	// An exit is one call. On arm64 with branch protection a lazy one is longer, and node has none of that.
	const exitSize = 4
	exits := o.heap.integerAt(o.data, o.deoptInlinings+afterInliningsExits)
	var points []point
	for entry := eager; entry < eager+lazy; entry++ {
		points = append(points, point{offset: o.pcOf(entry), entry: entry}, point{offset: exits + entry*exitSize, entry: entry})
	}
	return points
}

// safepoints returns the lazy points of Maglev's code, from the table that follows the instructions.
func (o *optimized) safepoints() []point {
	const headerSize = 16
	table := o.code.start + o.code.size
	header := o.heap.copyOf(table, headerSize)
	count := decode.Uint(header, o.safepointCount, 4)
	format := decode.Uint(header, o.safepointCount+4, 4)
	hasEntries := format&1 != 0
	registerSize, pcSize, entrySize := format>>1&7, format>>4&7, format>>7&7
	if !hasEntries || count > maxPoints || pcSize > 4 || entrySize > 4 {
		return nil
	}
	rest := 1 + registerSize
	c := decode.At(o.heap.copyOf(table+headerSize, count*(2*pcSize+entrySize+rest)), 0)
	var points []point
	for c.More() {
		pc := int(c.Uint(int(pcSize)))
		// These two are stored one higher, so that 0 is none.
		entry := int(c.Uint(int(entrySize))) - 1
		exit := int(c.Uint(int(pcSize))) - 1
		c.Skip(rest)
		if entry >= 0 {
			points = append(points, point{offset: pc, entry: entry}, point{offset: exit, entry: entry})
		}
	}
	return points
}

// checks returns the eager points of Maglev's code. Their entries have only
// the exits, so the jumps to those are sought. A loop without calls has no other points.
func (o *optimized) checks(eager int) []point {
	if o.process.Image().Arch() != arch.AMD64 {
		return nil
	}
	entries := map[int]int{}
	for entry := range eager {
		entries[o.pcOf(entry)] = entry
	}
	const jumpSize = 6
	text := o.heap.copyOf(o.code.start, o.code.size)
	var points []point
	for at := 0; at+jumpSize <= len(text); at++ {
		if text[at] != 0x0f || text[at+1]&0xf0 != 0x80 {
			continue
		}
		target := at + jumpSize + int(int32(decode.Uint(text, uint64(at)+2, 4)))
		if entry, isExit := entries[target]; isExit {
			points = append(points, point{offset: at + 1, entry: entry})
		}
	}
	return points
}

// nearestPoint returns false only if there are no points.
func nearestPoint(points []point, offset int) (point, bool) {
	if len(points) == 0 {
		return point{}, false
	}
	i, _ := slices.BinarySearchFunc(points, offset, func(p point, offset int) int { return cmp.Compare(p.offset, offset) })
	if i == len(points) || i > 0 && offset-points[i-1].offset < points[i].offset-offset {
		i--
	}
	return points[i], true
}
