package goroutine

import "gostack/internal/source"

// Gather reads many small spans in few calls of read. A span that cannot be read gives nil.
func (r *Runtime) Gather(read func(p []byte, addr uint64) int, spans []source.Span) [][]byte {
	return (&Program{Read: read}).gather(spans)
}

// FirstThreads returns addresses of runtime.m, from which all others are linked.
func (r *Runtime) FirstThreads() []uint64 {
	var first []uint64
	for _, variable := range r.allm {
		first = append(first, r.pointer(variable))
	}
	return first
}
