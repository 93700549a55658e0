// Package vmstructs reads the tables in which a HotSpot VM describes its own
// structures for debuggers: gHotSpotVMStructs, gHotSpotVMTypes and the
// constants. It also reads what every part of the plug needs: flags, names and
// the list of threads. It knows nothing of frames or of Java's objects.
package vmstructs

import (
	"errors"
	"strings"
	"sync"

	"gostack/internal/format/decode"
)

// Export is a variable that every HotSpot exports.
const Export = "gHotSpotVMStructs"

// ErrEmpty means that the VM's library has not filled in its tables yet.
var ErrEmpty = errors.New("its tables are empty")

const (
	// maxEntries is several times the length of the longest table.
	maxEntries = 1 << 13
	// maxBases bounds a chain of base classes.
	maxBases = 16
)

// A Field is where a structure has a member. The zero value is one that the VM lacks.
type Field struct {
	// Offset is the address itself, for a static field.
	Offset uint64
	// Size is that of the field's type, or of a pointer if the tables do not give that.
	Size  int
	Found bool
}

// In reads the field from a copy of its structure. It is 0 if the VM or the copy lacks it.
func (f Field) In(structure []byte) uint64 { return decode.Uint(structure, f.Offset, f.Size) }

// IntIn is In for a signed field.
func (f Field) IntIn(structure []byte) int64 { return f.signed(f.In(structure)) }

func (f Field) signed(value uint64) int64 {
	shift := 64 - 8*min(f.Size, Word)
	return int64(value<<shift) >> shift
}

type member struct{ owner, name string }

type declaration struct {
	offset   uint64
	typeName string
}

type class struct {
	base string
	size uint64
}

// Tables describe one VM. They are safe for concurrent use. Look-ups go by
// name, so keep their results.
type Tables struct {
	// Version is the release of Java, such as 8 or 25.
	Version int

	fields    map[member]declaration
	types     map[string]class
	constants map[string]int64
	flags     func() map[string]uint64

	names   names
	threads threads
}

// Load reads the tables. address finds an exported variable, or returns 0.
// The first call of Flag uses read again.
func Load(read Read, address func(symbol string) uint64) (*Tables, error) {
	l := loader{NewMemory(read), address}
	defer l.Forget()
	t := &Tables{fields: l.fields(), types: l.types(), constants: map[string]int64{}}
	l.constants(t.constants, "Int", 4)
	l.constants(t.constants, "Long", 8)
	if len(t.fields) == 0 || len(t.types) == 0 || len(t.constants) == 0 {
		return nil, ErrEmpty
	}
	t.Version = int(l.Static(t.Field("Abstract_VM_Version::_vm_major_version")))
	// Until Java 9, the VM had version numbers of its own. Java 8's is 25.
	if !t.Field("Abstract_VM_Version::_vm_security_version").Found {
		t.Version -= 25 - 8
	}
	t.flags = sync.OnceValue(func() map[string]uint64 { return t.readFlags(NewMemory(read)) })

	need := t.Need()
	t.names = findNames(need)
	t.threads = findThreads(need)
	return t, need.Err()
}

// A loader reads the tables, whose own layout is given by more exported variables.
type loader struct {
	*Memory
	address func(symbol string) uint64
}

func (l loader) variable(name string) uint64 { return l.Word(l.address("gHotSpotVM" + name)) }

// entries calls each with the address and the name of each entry of a table. One without a name ends it.
func (l loader) entries(table, nameColumn string, each func(entry uint64, name string)) {
	entry := l.variable(table + "s")
	stride := l.variable(table + "EntryArrayStride")
	nameAt := l.variable(table + "Entry" + nameColumn + "Offset")
	for range maxEntries {
		name := l.Word(entry + nameAt)
		if name == 0 || stride == 0 {
			return
		}
		each(entry, l.CString(name))
		entry += stride
	}
}

func (l loader) fields() map[member]declaration {
	column := func(name string) uint64 { return l.variable("StructEntry" + name + "Offset") }
	name, typeName, static := column("FieldName"), column("TypeString"), column("IsStatic")
	offset, address := column("Offset"), column("Address")
	fields := make(map[member]declaration, 1024)
	l.entries("Struct", "TypeName", func(entry uint64, owner string) {
		d := declaration{offset: l.Word(entry + offset), typeName: l.CString(l.Word(entry + typeName))}
		if l.Uint(entry+static, 4) != 0 {
			d.offset = l.Word(entry + address)
		}
		fields[member{owner, l.CString(l.Word(entry + name))}] = d
	})
	return fields
}

func (l loader) types() map[string]class {
	base, size := l.variable("TypeEntrySuperclassNameOffset"), l.variable("TypeEntrySizeOffset")
	types := make(map[string]class, 1024)
	l.entries("Type", "TypeName", func(entry uint64, name string) {
		types[name] = class{base: l.CString(l.Word(entry + base)), size: l.Word(entry + size)}
	})
	return types
}

func (l loader) constants(into map[string]int64, kind string, size int) {
	value := Field{Offset: l.variable(kind + "ConstantEntryValueOffset"), Size: size, Found: true}
	l.entries(kind+"Constant", "Name", func(entry uint64, name string) { into[name] = l.Int(entry, value) })
}

// Field returns the first that the VM has of some fields, each named as in
// "JavaThread::_anchor". It also looks in base classes.
func (t *Tables) Field(names ...string) Field {
	for _, name := range names {
		cut := strings.LastIndex(name, "::")
		m := member{name[:cut], name[cut+2:]}
		for i := 0; i < maxBases && m.owner != ""; i++ {
			if d, found := t.fields[m]; found {
				return Field{Offset: d.offset, Size: t.scalarSize(d.typeName), Found: true}
			}
			m.owner = t.types[m.owner].base
		}
	}
	return Field{}
}

func (t *Tables) scalarSize(typeName string) int {
	plain := strings.TrimPrefix(strings.TrimPrefix(typeName, "const "), "volatile ")
	switch size := t.types[plain].size; {
	case size == 1 || size == 2 || size == 4:
		return int(size)
	case plain == "signed char":
		return 1
	}
	return Word
}

// Size returns the size of a type, or 0 if the VM lacks it.
func (t *Tables) Size(typeName string) uint64 { return t.types[typeName].size }

// Constant returns a constant, and whether the VM has it.
func (t *Tables) Constant(name string) (int64, bool) {
	value, found := t.constants[name]
	return value, found
}

// Flag returns where the VM has an -XX flag of some size, for Memory.Static. A
// boolean has one byte. The values are final once the VM has a thread.
func (t *Tables) Flag(name string, size int) Field {
	addr, found := t.flags()[name]
	if !found {
		return Field{}
	}
	return Field{Offset: addr, Size: size, Found: true}
}

func (t *Tables) readFlags(m *Memory) map[string]uint64 {
	defer m.Forget()
	owner := "JVMFlag"
	if t.Size(owner) == 0 {
		owner = "Flag"
	}
	name, value := t.Field(owner+"::_name"), t.Field(owner+"::_addr")
	first := m.Static(t.Field(owner + "::flags"))
	count := min(m.Static(t.Field(owner+"::numFlags")), maxEntries)
	flags := make(map[string]uint64, count)
	for i := range count {
		entry := first + i*t.Size(owner)
		flags[m.CString(m.Get(entry, name))] = m.Get(entry, value)
	}
	return flags
}

// Needs looks up what a reader cannot do without, and remembers the first that the VM lacks.
type Needs struct {
	// Tables has the look-ups that may fail.
	Tables  *Tables
	missing string
}

// Need begins a list of needs.
func (t *Tables) Need() *Needs { return &Needs{Tables: t} }

func (n *Needs) check(found bool, name string) {
	if !found && n.missing == "" {
		n.missing = name
	}
}

// Field is Tables.Field.
func (n *Needs) Field(names ...string) Field {
	f := n.Tables.Field(names...)
	n.check(f.Found, names[0])
	return f
}

// Size is Tables.Size, for a structure that may be copied whole.
func (n *Needs) Size(typeName string) uint64 {
	const largest = 64 << 10
	size := n.Tables.Size(typeName)
	n.check(size != 0 && size <= largest, typeName)
	return min(size, largest)
}

// Constant is Tables.Constant.
func (n *Needs) Constant(name string) int64 {
	value, found := n.Tables.Constant(name)
	n.check(found, name)
	return value
}

// Err names the first need that the VM does not meet, or is nil.
func (n *Needs) Err() error {
	if n.missing == "" {
		return nil
	}
	return errors.New("its tables lack " + n.missing)
}
