package debuginfo

import (
	"debug/dwarf"
	"strconv"
	"strings"
)

// GoGlobals names the parts of a Go program's global variables.
type GoGlobals struct {
	data *Data
	// packages has the offsets of each package's units, by its path.
	packages map[string][]uint64
	// types has the type of each variable of the packages that have been read, by its symbol.
	types map[string]value
}

// maxGoInfo bounds what is inflated for the sake of a name.
const maxGoInfo = 64 << 20

// GoGlobals lists the packages. It finds none if the DWARF is very large.
func (d *Data) GoGlobals() *GoGlobals {
	g := &GoGlobals{data: d, packages: map[string][]uint64{}, types: map[string]value{}}
	if d.info.Size() > maxGoInfo {
		return g
	}
	for offset := uint64(0); offset < d.info.Size(); {
		h, err := d.readHeader(offset)
		if err != nil {
			break
		}
		if u, err := d.open(h, rootOnly); err == nil {
			path := u.text(u.root[attrName], u.raw)
			g.packages[path] = append(g.packages[path], offset)
		}
		offset += h.size
	}
	return g
}

// Selector returns what leads from a variable to its part of a named type at
// an offset, such as ".shards[3].mu". It reports whether there is such a part.
func (g *GoGlobals) Selector(variable string, offset uint64, typeName string) (selector string, found bool) {
	const maxHops = 32
	g.readPackage(variable[:max(strings.LastIndexByte(variable, '.'), 0)])
	reference := g.types[variable]
	for range maxHops {
		u, at := g.typeAt(reference)
		if u == nil {
			break
		}
		e := u.entryAt(at)
		if offset == 0 && u.text(e[attrName], u.raw) == typeName {
			return selector, true
		}
		reference = e[attrType]
		switch u.tagAt(at) {
		case dwarf.TagTypedef:
		case dwarf.TagStructType:
			member := u.memberAt(at, offset)
			selector += "." + u.text(member[attrName], u.raw)
			offset -= member[attrMemberOffset].number
			reference = member[attrType]
		case dwarf.TagArrayType:
			size := g.sizeOf(reference)
			if size == 0 {
				return "", false
			}
			selector += "[" + strconv.FormatUint(offset/size, 10) + "]"
			offset %= size
		default:
			return "", false
		}
	}
	return "", false
}

// readPackage adds the variables of a package to types, once.
func (g *GoGlobals) readPackage(path string) {
	for _, offset := range g.packages[path] {
		u, err := g.data.unitAt(offset)
		if err != nil {
			continue // A damaged unit costs only the names in it.
		}
		for t := u.tour(u.firstEntry); t.next(); {
			if t.depth == 1 && t.tag == dwarf.TagVariable {
				e := u.entryAt(t.offset)
				g.types[u.text(e[attrName], u.raw)] = e[attrType]
			}
		}
	}
	delete(g.packages, path)
}

// typeAt follows a reference to a type. Go's all count from the start of the section.
func (g *GoGlobals) typeAt(reference value) (*unit, uint64) {
	if reference.form != formRefAddr {
		return nil, 0
	}
	u := g.data.unitHolding(reference.number)
	if u == nil {
		return nil, 0
	}
	return u, reference.number - u.offset
}

// sizeOf returns the size of a type, or 0.
func (g *GoGlobals) sizeOf(reference value) uint64 {
	const maxTypedefs = 4
	for range maxTypedefs {
		u, at := g.typeAt(reference)
		if u == nil {
			break
		}
		e := u.entryAt(at)
		if u.tagAt(at) != dwarf.TagTypedef {
			return e[attrByteSize].number
		}
		reference = e[attrType]
	}
	return 0
}

// memberAt returns the last member of a structure that starts at or before an offset.
func (u *unit) memberAt(structure, offset uint64) (member entry) {
	for t := u.tour(structure); t.next(); {
		if t.tag != dwarf.TagMember {
			continue
		}
		if e := u.entryAt(t.offset); e[attrMemberOffset].number <= offset {
			member = e
		}
	}
	return member
}
