package goroutine

import (
	"cmp"
	"iter"
	"slices"
	"sync"

	"gostack/internal/format/decode"
	"gostack/internal/source"
)

const (
	// maxGap is the most unwanted memory that is cheaper to read than to skip.
	maxGap = 2048
	// maxRun bounds one read.
	maxRun = 128 << 10
)

// runBuffers spares each batch a buffer of its own, which would cost more than its reads.
var runBuffers = sync.Pool{New: func() any { return new([maxRun]byte) }}

// gather is readEach for results that must last. They are in the order of the spans.
func (p *Program) gather(spans []source.Span) [][]byte {
	var total uint64
	for _, s := range spans {
		total += s.End - s.Start
	}
	results := make([][]byte, len(spans))
	// All results share one allocation.
	arena := make([]byte, 0, total)
	for i, data := range p.readEach(spans) {
		if data != nil {
			arena = append(arena, data...)
			results[i] = slices.Clip(arena[len(arena)-len(data):])
		}
	}
	return results
}

// readEach reads many small spans in few reads: goroutines and their stacks lie
// close together. In order of address, it yields the index of each span with its
// bytes, which last only until the next. A span that cannot be read gives nil.
func (p *Program) readEach(spans []source.Span) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		scratch := runBuffers.Get().(*[maxRun]byte) //nolint:errcheck // The pool has nothing else.
		defer runBuffers.Put(scratch)
		for order := byAddress(spans); len(order) > 0; {
			run, count := firstRun(spans, order)
			size := int(run.End - run.Start)
			buffer := slices.Grow(scratch[:0], size)[:size]
			got := buffer[:p.Read(buffer, run.Start)]
			for done, i := range order[:count] {
				data := decode.Slice(got, spans[i].Start-run.Start, spans[i].End-spans[i].Start)
				if data == nil && done > 0 {
					// A hole ended the read, so the next run starts with this span.
					count = done
					break
				}
				if !yield(int(i), data) {
					return
				}
			}
			order = order[count:]
		}
	}
}

// byAddress returns the indices of some spans, in order of address.
func byAddress(spans []source.Span) []int32 {
	order := make([]int32, len(spans))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int { return cmp.Compare(spans[a].Start, spans[b].Start) })
	return order
}

// firstRun returns the memory that one read should cover, and how many of the
// spans lie in it. order lists the spans by address.
func firstRun(spans []source.Span, order []int32) (run source.Span, count int) {
	run = spans[order[0]]
	for count = 1; count < len(order); count++ {
		next := spans[order[count]]
		if next.Start > run.End+maxGap || next.End-run.Start > maxRun {
			break
		}
		run.End = max(run.End, next.End)
	}
	return run, count
}

// spansOf returns the memory of some structures of one size.
func spansOf(addrs []uint64, size uint64) []source.Span {
	spans := make([]source.Span, len(addrs))
	for i, addr := range addrs {
		spans[i] = source.Span{Start: addr, End: addr + min(size, ^addr)}
	}
	return spans
}
