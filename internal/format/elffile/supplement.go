package elffile

import (
	"encoding/hex"

	"gostack/internal/format/decode"
)

// A Supplement is the file in which dwz keeps the DWARF that several files share.
type Supplement struct {
	Path string
	// ID is what that file's BuildID returns.
	ID string
}

// Supplement returns the file that this one's DWARF refers to, if there is one.
func (f *File) Supplement() (Supplement, bool) {
	if link, isShared := f.debugSup(); link.Path != "" && !isShared {
		return link, true
	}
	section := f.Bytes(f.Section(".gnu_debugaltlink"))
	c := decode.At(section, 0)
	name := c.CString()
	return Supplement{Path: name, ID: hex.EncodeToString(decode.From(section, c.Offset()))}, !c.Failed
}

// debugSup reads DWARF 5's form of the link. The shared file has the section
// too, with the same checksum and no path.
func (f *File) debugSup() (link Supplement, isShared bool) {
	section, _ := f.Open(".debug_sup").Read(0, decode.MaxString) // a damaged link is no link
	c := decode.At(section, 0)
	c.Skip(2) // the version
	isShared = c.Byte() != 0
	link.Path = c.CString()
	link.ID = hex.EncodeToString(c.Bytes(c.ULEB()))
	if c.Failed {
		return Supplement{}, false
	}
	return link, isShared
}
