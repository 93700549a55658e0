package elffile

import (
	"debug/elf"
	"encoding/hex"
	"iter"
	"strings"

	"gostack/internal/format/decode"
)

// A Note is one entry of a note segment or section.
type Note struct {
	Owner string
	Type  uint32
	Data  []byte
}

// Notes iterates over the whole notes in data.
func Notes(data []byte, align uint64) iter.Seq[Note] {
	if align != 8 {
		align = 4
	}
	return func(yield func(Note) bool) {
		c := decode.At(data, 0)
		for c.More() {
			ownerSize, dataSize, kind := c.Uint(4), c.Uint(4), c.Uint(4)
			owner := c.Bytes(ownerSize)
			c.Align(align)
			body := c.Bytes(dataSize)
			note := Note{Owner: strings.TrimRight(string(owner), "\x00"), Type: uint32(kind), Data: body}
			if c.Failed || !yield(note) {
				return
			}
			c.Align(align)
		}
	}
}

// BuildID returns the GNU build id in hex, or "". The shared file of dwz -5 has
// none, and is known by its checksum instead.
func (f *File) BuildID() string {
	for i := range f.Sections {
		if s := &f.Sections[i]; s.Type == elf.SHT_NOTE {
			if id := buildID(f.Bytes(s), 4); id != "" {
				return id
			}
		}
	}
	for i := range f.Segments {
		if s := &f.Segments[i]; s.Type == elf.PT_NOTE {
			if id := buildID(f.Contents(s), s.Align); id != "" {
				return id
			}
		}
	}
	if link, isShared := f.debugSup(); isShared {
		return link.ID
	}
	return ""
}

func buildID(notes []byte, align uint64) string {
	const gnuBuildID, longestID, mostNotes = 3, 64, 64 << 10
	for n := range Notes(decode.Clip(notes, 0, mostNotes), align) {
		if n.Owner == "GNU" && n.Type == gnuBuildID && len(n.Data) >= 2 && len(n.Data) <= longestID {
			return hex.EncodeToString(n.Data)
		}
	}
	return ""
}
