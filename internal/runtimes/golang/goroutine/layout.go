package goroutine

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"gostack/internal/format/decode"
)

// layout has the offsets of the fields that we read.
type layout struct {
	g struct {
		size, stack, m, status, id, waitSince, reason, lockedM uint64
		syscallSP, syscallPC, goPC, startPC, labels            uint64
		// These are in g.sched.
		sp, pc, lr, self uint64
	}
	m struct {
		size, g0, curg, procID, next, vdsoSP, vdsoPC uint64
	}
	// labelsInMap is set where pprof keeps labels in a map, and not in a slice.
	labelsInMap bool
}

// Kinds of type, as in package reflect.
const (
	kindMap    = 21
	kindStruct = 25
	kindMask   = 31
)

// A descriptor starts with two words, eight bytes that end in the kind, two
// more words, and the offset of the type's name.
func (p *Program) kindAt() uint64     { return 2*p.word() + 7 }
func (p *Program) nameAt() uint64     { return 4*p.word() + 8 }
func (p *Program) commonSize() uint64 { return 4*p.word() + 16 }

// findType returns the address of the descriptor of a named type of some
// kind, or 0. Names and their offsets are the same in the file as in memory.
func (p *Program) findType(name string, kind uint64) uint64 {
	span := p.Table.Types
	types := decode.Clip(p.File.At(span.Start), 0, span.End-span.Start)
	// A type shares its name's bytes with its pointer type: flags, length, text.
	encoded := append([]byte{byte(len(name) + 1), '*'}, name...)
	nameOffset := bytes.Index(types, encoded) - 1
	if nameOffset < 0 {
		return 0
	}
	reference := binary.LittleEndian.AppendUint32(nil, uint32(nameOffset))
	for from := 0; ; from++ {
		at := bytes.Index(types[from:], reference)
		if at < 0 {
			return 0
		}
		from += at
		start := uint64(from) - p.nameAt()
		if start%p.word() == 0 && decode.Uint(types, start+p.kindAt(), 1)&kindMask == kind {
			return span.Start + start + p.Bias
		}
	}
}

type field struct{ offset, typ uint64 }

// A structType is a struct's descriptor, read from memory.
type structType struct {
	name    string
	size    uint64
	fields  map[string]field
	missing *error
}

func (p *Program) readStruct(name string, descriptor uint64, missing *error) structType {
	const maxFields, maxSize = 512, 64 << 10
	w := p.word()
	header := p.bytes(descriptor, p.commonSize()+3*w)
	s := structType{name: name, size: min(p.at(header, 0), maxSize), fields: map[string]field{}, missing: missing}
	count := min(p.at(header, p.commonSize()+2*w), maxFields)
	for c := decode.At(p.bytes(p.at(header, p.commonSize()+w), 3*w*count), 0); c.More(); {
		var text [64]byte
		p.Read(text[:], c.Uint(p.Arch.Word))
		typ, offset := c.Uint(p.Arch.Word), c.Uint(p.Arch.Word)
		s.fields[string(decode.Clip(text[:], 2, uint64(text[1])))] = field{offset, typ}
	}
	return s
}

func (s structType) field(name string) field {
	f, ok := s.fields[name]
	// Offsets decide how much is read. Go 1.18's are doubled.
	if (!ok || f.offset >= 2*s.size) && *s.missing == nil {
		*s.missing = fmt.Errorf("its runtime.%s has no field %s", s.name, name)
	}
	return f
}

func (r *Runtime) learnLayout() (err error) {
	descriptor := r.findType("runtime.g", kindStruct)
	if descriptor == 0 {
		return errors.New("it has no type descriptor for runtime.g")
	}
	g := r.readStruct("g", descriptor, &err)
	sched := r.readStruct("gobuf", g.field("sched").typ, &err)
	m := r.readStruct("m", r.pointer(g.field("m").typ+r.commonSize()), &err)
	// Go 1.18 keeps a flag in the lowest bit of an offset.
	scale := max(g.field("stackguard0").offset/(2*r.word()), 1)
	for into, from := range map[*uint64]uint64{
		&r.g.stack: g.field("stack").offset, &r.g.m: g.field("m").offset, &r.g.status: g.field("atomicstatus").offset,
		&r.g.id: g.field("goid").offset, &r.g.waitSince: g.field("waitsince").offset, &r.g.reason: g.field("waitreason").offset,
		&r.g.lockedM: g.field("lockedm").offset, &r.g.labels: g.field("labels").offset,
		&r.g.syscallSP: g.field("syscallsp").offset, &r.g.syscallPC: g.field("syscallpc").offset,
		&r.g.goPC: g.field("gopc").offset, &r.g.startPC: g.field("startpc").offset,
		&r.g.sp: g.field("sched").offset + sched.field("sp").offset, &r.g.pc: g.field("sched").offset + sched.field("pc").offset,
		&r.g.lr: g.field("sched").offset + sched.field("lr").offset, &r.g.self: g.field("sched").offset + sched.field("g").offset,
		&r.m.g0: m.field("g0").offset, &r.m.curg: m.field("curg").offset, &r.m.procID: m.field("procid").offset,
		&r.m.next: m.field("alllink").offset, &r.m.vdsoSP: m.field("vdsoSP").offset, &r.m.vdsoPC: m.field("vdsoPC").offset,
	} {
		*into = from / scale
	}
	r.g.size, r.m.size = g.size, m.size
	if err == nil && (g.size < 8*r.word() || g.size > 4096 || r.m.g0 > 256) {
		return errors.New("its runtime.g and runtime.m are not of a shape that we know")
	}
	r.labelsInMap = r.findType("pprof.labelMap", kindMap) != 0
	return err
}
