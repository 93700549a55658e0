package goroutine

import (
	"cmp"
	"slices"

	"gostack/internal/format/decode"
	"gostack/internal/source"
)

const (
	// maxGap is the most unwanted memory that is cheaper to read than to skip.
	maxGap = 2048
	maxRun = 128 << 10
)

// gather reads many small spans in few reads: goroutines and their stacks lie
// close together. A span that cannot be read gives nil.
func (p *Program) gather(spans []source.Span) [][]byte {
	order := make([]int32, len(spans))
	var total uint64
	for i, s := range spans {
		order[i], total = int32(i), total+s.End-s.Start
	}
	slices.SortFunc(order, func(a, b int32) int { return cmp.Compare(spans[a].Start, spans[b].Start) })
	results, arena := make([][]byte, len(spans)), make([]byte, 0, total)
	var buffer []byte
	for len(order) > 0 {
		run, n := spans[order[0]], 1
		for ; n < len(order); n++ {
			next := spans[order[n]]
			if next.Start > run.End+maxGap || next.End-run.Start > maxRun {
				break
			}
			run.End = max(run.End, next.End)
		}
		buffer = slices.Grow(buffer[:0], int(run.End-run.Start))[:run.End-run.Start]
		got := buffer[:p.Read(buffer, run.Start)]
		for done, i := range order[:n] {
			data := decode.Slice(got, spans[i].Start-run.Start, spans[i].End-spans[i].Start)
			if data == nil && done > 0 {
				n = done // a hole ended the read: start again from here
				break
			}
			if data != nil {
				arena = append(arena, data...)
				results[i] = arena[len(arena)-len(data) : len(arena) : len(arena)]
			}
		}
		order = order[n:]
	}
	return results
}
