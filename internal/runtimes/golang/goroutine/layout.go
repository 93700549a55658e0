package goroutine

import (
	"cmp"
	"errors"

	"gostack/internal/format/pclntab"
)

// layout has the sizes of the runtime's structures, and the offsets of the
// fields that we read.
type layout struct {
	// types is where the type descriptors lie, and gType is that of runtime.g.
	types pclntab.Span
	gType Type
	// offsetShift is 1 in Go 1.18, which keeps a flag in the lowest bit of a field's offset.
	offsetShift uint8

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
	// Only waits need these. They are all 0 if waitsErr says that one is missing.
	waiting, timer, defers, stops uint64
	waitsErr                      error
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
		r.types = place
		r.gType = r.TypeNamed("runtime.g", KindStruct)
		if r.gType.Addr == 0 {
			continue
		}
		err := r.learnStructs()
		if err == nil {
			r.labels = r.learnLabels()
			return nil
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return cmp.Or(firstErr, errors.New("it has no type descriptor for runtime.g"))
}

// GStruct returns runtime.g, from whose fields most of the runtime's types can be reached.
func (c *LayoutCheck) GStruct() Struct { return c.Open("runtime.g", c.runtime.gType) }

func (r *Runtime) learnStructs() error {
	word := r.word()
	// The compiler fixes the stack's two bounds as the first field of g.
	r.offsetShift = 0
	if fields := r.gType.Fields(); len(fields) > 1 && fields[1].Offset == 4*word && fields[0].Type.Size() == 2*word {
		r.offsetShift = 1
	}
	check := r.NewLayoutCheck()
	g := check.GStruct()
	bounds := g.Inner("stack")
	sched := g.Inner("sched")
	r.g = gLayout{
		size:      g.Size,
		stackLow:  bounds.Offset("lo", word),
		stackHigh: bounds.Offset("hi", word),
		m:         g.Offset("m", word),
		status:    g.Offset("atomicstatus", 4),
		id:        g.Offset("goid", 8),
		waitSince: g.Offset("waitsince", 8),
		reason:    g.Offset("waitreason", 1),
		lockedM:   g.Offset("lockedm", word),
		syscallSP: g.Offset("syscallsp", word),
		syscallPC: g.Offset("syscallpc", word),
		goPC:      g.Offset("gopc", word),
		startPC:   g.Offset("startpc", word),
		labels:    g.Offset("labels", word),
		sp:        sched.Offset("sp", word),
		pc:        sched.Offset("pc", word),
		lr:        sched.Offset("lr", word),
		self:      sched.Offset("g", word),
	}
	r.learnWaitFields()
	m := g.Pointee("m", "runtime.m")
	r.m = mLayout{
		size:   m.Size,
		g0:     m.Offset("g0", word),
		curg:   m.Offset("curg", word),
		procID: m.Offset("procid", 8),
		next:   m.Offset("alllink", word),
		vdsoSP: m.Offset("vdsoSP", word),
		vdsoPC: m.Offset("vdsoPC", word),
	}
	if check.err == nil && (r.g.size > maxGSize || r.m.size > maxMSize || r.m.g0 > maxG0Offset) {
		return errors.New("its runtime.g and runtime.m are not of a shape that we know")
	}
	return check.err
}

// learnWaitFields has a check of its own, since stacks can be read without these fields.
func (r *Runtime) learnWaitFields() {
	check := r.NewLayoutCheck()
	g := check.GStruct()
	with := r.g
	with.waiting = g.Offset("waiting", r.word())
	with.timer = g.Offset("timer", r.word())
	with.defers = g.Offset("_defer", r.word())
	with.stops = g.Offset("trackingSeq", 1)
	r.g.waitsErr = check.Err()
	if r.g.waitsErr == nil {
		r.g = with
	}
}
