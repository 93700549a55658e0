package goroutine

// A Mark is where a goroutine stood. It stays equal until the goroutine runs,
// whereas a collection changes the rest of a runtime.g, and may move the stack.
type Mark struct {
	Addr, ID uint64

	pc     uint64
	depth  uint32
	status uint16
	reason byte
	stops  byte
}

// Mark returns where the goroutine stands.
func (g *G) Mark() Mark {
	m := Mark{Addr: g.Addr, ID: g.ID, pc: g.pc, depth: uint32(g.bounds.End - g.sp), status: uint16(g.status), reason: g.reason, stops: g.stops}
	// Only the collector gives a parked goroutine these.
	if g.status == statusLeaked || g.status == statusCopystack {
		m.status = statusWaiting
	}
	return m
}

// Marks returns where the goroutines of some marks stand now. One that has
// ended gives the zero Mark.
func (r *Runtime) Marks(earlier []Mark) []Mark {
	addrs := make([]uint64, len(earlier))
	for i := range earlier {
		addrs[i] = earlier[i].Addr
	}
	marks := make([]Mark, len(earlier))
	for i, data := range r.readEach(spansOf(addrs, r.g.size)) {
		if g := r.parse(addrs[i], data); !g.Dead() && g.ID == earlier[i].ID {
			marks[i] = g.Mark()
		}
	}
	return marks
}

// Running reports whether the goroutine was running, so that the mark says nothing of where.
func (m Mark) Running() bool { return m.status == statusRunning }
