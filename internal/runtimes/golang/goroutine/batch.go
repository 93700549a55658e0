package goroutine

import (
	"hash/maphash"
	"slices"

	"gostack/internal/format/decode"
	"gostack/internal/source"
)

// A Reading is a goroutine with the top of its stack.
type Reading struct {
	G
	// Steady is set if the goroutine was parked, and was the same before and
	// after its stack was read.
	Steady bool
	stack  []byte
	word   int
	// Only Waits.ReadBatch reads the rest. cases are its sudogs' channels, or
	// damage says why they are not known. wakeAt is when its timer fires.
	cases  []Case
	damage error
	wakeAt int64
}

// Word implements walk.Memory.
func (r *Reading) Word(addr uint64) (uint64, bool) {
	data := decode.Slice(r.stack, addr-r.sp, uint64(r.word))
	return decode.Uint(data, 0, r.word), data != nil
}

// BatchSize is how many goroutines to read at once. Larger batches take more
// memory, and give each goroutine more time to move.
const BatchSize = 1024

// topOfStack is how much of each stack a batch holds.
const topOfStack = 16 << 10

// ReadBatch reads some goroutines while the program runs, and leaves out the
// dead ones. It reads each runtime.g, then each stack, and then each g again.
func (r *Runtime) ReadBatch(addrs []uint64) []Reading { return r.readBatch(addrs, func([]Reading) {}) }

// readBatch calls readMore before it reads each g again, so that Steady covers what that has read.
func (r *Runtime) readBatch(addrs []uint64, readMore func([]Reading)) []Reading {
	readings := make([]Reading, len(addrs))
	for i, data := range r.readEach(spansOf(addrs, r.g.size)) {
		readings[i] = Reading{G: r.parse(addrs[i], data), word: r.Arch.Word}
	}
	readings = slices.DeleteFunc(readings, func(found Reading) bool { return found.Dead() })
	stacks := make([]source.Span, len(readings))
	living := make([]uint64, len(readings))
	labels := map[uint64]map[string]string{}
	for i := range readings {
		g := &readings[i].G
		if _, read := labels[g.labelsAt]; !read {
			labels[g.labelsAt] = r.readLabels(g.labelsAt)
		}
		g.Labels = labels[g.labelsAt]
		if g.Parked() {
			stacks[i] = source.Span{Start: g.sp, End: g.sp + min(g.bounds.End-g.sp, topOfStack)}
		}
		living[i] = g.Addr
	}
	for i, data := range r.gather(stacks) {
		readings[i].stack = data
	}
	readMore(readings)
	for i, data := range r.readEach(spansOf(living, r.g.size)) {
		readings[i].Steady = readings[i].Parked() && maphash.Bytes(seed, data) == readings[i].sum
	}
	return readings
}

// Unchanged reports whether a goroutine is still as it was read.
func (r *Runtime) Unchanged(g *G) bool {
	return maphash.Bytes(seed, r.bytes(g.Addr, r.g.size)) == g.sum
}
