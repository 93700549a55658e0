package heap

import (
	"iter"
	"strings"

	"gostack/internal/runtimes/hotspot/vmstructs"
)

const (
	root = "java.lang.Object"
	// maxAncestors bounds a chain of superclasses.
	maxAncestors = 64
	// maxClasses is several times what a large application server loads.
	maxClasses = 1 << 19
	// maxKnownClasses bounds the cache, which a long profile could fill.
	maxKnownClasses = 1 << 14
)

// A Class is a Klass of the VM's.
type Class struct {
	Addr uint64
	// Name is as Java writes it, such as "java.util.Map$Entry" or "[I".
	Name  string
	super *Class
	// symbol tells the class from one that takes its place after it is unloaded.
	symbol uint64
	// elementsAt is where the elements of an array start, and 0 for any other class.
	elementsAt uint64
	// size is that of the header and the fields of any other.
	size uint64
	// fields are those that it declares, or nil until they are needed.
	fields []Field
}

type classLayout struct {
	name, super, helper vmstructs.Field
	child, sibling      vmstructs.Field
	state, initialiser  vmstructs.Field
	initialising        uint64
	mirror              Holder
	// mirrored is the variable that says where a java.lang.Class has its Klass.
	mirrored vmstructs.Field
	fieldLayout
}

func findClassLayout(need *vmstructs.Needs) classLayout {
	l := classLayout{
		name: need.Field("Klass::_name"), super: need.Field("Klass::_super"), helper: need.Field("Klass::_layout_helper"),
		child: need.Field("Klass::_subklass"), sibling: need.Field("Klass::_next_sibling"),
		state: need.Field("InstanceKlass::_init_state"), initialiser: need.Field("InstanceKlass::_init_thread"),
		initialising: uint64(need.Constant("InstanceKlass::being_initialized")),
		mirror:       Holder{Field: need.Field("Klass::_java_mirror"), Handle: need.Tables.Version > 9},
		mirrored:     need.Field("java_lang_Class::_klass_offset"),
		fieldLayout:  findFieldLayout(need),
	}
	// From Java 21, the tables give its enumeration the size of an int.
	l.state.Size = 1
	return l
}

// Class returns the class of a Klass, or nil if that is none.
func (v *View) Class(klass uint64) *Class {
	v.heap.mu.Lock()
	defer v.heap.mu.Unlock()
	return v.class(klass, maxAncestors)
}

// class accepts only a class with a name, whose superclasses lead to java.lang.Object.
func (v *View) class(klass uint64, ancestors int) *Class {
	h, l := v.heap, &v.heap.classLayout
	if klass == 0 || ancestors == 0 {
		return nil
	}
	// The JDK's own classes are never unloaded.
	if c := h.classes[klass]; c != nil && (strings.HasPrefix(c.Name, "java.") || c.symbol == v.Get(klass, l.name)) {
		return c
	}
	c := &Class{Addr: klass, symbol: v.Get(klass, l.name)}
	if super := v.Get(klass, l.super); super != 0 {
		c.super = v.class(super, ancestors-1)
		if c.super == nil {
			return nil
		}
	}
	c.Name = h.tables.KlassName(v.Memory, klass)
	if c.Name == "" || c.super == nil && c.Name != root {
		return nil
	}
	if helper := int32(v.Get(klass, l.helper)); helper < 0 {
		c.elementsAt = uint64(helper >> 16 & 0xff)
	} else {
		c.size = uint64(helper) &^ (vmstructs.Word - 1)
	}
	if len(h.classes) == maxKnownClasses {
		clear(h.classes)
	}
	h.classes[klass] = c
	return c
}

// Is reports whether a class, which may be nil, has a name or extends one that has.
func (c *Class) Is(name string) bool { return c.Ancestor(name) != nil }

// Ancestor returns the class that makes Is true, or nil.
func (c *Class) Ancestor(name string) *Class {
	for c != nil && c.Name != name {
		c = c.super
	}
	return c
}

// SimpleName returns a class's name without its package, such as "Map$Entry".
func (c *Class) SimpleName() string {
	if strings.HasPrefix(c.Name, "[") {
		return "array"
	}
	return c.Name[strings.LastIndexByte(c.Name, '.')+1:]
}

// Mirror returns the java.lang.Class of a class, which also has its static fields.
func (v *View) Mirror(c *Class) Object { return v.Held(c.Addr, v.heap.classLayout.mirror) }

// Mirrored returns the class that a java.lang.Class stands for, or nil.
func (v *View) Mirrored(mirror Object) *Class {
	if !v.ClassOf(mirror).Is("java.lang.Class") {
		return nil
	}
	return v.Class(v.Word(uint64(mirror) + v.Static(v.heap.classLayout.mirrored)))
}

// Initialiser returns the JavaThread that runs the static initialiser of a Klass, or 0.
func (v *View) Initialiser(klass uint64) uint64 {
	l := &v.heap.classLayout
	isArray := int32(v.Get(klass, l.helper)) < 0
	if isArray || v.Get(klass, l.state) != l.initialising {
		return 0
	}
	return v.Get(klass, l.initialiser)
}

// Klasses yields every class that is loaded, given any one. It reads a page for each.
func (v *View) Klasses(known *Class) iter.Seq[uint64] {
	l := &v.heap.classLayout
	return func(yield func(uint64) bool) {
		seen := map[uint64]bool{0: true}
		for pending := []uint64{known.Ancestor(root).Addr}; len(pending) > 0 && len(seen) < maxClasses; {
			last := len(pending) - 1
			klass := pending[last]
			pending = pending[:last]
			if seen[klass] {
				continue
			}
			seen[klass] = true
			if !yield(klass) {
				return
			}
			pending = append(pending, v.Get(klass, l.child), v.Get(klass, l.sibling))
		}
	}
}

// Find returns the class that has a name, or nil. It is as slow as Klasses.
func (v *View) Find(known *Class, name string) *Class {
	for klass := range v.Klasses(known) {
		if v.heap.tables.KlassName(v.Memory, klass) == name {
			return v.Class(klass)
		}
	}
	return nil
}

// Subclass returns the class with a name that directly extends another, or nil. That may be nil too.
func (v *View) Subclass(c *Class, name string) *Class {
	const mostSubclasses = 1 << 12
	if c == nil {
		return nil
	}
	l := &v.heap.classLayout
	klass := v.Get(c.Addr, l.child)
	for i := 0; i < mostSubclasses && klass != 0; i++ {
		if class := v.Class(klass); class != nil && class.Name == name {
			return class
		}
		klass = v.Get(klass, l.sibling)
	}
	return nil
}

// End returns the address past the fields of an object that is no array.
func (v *View) End(o Object) uint64 {
	c := v.ClassOf(o)
	if c == nil {
		return 0
	}
	return uint64(o) + c.size
}
