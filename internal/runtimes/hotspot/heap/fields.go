package heap

import (
	"iter"

	"gostack/internal/format/decode"
	"gostack/internal/runtimes/hotspot/vmstructs"
)

// A Field is one that a class declares, or that the VM adds to it.
type Field struct {
	Name   string
	Static bool
	// offset is from the start of an object, or of the class's mirror if the field is static.
	offset uint64
	// kind is the first letter of its descriptor.
	kind byte
}

func (f *Field) isReference() bool { return f.kind == 'L' || f.kind == '[' }

type fieldLayout struct {
	// A class has a table of fields up to Java 17, and a stream after.
	table, stream vmstructs.Field
	pool          vmstructs.Field
	// The entries of a constant pool follow its poolSize bytes.
	poolSize uint64
	// vmSymbols has the names of the fields that the VM adds.
	vmSymbols uint64
	// From Java 11, a pool has an array of the classes that it has resolved. Before, they are among its entries.
	resolved, tags vmstructs.Field
}

func findFieldLayout(need *vmstructs.Needs) fieldLayout {
	l := fieldLayout{
		stream: need.Tables.Field("InstanceKlass::_fieldinfo_stream"), pool: need.Field("InstanceKlass::_constants"),
		poolSize: need.Size("ConstantPool"), vmSymbols: need.Field("Symbol::_vm_symbols[0]", "vmSymbols::_symbols[0]").Offset,
		resolved: need.Tables.Field("ConstantPool::_resolved_klasses"), tags: need.Field("ConstantPool::_tags"),
	}
	if !l.stream.Found {
		l.table = need.Field("InstanceKlass::_fields")
	}
	return l
}

// A record is a field as the VM keeps it.
type record struct {
	name, descriptor, offset uint64
	static, injected         bool
}

// accessStatic is the flag of class files for a static field.
const accessStatic = 8

// array copies one of the VM's arrays of small numbers, or returns nil.
func (v *View) array(addr, itemSize uint64) []byte {
	// That is room for the most fields that a class file can have.
	const longest = 1 << 20
	length := v.Uint(addr, 4)
	if length > longest {
		return nil
	}
	return v.Bytes(addr+4, length*itemSize)
}

// tableRecords decodes six numbers for each field. One more for each generic field ends the table.
func tableRecords(table []byte) []record {
	const size, injected, generic, tagBits = 12, 0x400, 0x800, 2
	var records []record
	for len(table) >= size {
		access := decode.Uint(table, 0, 2)
		records = append(records, record{
			name: decode.Uint(table, 2, 2), descriptor: decode.Uint(table, 4, 2), offset: decode.Uint(table, 8, 4) >> tagBits,
			static: access&accessStatic != 0, injected: access&injected != 0,
		})
		table = table[size:]
		if access&generic != 0 {
			table = table[:max(len(table)-2, 0)]
		}
	}
	return records
}

// streamRecords decodes two counts, and then five to eight numbers for each field.
func streamRecords(stream []byte) []record {
	const initialised, injected, generic, contended = 1, 2, 4, 16
	next := func() uint64 {
		// A byte from 192 up says that another follows, and none is 0.
		const longest, firstHigh = 5, 192
		var value uint64
		for i := 0; i < longest && len(stream) > 0; i++ {
			b := uint64(stream[0])
			stream = stream[1:]
			value += (b - 1) << (6 * i)
			if b < firstHigh {
				break
			}
		}
		return value
	}
	var records []record
	for count := next() + next(); count > 0 && len(stream) > 0; count-- {
		r := record{name: next(), descriptor: next(), offset: next()}
		r.static = next()&accessStatic != 0
		flags := next()
		r.injected = flags&injected != 0
		for _, optional := range [...]uint64{initialised, generic, contended} {
			if flags&optional != 0 {
				next()
			}
		}
		records = append(records, r)
	}
	return records
}

// declared returns the fields of a class, without those that it inherits.
func (v *View) declared(c *Class) []Field {
	h, l := v.heap, &v.heap.classLayout
	h.mu.Lock()
	defer h.mu.Unlock()
	if c.fields != nil || c.elementsAt != 0 {
		return c.fields
	}
	var records []record
	if l.stream.Found {
		records = streamRecords(v.array(v.Get(c.Addr, l.stream), 1))
	} else {
		records = tableRecords(v.array(v.Get(c.Addr, l.table), 2))
	}
	pool := v.Get(c.Addr, l.pool) + l.poolSize
	c.fields = make([]Field, 0, len(records))
	for _, r := range records {
		symbols := pool
		if r.injected {
			symbols = l.vmSymbols
		}
		name := h.tables.Symbol(v.Memory, v.Word(symbols+r.name*vmstructs.Word))
		descriptor := h.tables.Symbol(v.Memory, v.Word(symbols+r.descriptor*vmstructs.Word))
		if name == "" || descriptor == "" {
			break
		}
		c.fields = append(c.fields, Field{Name: name, Static: r.static, offset: r.offset, kind: descriptor[0]})
	}
	return c.fields
}

// field returns nil unless an object is of a class that declares a field. The
// class is named because a subclass may use the field's name again.
func (v *View) field(o Object, class, name string) *Field {
	return v.fieldOf(v.ClassOf(o).Ancestor(class), name, false)
}

func (v *View) fieldOf(c *Class, name string, static bool) *Field {
	if c == nil {
		return nil
	}
	fields := v.declared(c)
	for i := range fields {
		if fields[i].Name == name && fields[i].Static == static {
			return &fields[i]
		}
	}
	return nil
}

func (v *View) referenceIn(o Object, f *Field) Object {
	if o == 0 || f == nil || !f.isReference() {
		return 0
	}
	return v.reference(uint64(o) + f.offset)
}

// Ref reads a field of an object that a class declares, and that has a reference.
func (v *View) Ref(o Object, class, name string) Object {
	return v.referenceIn(o, v.field(o, class, name))
}

// StaticRef is Ref for a static field of a class, which may be nil.
func (v *View) StaticRef(c *Class, name string) Object {
	if c == nil {
		return 0
	}
	return v.referenceIn(v.Mirror(c), v.fieldOf(c, name, true))
}

// Number is Ref for a boolean, a byte, an int or a long.
func (v *View) Number(o Object, class, name string) int64 {
	return v.numberIn(o, v.field(o, class, name))
}

// StaticNumber is Number for a static field of a class, which may be nil.
func (v *View) StaticNumber(c *Class, name string) int64 {
	if c == nil {
		return 0
	}
	return v.numberIn(v.Mirror(c), v.fieldOf(c, name, true))
}

func (v *View) numberIn(o Object, f *Field) int64 {
	if o == 0 || f == nil {
		return 0
	}
	addr := uint64(o) + f.offset
	switch f.kind {
	case 'Z', 'B':
		return int64(int8(v.Uint(addr, 1)))
	case 'I':
		return int64(int32(v.Uint(addr, 4)))
	case 'J':
		return int64(v.Word(addr))
	}
	return 0
}

// Members yields the name and the value of each field of an object that has a reference.
func (v *View) Members(o Object) iter.Seq2[string, Object] {
	return func(yield func(string, Object) bool) {
		for c := v.ClassOf(o); c != nil; c = c.super {
			if !v.references(o, v.declared(c), false, yield) {
				return
			}
		}
	}
}

// Statics is Members for the static fields that a class declares.
func (v *View) Statics(c *Class) iter.Seq2[string, Object] {
	return func(yield func(string, Object) bool) { v.references(v.Mirror(c), v.declared(c), true, yield) }
}

func (v *View) references(o Object, fields []Field, static bool, yield func(string, Object) bool) bool {
	for i := range fields {
		if fields[i].Static != static {
			continue
		}
		if value := v.referenceIn(o, &fields[i]); value != 0 && !yield(fields[i].Name, value) {
			return false
		}
	}
	return true
}

// Used returns the first few classes that the code of a class has used so far.
func (v *View) Used(c *Class, most int) []*Class {
	const (
		// resolvedTag is that of a class in a constant pool.
		resolvedTag = 7
		longestPool = 1 << 16
	)
	l := &v.heap.classLayout
	pool := v.Get(c.Addr, l.pool)
	var used []*Class
	add := func(slot uint64) {
		if class := v.Class(v.Word(slot)); class != nil {
			used = append(used, class)
		}
	}
	if l.resolved.Found {
		array := v.Get(pool, l.resolved)
		for i := uint64(0); i < min(v.Uint(array, 4), longestPool) && len(used) < most; i++ {
			add(array + (i+1)*vmstructs.Word)
		}
		return used
	}
	for i, tag := range v.array(v.Get(pool, l.tags), 1) {
		if tag == resolvedTag && len(used) < most {
			add(pool + l.poolSize + uint64(i)*vmstructs.Word)
		}
	}
	return used
}
