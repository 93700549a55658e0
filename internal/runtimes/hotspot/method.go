package hotspot

import (
	"strings"

	"gostack/internal/format/decode"
	"gostack/internal/runtimes/hotspot/vmstructs"
)

// accessNative is ACC_NATIVE of the class file format.
const accessNative = 0x100

type methodLayout struct {
	constMethod, access        vmstructs.Field
	pool, nameIndex, codeSize  vmstructs.Field
	flags, words               vmstructs.Field
	holder, poolLength, source vmstructs.Field
	// The bytecodes follow a ConstMethod, and the entries follow a ConstantPool.
	constMethodSize, poolSize uint64
	hasLines                  uint64
	// sourceInPool is set if the index of the source file is in the pool, and not in the class.
	sourceInPool bool
}

func findMethodLayout(need *vmstructs.Needs) methodLayout {
	l := methodLayout{
		constMethod: need.Field("Method::_constMethod"), access: need.Field("Method::_access_flags"),
		pool: need.Field("ConstMethod::_constants"), nameIndex: need.Field("ConstMethod::_name_index"),
		codeSize: need.Field("ConstMethod::_code_size"), words: need.Field("ConstMethod::_constMethod_size"),
		flags:  need.Field("ConstMethod::_flags", "ConstMethod::_flags._flags"),
		holder: need.Field("ConstantPool::_pool_holder"), poolLength: need.Field("ConstantPool::_length"),
		source:          need.Field("ConstantPool::_source_file_name_index", "InstanceKlass::_source_file_name_index"),
		sourceInPool:    need.Tables.Field("ConstantPool::_source_file_name_index").Found,
		constMethodSize: need.Size("ConstMethod"), poolSize: need.Size("ConstantPool"),
	}
	hasLines, found := need.Tables.Constant("ConstMethodFlags::_misc_has_linenumber_table")
	if !found {
		hasLines = need.Constant("ConstMethod::_has_linenumber_table")
	}
	l.hasLines = uint64(hasLines)
	return l
}

// A method is what is known of a Method.
type method struct {
	// class and name are as Java writes them: "java.lang.Object" and "wait". function has both.
	class, name, function string
	// klass is the address of its class.
	klass uint64
	// file is its source file under the directories of its package, or "".
	file   string
	native bool
	// code is where its bytecodes start.
	code  uint64
	lines []lineStart

	methodIdentity
	checked int
}

// A methodIdentity changes when a class is redefined, and another method takes the memory of an old one.
type methodIdentity struct{ constMethod, pool, nameIndex, codeSize uint64 }

type lineStart struct{ bci, line int }

// methodAt returns the Method at an address, or nil if there is none.
func (d *metadata) methodAt(addr uint64) *method {
	known := d.methods[addr]
	if known != nil && known.checked == d.look {
		return known
	}
	l := &d.method
	constMethod := d.read.Get(addr, l.constMethod)
	header := d.read.Bytes(constMethod, l.constMethodSize)
	identity := methodIdentity{constMethod, l.pool.In(header), l.nameIndex.In(header), l.codeSize.In(header)}
	if known == nil || known.methodIdentity != identity || d.classReplaced(known) {
		known = d.readMethod(addr, identity, header)
	}
	if known == nil {
		return nil
	}
	known.checked = d.look
	d.methods[addr] = known
	return known
}

// classReplaced reports whether another class has taken the memory of a method's.
// An old address on a stack may have led to the method after its class was
// unloaded, and then the count of unloads does not change again.
func (d *metadata) classReplaced(m *method) bool {
	return d.unloads != 0 && d.className(d.m.Get(m.pool, d.method.holder)) != m.class
}

// className leaves out the rest of a hidden class's name. That is its address, which differs from run to run.
func (d *metadata) className(klass uint64) string {
	name, _, _ := strings.Cut(d.KlassName(d.m, klass), "/")
	return name
}

func (d *metadata) readMethod(addr uint64, identity methodIdentity, header []byte) *method {
	l := &d.method
	klass := d.m.Get(identity.pool, l.holder)
	class := d.className(klass)
	name := d.poolSymbol(identity.pool, identity.nameIndex)
	if class == "" || name == "" {
		return nil
	}
	m := &method{
		class: class, name: name, function: class + "." + name, klass: klass, methodIdentity: identity,
		native: d.m.Get(addr, l.access)&accessNative != 0, code: identity.constMethod + l.constMethodSize,
	}
	sourceOwner := klass
	if l.sourceInPool {
		sourceOwner = identity.pool
	}
	if file := d.poolSymbol(identity.pool, d.m.Get(sourceOwner, l.source)); file != "" {
		m.file = strings.ReplaceAll(class[:strings.LastIndexByte(class, '.')+1], ".", "/") + file
	}
	if l.flags.In(header)&l.hasLines != 0 {
		// A table has at most one entry for each bytecode, of at most 7 bytes.
		const longestEntry = 7
		start := m.code + m.codeSize
		end := identity.constMethod + l.words.In(header)*vmstructs.Word
		m.lines = d.decodeLines(d.m.Bytes(start, min(end-start, longestEntry*uint64(uint16(m.codeSize))+1)))
	}
	if d.read.Static(d.counter) != d.unloads {
		return nil // Its class may have been unloaded while it was read.
	}
	return m
}

func (d *metadata) poolSymbol(pool, index uint64) string {
	if index == 0 || index >= d.m.Get(pool, d.method.poolLength) {
		return ""
	}
	return d.Symbol(d.m, d.m.Word(pool+d.method.poolSize+index*vmstructs.Word))
}

// decodeLines reads a table of lines. Each entry is a step from the one before: five bits
// of bytecodes and three of lines, or an escape and two signed numbers.
func (d *metadata) decodeLines(table []byte) []lineStart {
	const end, escape = 0, 0xff
	var lines []lineStart
	var at lineStart
	c := decode.At(table, 0)
	for step := c.Byte(); step != end; step = c.Byte() {
		if step == escape {
			at.bci += unzigzag(d.scope.number(&c))
			at.line += unzigzag(d.scope.number(&c))
		} else {
			at.bci += int(step >> 3)
			at.line += int(step & 7)
		}
		lines = append(lines, at)
	}
	return lines
}

func unzigzag(n uint32) int { return int(int32(n>>1) ^ -int32(n&1)) }

// line returns the line of a bytecode, or 0. The table need not be in order.
func (m *method) line(bci int) int {
	var best lineStart
	for _, start := range m.lines {
		if start.bci == bci {
			return max(start.line, 0)
		}
		if start.bci < bci && start.bci >= best.bci {
			best = start
		}
	}
	return max(best.line, 0)
}

// bciAt returns the index of the bytecode at an address, and whether that is one of the method's.
func (m *method) bciAt(bcp uint64) (int, bool) {
	if m.native {
		return 0, bcp == 0 || bcp == m.code
	}
	return int(bcp - m.code), bcp-m.code < m.codeSize
}
