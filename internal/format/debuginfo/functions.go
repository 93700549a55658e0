package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"strings"

	"github.com/go-delve/delve/pkg/dwarf/godwarf"
	"github.com/go-delve/delve/pkg/dwarf/reader"
)

// contents is what one pass over a unit's entries finds.
type contents struct {
	functions spans
	// scopes has the namespaces and classes around each function, as "a::b::".
	scopes map[dwarf.Offset]string
	// The tree that was loaded last: addresses come sorted.
	tree *godwarf.Tree
}

// maxNesting bounds the depth of entries, which godwarf follows by recursion.
const maxNesting = 1024

func (u *unit) scan() (*contents, error) {
	found := &contents{scopes: map[dwarf.Offset]string{}}
	defer func() { found.functions.sort() }()
	scopes := []string{""}
	for r := u.data.Reader(); ; {
		e, err := r.Next()
		if e == nil || err != nil {
			return found, err
		}
		scope := scopes[len(scopes)-1]
		switch e.Tag {
		case 0:
			scopes = scopes[:max(1, len(scopes)-1)]
		case dwarf.TagSubprogram:
			u.noteFunction(found, e, scope)
			if e.Val(dwarf.AttrDeclaration) != nil {
				r.SkipChildren()
				continue
			}
			fallthrough
		case dwarf.TagNamespace, dwarf.TagClassType, dwarf.TagStructType, dwarf.TagUnionType:
			if name := u.text(e, dwarf.AttrName); name != "" && e.Children && len(scope) < 1024 {
				scope += name + "::"
			} else if e.Tag == dwarf.TagNamespace {
				scope += "(anonymous namespace)::"
			}
		case dwarf.TagEnumerationType, dwarf.TagSubroutineType, dwarf.TagArrayType:
			r.SkipChildren()
			continue
		default:
		}
		if e.Children {
			if scopes = append(scopes, scope); len(scopes) > maxNesting {
				return &contents{}, errors.New("DWARF entries nest past the limit of 1024")
			}
		}
	}
}

func (u *unit) noteFunction(found *contents, e *dwarf.Entry, scope string) {
	if scope != "" {
		found.scopes[e.Offset] = scope
	}
	ranges, _ := u.data.Ranges(e)
	for _, r := range ranges {
		found.functions.add(r[0]+u.base, r[1]+u.base, uint64(e.Offset))
	}
}

// inlined expands the position of an address into the calls that lead to it.
func (u *unit) inlined(addr uint64, innermost Call, lines *lineTable) ([]Call, error) {
	calls := []Call{innermost}
	found, err := u.contents()
	offset, ok := found.functions.find(addr)
	if !ok {
		return calls, err
	}
	if found.tree == nil || uint64(found.tree.Offset) != offset {
		// Adding the base back restores the addresses of a split unit.
		if found.tree, err = godwarf.LoadTree(dwarf.Offset(offset), u.data, u.base); err != nil {
			return calls, err
		}
	}
	for _, call := range reader.InlineStack(found.tree, addr) {
		file, _ := call.Val(dwarf.AttrCallFile).(int64)
		line, _ := call.Val(dwarf.AttrCallLine).(int64)
		calls[len(calls)-1].Function = u.name(call.Offset)
		calls = append(calls, lines.position(file, line))
	}
	calls[len(calls)-1].Function = u.name(found.tree.Offset)
	return calls, err
}

const attrOldLinkageName dwarf.Attr = 0x2007

// name follows an entry to its declaration, and returns the best name on the way.
func (u *unit) name(offset dwarf.Offset) string {
	const maxHops = 8
	var plain string
	for range maxHops {
		r := u.data.Reader()
		r.Seek(offset)
		e, _ := r.Next()
		if e == nil {
			break
		}
		// In C a linkage name is an internal alias, and worse than the plain one.
		if linkage := cmp.Or(u.text(e, dwarf.AttrLinkageName), u.text(e, attrOldLinkageName)); Mangled(linkage) {
			return linkage
		}
		if name := u.text(e, dwarf.AttrName); name != "" {
			found, _ := u.contents()
			plain = found.scopes[offset] + name
		}
		field := cmp.Or(e.AttrField(attrOrigin), e.AttrField(attrSpecification))
		if u, offset = u.follow(field); u == nil {
			break
		}
	}
	return plain
}

// follow resolves a reference, which may lead to another unit or to the dwz file.
func (u *unit) follow(field *dwarf.Field) (*unit, dwarf.Offset) {
	if field == nil {
		return nil, 0
	}
	switch offset := field.Val.(type) {
	case dwarf.Offset:
		return u, offset
	case int64:
		file := u.owner
		if field.Class == dwarf.ClassReferenceAlt {
			file = file.supplement()
		}
		if file != nil {
			if other, err := file.unitHolding(uint64(offset)); err == nil {
				return other, dwarf.Offset(uint64(offset) - other.offset)
			}
		}
	}
	return nil, 0
}

// Mangled reports whether a name is a C++ or Rust linkage name.
func Mangled(name string) bool { return strings.HasPrefix(name, "_Z") || strings.HasPrefix(name, "_R") }
