package source

import "time"

// A Standstill is a process while a capture holds every thread that it may
// stop. The others can run at any time. It is valid only during Plan.Instant,
// and only ReadAt may be called from another goroutine.
type Standstill interface {
	// Threads returns the threads as they were last read. Those whose Capture
	// is stack.Stopped are held.
	Threads() []*Thread
	// Vectors returns the vector registers of a held thread, in the kernel's
	// layout, or nil if they cannot be had.
	Vectors(tid int) []byte
	// Ran lists the threads that may have run since they were read, and those
	// that are newer than Threads.
	Ran() []int
	// Catch watches some threads that are not held, for at most a time, and
	// holds each that may be stopped meanwhile, as one may once it wakes. Then
	// it reads all that are not held again, new ones included.
	Catch(tids []int, patience time.Duration)
	// ReadAt is Memory.ReadAt, but quicker for large reads.
	ReadAt(p []byte, addr uint64) int
	// ReadSpans fills p with some spans, one after another, and returns how many
	// bytes it could. They are in order of address, and within MaxReach.
	ReadSpans(p []byte, spans []Span) int
}

// MaxReach bounds the distance from the start of one call's spans to their end.
// With spans of a page or more, that is few enough for one system call.
const MaxReach = 4 << 20

// Recorded is the Standstill of a source in which nothing can run.
type Recorded struct {
	Memory
	All []*Thread
	// VectorsOf is nil if the source has no vector registers.
	VectorsOf func(tid int) []byte
}

// Threads implements Standstill.
func (r Recorded) Threads() []*Thread { return r.All }

// Vectors implements Standstill.
func (r Recorded) Vectors(tid int) []byte {
	if r.VectorsOf == nil {
		return nil
	}
	return r.VectorsOf(tid)
}

// ReadSpans implements Standstill.
func (r Recorded) ReadSpans(p []byte, spans []Span) int {
	n := 0
	for _, s := range spans {
		size := int(s.End - s.Start)
		got := r.ReadAt(p[n:n+size], s.Start)
		n += got
		if got < size {
			break
		}
	}
	return n
}

// Ran implements Standstill.
func (Recorded) Ran() []int { return nil }

// Catch implements Standstill.
func (Recorded) Catch([]int, time.Duration) {}
