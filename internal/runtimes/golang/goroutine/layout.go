package goroutine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// layout has the sizes of the runtime's structures, and the offsets of the
// fields that we read.
type layout struct {
	g      gLayout
	m      mLayout
	labels labelsForm
}

// gLayout describes runtime.g, which is a goroutine.
type gLayout struct {
	size, stackLow, stackHigh, m, status, id, waitSince, reason uint64
	lockedM, syscallSP, syscallPC, goPC, startPC, labels        uint64
	// These are in g.sched, the context that a goroutine saves when it stops.
	sp, pc, lr, self uint64
}

// mLayout describes runtime.m, which is a thread.
type mLayout struct {
	size, g0, curg, procID, next, vdsoSP, vdsoPC uint64
}

// These bound the reads that a descriptor can ask for.
const (
	maxGSize    = 4 << 10
	maxMSize    = 64 << 10
	maxG0Offset = 256
)

// learnLayout reads the layout from the program's type descriptors.
func (r *Runtime) learnLayout() error {
	var firstErr error
	for _, place := range r.Table.Types {
		descriptor := r.findType(place, "runtime.g", kindStruct)
		if descriptor == 0 {
			continue
		}
		err := r.learnStructs(descriptor)
		if err == nil {
			r.labels = r.learnLabels(place)
			return nil
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return cmp.Or(firstErr, errors.New("it has no type descriptor for runtime.g"))
}

func (r *Runtime) learnStructs(gDescriptor uint64) error {
	word := r.word()
	check := &layoutCheck{program: &r.Program, scale: 1}
	g := check.open("g", gDescriptor)
	// Go 1.18 doubles each offset, to keep a flag in its lowest bit. The
	// compiler fixes the stack's two bounds as the first field of g.
	if len(g.fields) > 1 && g.fields[1].offset == 4*word && r.sizeOf(g.fields[0].descriptor) == 2*word {
		check.scale = 2
	}
	bounds := g.inner("stack")
	sched := g.inner("sched")
	r.g = gLayout{
		size:      g.size,
		stackLow:  bounds.offset("lo", word),
		stackHigh: bounds.offset("hi", word),
		m:         g.offset("m", word),
		status:    g.offset("atomicstatus", 4),
		id:        g.offset("goid", 8),
		waitSince: g.offset("waitsince", 8),
		reason:    g.offset("waitreason", 1),
		lockedM:   g.offset("lockedm", word),
		syscallSP: g.offset("syscallsp", word),
		syscallPC: g.offset("syscallpc", word),
		goPC:      g.offset("gopc", word),
		startPC:   g.offset("startpc", word),
		labels:    g.offset("labels", word),
		sp:        sched.offset("sp", word),
		pc:        sched.offset("pc", word),
		lr:        sched.offset("lr", word),
		self:      sched.offset("g", word),
	}
	m := check.open("m", r.elementOf(g.field("m").descriptor))
	r.m = mLayout{
		size:   m.size,
		g0:     m.offset("g0", word),
		curg:   m.offset("curg", word),
		procID: m.offset("procid", 8),
		next:   m.offset("alllink", word),
		vdsoSP: m.offset("vdsoSP", word),
		vdsoPC: m.offset("vdsoPC", word),
	}
	if check.err == nil && (r.g.size > maxGSize || r.m.size > maxMSize || r.m.g0 > maxG0Offset) {
		return errors.New("its runtime.g and runtime.m are not of a shape that we know")
	}
	return check.err
}

// A layoutCheck keeps the first way in which some structs are not as we read them.
type layoutCheck struct {
	program *Program
	// scale is what the descriptors have multiplied each offset by.
	scale uint64
	err   error
}

func (c *layoutCheck) fail(err error) { c.err = cmp.Or(c.err, err) }

// A structType is a struct whose fields are checked as they are asked for.
type structType struct {
	check *layoutCheck
	name  string
	// base is the struct's offset in the outermost one that holds it.
	base, size uint64
	fields     []field
}

func (c *layoutCheck) open(name string, descriptor uint64) structType {
	return structType{check: c, name: name, size: c.program.sizeOf(descriptor), fields: c.program.fieldsOf(descriptor)}
}

// field returns a field, which must lie before the next one and inside the struct.
func (s structType) field(name string) field {
	i := slices.IndexFunc(s.fields, func(f field) bool { return f.name == name })
	if i < 0 {
		s.check.fail(fmt.Errorf("its runtime.%s has no field %s", s.name, name))
		return field{}
	}
	f := s.fields[i]
	f.offset /= s.check.scale
	limit := s.size
	if i+1 < len(s.fields) {
		limit = min(limit, s.fields[i+1].offset/s.check.scale)
	}
	if f.offset > limit || s.check.program.sizeOf(f.descriptor) > limit-f.offset {
		s.check.fail(fmt.Errorf("its runtime.%s has no room for the field %s", s.name, name))
	}
	return f
}

// offset returns the offset of a field that we read as so many bytes.
func (s structType) offset(name string, size uint64) uint64 {
	f := s.field(name)
	if actual := s.check.program.sizeOf(f.descriptor); actual != size {
		s.check.fail(fmt.Errorf("its runtime.%s.%s has %d bytes, and not %d", s.name, name, actual, size))
	}
	return s.base + f.offset
}

// inner returns a field that is a struct itself.
func (s structType) inner(name string) structType {
	f := s.field(name)
	inner := s.check.open(s.name+"."+name, f.descriptor)
	inner.base = s.base + f.offset
	return inner
}
