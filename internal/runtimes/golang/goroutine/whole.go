package goroutine

import (
	"slices"

	"gostack/internal/source"
)

// Gather reads many small spans in few calls of read. A span that cannot be read gives nil.
func (r *Runtime) Gather(read func(p []byte, addr uint64) int, spans []source.Span) [][]byte {
	return (&Program{Read: read}).gather(spans)
}

// WholeList is List for a process that stands still. It reports whether it read
// the list to its end.
func (r *Runtime) WholeList() (all []uint64, whole bool) {
	all = r.List()
	isLonger := func(variable uint64) bool { return r.pointer(variable+r.word()) > uint64(len(all)) }
	return all, !slices.ContainsFunc(r.allgs, isLonger)
}

// FirstThreads returns addresses of runtime.m, from which all others are linked.
func (r *Runtime) FirstThreads() []uint64 {
	var first []uint64
	for _, variable := range r.allm {
		first = append(first, r.pointer(variable))
	}
	return first
}
