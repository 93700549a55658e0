package goroutine

import (
	"cmp"
	"fmt"
	"slices"
)

// A LayoutCheck keeps the first way in which some structs are not as we read
// them. Ask it for all offsets, and use none of them unless Err is nil.
type LayoutCheck struct {
	runtime *Runtime
	err     error
}

// NewLayoutCheck returns a check that has found nothing wrong yet.
func (r *Runtime) NewLayoutCheck() *LayoutCheck { return &LayoutCheck{runtime: r} }

// Err returns the first fault, as a clause about the program.
func (c *LayoutCheck) Err() error { return c.err }

func (c *LayoutCheck) fail(err error) { c.err = cmp.Or(c.err, err) }

// A Struct is a struct type whose fields are checked as they are asked for.
type Struct struct {
	Size uint64

	check *LayoutCheck
	name  string
	// base is the struct's offset in the outermost one that holds it.
	base   uint64
	fields []Field
}

// Named searches for a struct such as "runtime.sudog". Call it under elffile.Guard.
func (c *LayoutCheck) Named(name string) Struct {
	t := c.runtime.TypeNamed(name, KindStruct)
	if t.Addr == 0 {
		c.fail(fmt.Errorf("it has no type descriptor for %s", name))
	}
	return c.Open(name, t)
}

// Open returns a struct whose type is known. The name is for errors.
func (c *LayoutCheck) Open(name string, t Type) Struct {
	return Struct{check: c, name: name, Size: t.Size(), fields: t.Fields()}
}

func (s Struct) index(name string) int {
	return slices.IndexFunc(s.fields, func(f Field) bool { return f.Name == name })
}

// Has reports whether there is a field, for those that only some releases have.
func (s Struct) Has(name string) bool { return s.index(name) >= 0 }

// Field returns a field, which must lie before the next one and inside the
// struct. Its offset is from the start of the outermost struct.
func (s Struct) Field(name string) Field {
	i := s.index(name)
	if i < 0 {
		s.check.fail(fmt.Errorf("its %s has no field %s", s.name, name))
		return Field{Type: s.check.runtime.TypeAt(0)}
	}
	f := s.fields[i]
	limit := s.Size
	if i+1 < len(s.fields) {
		limit = min(limit, s.fields[i+1].Offset)
	}
	if f.Offset > limit || f.Type.Size() > limit-f.Offset {
		s.check.fail(fmt.Errorf("its %s has no room for the field %s", s.name, name))
	}
	f.Offset += s.base
	return f
}

// Offset returns the offset of a field that we read as so many bytes.
func (s Struct) Offset(name string, size uint64) uint64 {
	f := s.Field(name)
	if actual := f.Type.Size(); actual != size {
		s.check.fail(fmt.Errorf("its %s.%s has %d bytes, and not %d", s.name, name, actual, size))
	}
	return f.Offset
}

// Inner returns a field that is a struct itself.
func (s Struct) Inner(name string) Struct {
	f := s.Field(name)
	inner := s.check.Open(s.name+"."+name, f.Type)
	inner.base = f.Offset
	return inner
}

// Pointee returns the struct that a field points at, which needs no search.
// The second name is that struct's, for errors.
func (s Struct) Pointee(name, structName string) Struct {
	return s.check.Open(structName, s.Field(name).Type.Elem())
}
