// Package debuginfo finds source lines and inlined calls in DWARF 2 to 5. It
// reads only the units that hold the wanted addresses: each is handed to
// debug/dwarf as if it were a file of its own, and delve's godwarf and reader
// packages build and search its tree of inlined calls.
//
// Those libraries can panic on damage, so call this package under elffile.Guard.
package debuginfo

import (
	"errors"
	"sync"

	"gostack/internal/format/elffile"
)

// A Call is a position in a function that may have been inlined.
type Call struct {
	// Function is the mangled name if there is one, and else the qualified name.
	Function string
	File     string
	Line     int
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
	info       *elffile.Reader
	abbrev     *elffile.Reader
	line       *elffile.Reader
	tables     func() (tables, error)
	supplement func() *Data
	dwp        *elffile.File

	index index
	// starts has the offsets of the units seen so far, in order, and then the next.
	starts []uint64
	units  map[uint64]*unit
	// cached is the size of those units.
	cached uint64
}

// tables are the sections that entries point into at random.
type tables struct {
	str, lineStr, strOffsets, addr, ranges, rngLists []byte
}

// New returns the DWARF of a file, without reading any yet.
func New(file *elffile.File, companions Companions) *Data {
	d := &Data{
		file: file, companions: companions, starts: []uint64{0}, units: map[uint64]*unit{},
		info: file.Open(".debug_info"), abbrev: file.Open(".debug_abbrev"), line: file.Open(".debug_line"),
	}
	d.tables = sync.OnceValues(d.loadTables)
	d.supplement = sync.OnceValue(func() *Data {
		if companions.Supplement == nil {
			return nil
		}
		if other := companions.Supplement(); other != nil {
			return New(other, Companions{})
		}
		return nil
	})
	return d
}

func (d *Data) loadTables() (t tables, err error) {
	for name, into := range map[string]*[]byte{
		".debug_str": &t.str, ".debug_line_str": &t.lineStr, ".debug_str_offsets": &t.strOffsets,
		".debug_addr": &t.addr, ".debug_ranges": &t.ranges, ".debug_rnglists": &t.rngLists,
	} {
		data, failure := d.file.Open(name).All()
		*into, err = data, errors.Join(err, failure)
	}
	return t, err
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
	calls := []Call{lines.at(addr)}
	body, err := u.body()
	if body != nil {
		calls, err = body.inlined(addr, calls[0], lines)
	}
	return calls, errors.Join(lineErr, err)
}
