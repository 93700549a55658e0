// Package debuginfo finds source lines and inlined calls in DWARF 2 to 5. Of
// types and variables, it knows only the fields of Go's globals.
//
// It reads only the units that hold the wanted addresses, and reads them in
// place. debug/dwarf allocates for each attribute of each entry that it passes,
// and one unit of a program with link-time optimisation has a million of those.
// Since the file is mapped, call this package under elffile.Guard.
package debuginfo

import (
	"cmp"
	"sync"

	"gostack/internal/format/elffile"
)

// A Call is a position in a function that may have been inlined.
type Call struct {
	// Function is the mangled name if there is one, and else the qualified name.
	Function string
	File     string
	Line     int
	// StartLine is the line on which the function is declared.
	StartLine int
}

// Companions finds the other files that debug information refers to.
type Companions struct {
	// Supplement returns the dwz file, or nil.
	Supplement func() *elffile.File
	// Split returns the .dwo or .dwp file of a name that accept takes, or nil.
	Split func(name string, accept func(*elffile.File) bool) *elffile.File
	// Package is the name that a .dwp file would have.
	Package string
}

// Data is the DWARF of one file. It is not safe for concurrent use.
type Data struct {
	file       *elffile.File
	companions Companions
	supplement func() *Data
	dwp        *Data
	index      index

	// These sections are read a unit at a time.
	info, abbrev, line *elffile.Reader
	// Entries point into these at random, so each is read whole on first use.
	str, lineStr, strOffsets, addr, ranges, rngLists, cuIndex func() []byte
	// sectionErr says why one of those could not be read.
	sectionErr error

	// starts has the offsets of the units seen so far, in order, and then the next.
	starts []uint64
	units  map[uint64]*unit
	// cached is the size of those units.
	cached uint64
}

// New returns the DWARF of a file, without reading any yet.
func New(file *elffile.File, companions Companions) *Data {
	return newData(file, companions, "")
}

// newData reads the sections whose names have a suffix, as those of a split file do.
func newData(file *elffile.File, companions Companions, suffix string) *Data {
	d := &Data{file: file, companions: companions, starts: []uint64{0}, units: map[uint64]*unit{}}
	d.info = file.Open(".debug_info" + suffix)
	d.abbrev = file.Open(".debug_abbrev" + suffix)
	d.line = file.Open(".debug_line" + suffix)
	d.str = d.whole(".debug_str" + suffix)
	d.strOffsets = d.whole(".debug_str_offsets" + suffix)
	d.rngLists = d.whole(".debug_rnglists" + suffix)
	d.lineStr = d.whole(".debug_line_str")
	d.addr = d.whole(".debug_addr")
	d.ranges = d.whole(".debug_ranges")
	d.cuIndex = d.whole(".debug_cu_index")
	d.supplement = sync.OnceValue(d.openSupplement)
	return d
}

func (d *Data) whole(section string) func() []byte {
	return sync.OnceValue(func() []byte {
		data, err := d.file.Open(section).All()
		d.sectionErr = cmp.Or(d.sectionErr, err)
		return data
	})
}

func (d *Data) openSupplement() *Data {
	if d.companions.Supplement == nil {
		return nil
	}
	file := d.companions.Supplement()
	if file == nil {
		return nil
	}
	return New(file, Companions{})
}

// Order returns a key by which to sort addresses before looking them up, so
// that a compressed section is inflated once and each unit is parsed once.
func (d *Data) Order(addr uint64) uint64 {
	offset, _ := d.index.find(d, addr)
	return offset
}

// Calls returns the calls at a link-time address, innermost first. The last
// is the function that holds the address. With an error, it may still return some.
func (d *Data) Calls(addr uint64) ([]Call, error) {
	offset, found := d.index.find(d, addr)
	if !found {
		return nil, d.index.err
	}
	u, err := d.unitAt(offset)
	if err != nil {
		return nil, err
	}
	lines, lineErr := u.lines()
	body, err := u.body()
	if err != nil {
		return []Call{lines.at(addr, position{}).call()}, err
	}
	calls, err := body.calls(addr, lines)
	return calls, cmp.Or(d.sectionErr, body.owner.sectionErr, lineErr, err)
}
