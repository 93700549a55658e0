package debuginfo

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"

	"gostack/internal/format/decode"
)

// A span says that some code belongs to something: a unit or an entry at an
// offset, or the item of a list with an index.
type span struct{ start, end, owner uint64 }

func (s span) holds(addr uint64) bool { return s.start <= addr && addr < s.end }

// discarded reports whether the linker left the code out. It then gives the
// code address 0, or one so high that the end wraps around.
func (s span) discarded() bool { return s.start == 0 || s.end <= s.start }

type spans []span

// maxSpans bounds one list, since any number of entries may share long range lists.
const maxSpans = 4 << 20

// sorted prepares spans for holding. Those that start together keep their order.
func (s spans) sorted() spans {
	s = slices.DeleteFunc(s, span.discarded)
	slices.SortStableFunc(s, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return s
}

// holding yields the sorted spans that hold an address and start nearest to it.
// There are several where the linker folded identical functions into one.
func (s spans) holding(addr uint64) iter.Seq[span] {
	return func(yield func(span) bool) {
		// Spans seldom nest, so a few steps back are enough.
		const lookBack = 8
		end := sort.Search(len(s), func(i int) bool { return s[i].start > addr })
		for found, steps := false, 0; !found && end > 0 && steps < lookBack; steps++ {
			first := sort.Search(end, func(i int) bool { return s[i].start >= s[end-1].start })
			for _, candidate := range s[first:end] {
				if !candidate.holds(addr) {
					continue
				}
				found = true
				if !yield(candidate) {
					return
				}
			}
			end = first
		}
	}
}

// find returns the owner of an address. Of folded copies, the linker kept the first.
func (s spans) find(addr uint64) (owner uint64, found bool) {
	for first := range s.holding(addr) {
		return first.owner, true
	}
	return 0, false
}

// appendCode appends the code of an entry, as belonging to owner.
func (u *unit) appendCode(to spans, e *entry, owner uint64) spans {
	list := e[attrRanges]
	switch {
	case list.present() && u.version >= 5:
		return u.appendRngList(to, list, owner)
	case list.present():
		return u.appendOldRanges(to, list, owner)
	case !e[attrHighPC].present() || len(to) >= maxSpans:
		return to
	}
	low, _ := u.address(e[attrLowPC])
	high, isAddress := u.address(e[attrHighPC])
	if !isAddress {
		high = low + e[attrHighPC].number
	}
	return append(to, span{low, high, owner})
}

// appendOldRanges reads a list in .debug_ranges, as DWARF had them before version 5.
func (u *unit) appendOldRanges(to spans, list value, owner uint64) spans {
	setsBase := uint64(math.MaxUint64) >> (64 - 8*u.addrSize)
	base := u.base
	c := decode.At(u.linked.ranges(), u.rangesBase+list.number)
	for len(to) < maxSpans {
		start, end := c.Uint(u.addrSize), c.Uint(u.addrSize)
		if c.Failed || start == 0 && end == 0 {
			break
		}
		if start == setsBase {
			base = end
			start, end = 0, 0
		}
		// Even an empty span is appended, so that maxSpans bounds the work.
		to = append(to, span{base + start, base + end, owner})
	}
	return to
}

// The kinds of item in a list of .debug_rnglists. Any other ends the list.
const (
	rangeBaseIndex = 1 + iota
	rangeIndexIndex
	rangeIndexLength
	rangeOffsets
	rangeBase
	rangeStartEnd
	rangeStartLength
)

func (u *unit) appendRngList(to spans, list value, owner uint64) spans {
	section, offset := u.owner.rngLists(), list.number
	if list.form == formRnglistx {
		offset = u.rngListsBase + decode.Uint(section, u.rngListsBase+list.number*uint64(u.offsetSize), u.offsetSize)
	}
	base := u.base
	c := decode.At(section, offset)
	for len(to) < maxSpans {
		var start, end uint64
		switch c.Byte() {
		case rangeBaseIndex:
			base = u.indexedAddress(c.ULEB())
		case rangeBase:
			base = c.Uint(u.addrSize)
		case rangeIndexIndex:
			start = u.indexedAddress(c.ULEB())
			end = u.indexedAddress(c.ULEB())
		case rangeIndexLength:
			start = u.indexedAddress(c.ULEB())
			end = start + c.ULEB()
		case rangeOffsets:
			start = base + c.ULEB()
			end = base + c.ULEB()
		case rangeStartEnd:
			start = c.Uint(u.addrSize)
			end = c.Uint(u.addrSize)
		case rangeStartLength:
			start = c.Uint(u.addrSize)
			end = start + c.ULEB()
		default:
			return to
		}
		if c.Failed {
			break
		}
		to = append(to, span{start, end, owner})
	}
	return to
}
