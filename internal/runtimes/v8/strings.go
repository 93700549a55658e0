package v8

import (
	"unicode/utf16"

	"gostack/internal/format/decode"
)

// The bits of a string's instance type.
const (
	representationMask = 7
	sequentialString   = 0
	consString         = 1
	externalString     = 2
	slicedString       = 3
	thinString         = 5
	oneByteString      = 8
	// uncachedString marks an external string whose characters only its owner can find.
	uncachedString = 16
)

const (
	// longestName bounds the name of a function or a script, in characters.
	longestName = 1024
	// maxPieces bounds the strings that one is made from.
	maxPieces = 4096
)

// A run is some characters that lie together in memory.
type run struct {
	addr  uint64
	count int
	// width is the bytes of each character.
	width int
}

func (h *heap) isString(o object) bool { return o.exists() && o.kind < h.types.firstNonString }

// length returns the characters in a string, and 0 for any other object.
func (h *heap) length(s object) int {
	if !h.isString(s) {
		return 0
	}
	return max(int(int32(h.unsigned(s.addr+stringLength, 4))), 0)
}

// runs finds a string's characters from one index up to another. It returns nil if it cannot find them all.
func (h *heap) runs(s object, from, to int) []run {
	type piece struct {
		of       object
		from, to int
	}
	var runs []run
	pending := []piece{{s, from, to}}
	for visited := 0; len(pending) > 0; visited++ {
		p := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if p.from >= p.to {
			continue
		}
		if visited > maxPieces || p.from < 0 || p.to > h.length(p.of) {
			return nil
		}
		switch p.of.kind & representationMask {
		case consString:
			first := h.follow(p.of, stringData)
			split := h.length(first)
			second := piece{h.follow(p.of, stringSecond), max(p.from-split, 0), p.to - split}
			pending = append(pending, second, piece{first, p.from, min(p.to, split)})
		case slicedString:
			start := h.integer(p.of, stringSecond)
			pending = append(pending, piece{h.follow(p.of, stringData), p.from + start, p.to + start})
		case thinString:
			pending = append(pending, piece{h.follow(p.of, stringData), p.from, p.to})
		default:
			characters, width := h.characters(p.of)
			if characters == 0 {
				return nil
			}
			runs = append(runs, run{addr: characters + uint64(p.from)*uint64(width), count: p.to - p.from, width: width})
		}
	}
	return runs
}

// characters returns the address of a flat string's characters, or 0.
func (h *heap) characters(s object) (addr uint64, width int) {
	width = 2
	if s.kind&oneByteString != 0 {
		width = 1
	}
	switch s.kind & (representationMask | uncachedString) {
	case sequentialString:
		return s.addr + stringData, width
	case externalString:
		return h.field(s, stringSecond), width
	}
	return 0, width
}

// text returns the start of a string, and "" for any other object.
func (h *heap) text(s object, longest int) string {
	var units []uint16
	for _, r := range h.runs(s, 0, min(h.length(s), longest)) {
		data := h.copyOf(r.addr, uint64(r.count*r.width))
		if data == nil {
			return ""
		}
		for at := 0; at < len(data); at += r.width {
			units = append(units, uint16(decode.Uint(data, uint64(at), r.width)))
		}
	}
	return string(utf16.Decode(units))
}
