package leaks

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"gostack/internal/source"
)

// A piece is what one read takes of the heap, with its place in the copy. Spans
// with and without pointers may alternate, and a read for each would be slow.
type piece struct {
	spans []source.Span
	data  []byte
}

const (
	maxPiece = 1 << 20
	// roundBytes is how much is copied between two checks that the copy is not spoilt.
	roundBytes = 16 << 20
	maxCopiers = 4
)

func (in *instant) copyHeap(ctx context.Context) error {
	if err := in.reserve(in.pointerBytes); err != nil {
		return err
	}
	memory, err := in.arena.take(in.pointerBytes)
	if err != nil {
		return err
	}
	for pieces := in.divide(memory); len(pieces) > 0 && ctx.Err() == nil; {
		count := 0
		for size := 0; count < len(pieces) && size < roundBytes; count++ {
			size += len(pieces[count].data)
		}
		if err := cmp.Or(in.copyPieces(pieces[:count]), in.checkProcessors()); err != nil {
			return err
		}
		pieces = pieces[count:]
	}
	return ctx.Err()
}

// divide gives each span with pointers its part of memory, and returns the reads that fill them.
func (h *heap) divide(memory []byte) []piece {
	var pieces []piece
	for i := range h.spans {
		sp := &h.spans[i]
		if !sp.hasPointers {
			continue
		}
		sp.data = memory[:sp.end-sp.start]
		for addr := sp.start; addr < sp.end; addr += maxPiece {
			part := source.Span{Start: addr, End: min(addr+maxPiece, sp.end)}
			size := part.End - part.Start
			if len(pieces) == 0 || !pieces[len(pieces)-1].extend(part) {
				pieces = append(pieces, piece{spans: []source.Span{part}, data: memory[:size]})
			}
			memory = memory[size:]
		}
	}
	return pieces
}

// extend adds memory whose place in the copy follows the piece's, unless one read could not take it all.
func (p *piece) extend(part source.Span) bool {
	size := int(part.End - part.Start)
	if len(p.data)+size > maxPiece || part.End-p.spans[0].Start > source.MaxReach {
		return false
	}
	p.data = p.data[:len(p.data)+size]
	if last := &p.spans[len(p.spans)-1]; last.End == part.Start {
		last.End = part.End
	} else {
		p.spans = append(p.spans, part)
	}
	return true
}

// addressOf returns where the byte at an offset in the piece's data is from.
func (p *piece) addressOf(offset int) uint64 {
	left := uint64(offset)
	for _, s := range p.spans {
		if left < s.End-s.Start {
			return s.Start + left
		}
		left -= s.End - s.Start
	}
	return p.spans[len(p.spans)-1].End
}

// copyPieces copies on several processors, which the held threads have left idle.
func (in *instant) copyPieces(pieces []piece) error {
	var next atomic.Int64
	var missing atomic.Uint64
	work := func() {
		for i := next.Add(1) - 1; i < int64(len(pieces)); i = next.Add(1) - 1 {
			p := pieces[i]
			if n := in.still.ReadSpans(p.data, p.spans); n < len(p.data) {
				missing.Store(p.addressOf(n))
			}
		}
	}
	var copiers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxCopiers) - 1 {
		copiers.Go(work)
	}
	work()
	copiers.Wait()
	if addr := missing.Load(); addr != 0 {
		return unreadable(addr)
	}
	return nil
}
