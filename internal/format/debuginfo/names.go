package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"strings"
)

// A declaration is what the source says of a function.
type declaration struct {
	// name is as Call has it, and plain is the bare word in the source.
	name, plain  string
	line, column uint64
	// file is a number in the line table of the unit fileOf.
	file   uint64
	fileOf *unit
}

// declaration follows an entry with code to the entries that describe its
// function. Each states only what differs from the next.
func (u *unit) declaration(offset uint64) declaration {
	const maxHops = 8
	var d declaration
	var plainIn *unit
	var plainAt uint64
	for hop := 0; u != nil && hop < maxHops; hop++ {
		e := u.entryAt(offset)
		d.line = cmp.Or(d.line, e[attrDeclLine].number)
		d.column = cmp.Or(d.column, e[attrDeclColumn].number)
		if d.fileOf == nil && e[attrDeclFile].present() {
			d.file, d.fileOf = e[attrDeclFile].number, u
		}
		// In C a linkage name is an internal alias, and worse than the plain one.
		if linkage := u.text(e[attrLinkageName], u.raw); Mangled(linkage) {
			d.name = cmp.Or(d.name, linkage)
		}
		if name := u.text(e[attrName], u.raw); name != "" {
			d.plain, plainIn, plainAt = name, u, offset
		}
		u, offset = u.follow(cmp.Or(e[attrOrigin], e[attrSpecification]))
	}
	if d.name == "" && plainIn != nil {
		d.name = plainIn.qualifier(plainAt) + d.plain
	}
	return d
}

// qualifier returns the namespaces, classes and functions around an entry, as "a::b::".
func (u *unit) qualifier(offset uint64) string {
	if u.isC() {
		return ""
	}
	const longest = 1024
	outline, _ := u.outline() // what lies before any damage is still good
	qualifier := ""
	for scope := outline.scopes[offset]; scope != 0 && len(qualifier) < longest; scope = outline.scopes[scope] {
		name := u.text(u.entryAt(scope)[attrName], u.raw)
		if name == "" && u.tagAt(scope) == dwarf.TagNamespace {
			name = "(anonymous namespace)"
		}
		if name != "" {
			qualifier = name + "::" + qualifier
		}
	}
	return qualifier
}

func (u *unit) tagAt(offset uint64) dwarf.Tag {
	t := u.tour(offset)
	if !t.next() {
		return 0
	}
	return t.tag
}

// isC reports whether the unit's language has no scopes to look for.
func (u *unit) isC() bool {
	const c89, c, c99, c11, c17 = 0x01, 0x02, 0x0c, 0x1d, 0x2c
	switch u.root[attrLanguage].number {
	case c89, c, c99, c11, c17:
		return true
	}
	return false
}

// Mangled reports whether a name is a C++ or Rust linkage name.
func Mangled(name string) bool { return strings.HasPrefix(name, "_Z") || strings.HasPrefix(name, "_R") }
