package leaks

import (
	"context"
	"fmt"

	"gostack/internal/format/decode"
)

// A listedSpecial is a record that the runtime keeps about an object, outside
// the heap: a finalizer, a cleanup, a weak pointer or a sample of the profiler.
type listedSpecial struct{ addr, spanStart uint64 }

const (
	// specialWords is more than any kind of record has after its header.
	specialWords = 4
	maxSpecials  = 4 << 20
)

// isOutsideHeap reports whether an address may be that of one of the runtime's own records.
func (in *instant) isOutsideHeap(addr uint64) bool {
	isVariable := addr >= in.data.Start && addr < in.plain.End
	return addr != 0 && !isVariable && in.spanAt(addr) == nil && in.isAnonymous(addr, in.mappings)
}

// readSpecial reads a record, of which a short one may end where its mapping does.
func (in *instant) readSpecial(addr uint64) []byte {
	data := make([]byte, in.special.size+specialWords*in.word)
	return data[:in.Read(data, addr)]
}

// copySpecials makes a root of each record and of its object, since a finalizer
// or a weak pointer can bring back an object that nothing points at. It follows
// all lists at once, because their records lie close together.
func (in *instant) copySpecials(ctx context.Context) error {
	seen := map[uint64]bool{}
	buckets := map[uint64]bool{}
	for level := in.specials; len(level) > 0 && ctx.Err() == nil; {
		addrs := make([]uint64, len(level))
		for i, special := range level {
			if seen[special.addr] {
				return damaged("the finalizer's record at %#x is listed twice", special.addr)
			}
			seen[special.addr] = true
			addrs[i] = special.addr
		}
		if len(seen) > maxSpecials {
			return fmt.Errorf("it is past the limit of %d finalizers, cleanups and weak pointers", maxSpecials)
		}
		var following []listedSpecial
		for i, data := range in.readEach(in.still.ReadAt, addrs, in.special.size+specialWords*in.word) {
			if data == nil {
				data = in.readSpecial(addrs[i])
			}
			if uint64(len(data)) <= in.special.size {
				return unreadable(addrs[i])
			}
			if !in.isBucket(in.at(data, in.special.size), buckets) {
				in.keep(level[i].spanStart + decode.Uint(data, in.special.offset.offset, in.special.offset.size))
				in.keepAll(data[in.special.size:])
			}
			if next := in.at(data, in.special.next); next != 0 {
				following = append(following, listedSpecial{addr: next, spanStart: level[i].spanStart})
			}
		}
		level = following
	}
	return ctx.Err()
}

// isBucket tells a sample of the heap profiler, which keeps nothing alive, by
// the bucket that it points at. Each release numbers the kinds of record anew,
// but all others point into the heap or at the program's constants.
func (in *instant) isBucket(addr uint64, known map[uint64]bool) bool {
	const typeWord, memoryProfile = 2, 1
	if !in.isOutsideHeap(addr) {
		return false
	}
	is, asked := known[addr]
	if !asked {
		is = in.at(reader(in.Read).bytes(addr+typeWord*in.word, in.word), 0) == memoryProfile
		known[addr] = is
	}
	return is
}

// A queueLayout describes the blocks of a queue of calls that are due.
type queueLayout struct{ size, link, count, entries, entrySize uint64 }

// finalizerQueue describes runtime.finBlock, which has no type descriptor. It
// has two links, a count, padding, and entries of five words.
func (s *search) finalizerQueue() queueLayout {
	return queueLayout{size: 4096, link: 0, count: 2 * s.word, entries: 2*s.word + 8, entrySize: 5 * s.word}
}

// copyDueCalls adds the finalizers and cleanups that are due to the roots. Their
// blocks are outside the heap, and are found by their shape from the variables.
// Mistaking something else for a block only adds roots.
func (in *instant) copyDueCalls() error {
	// The list of finalizers starts in a one-word variable, and those come first.
	const smallVariables = 1 << 20
	plain := reader(in.Read).bytes(in.plain.Start, min(in.plain.End-in.plain.Start, smallVariables))
	if plain == nil {
		return unreadable(in.plain.Start)
	}
	var heads []uint64
	bss := in.variables[0]
	for _, variables := range [][]byte{plain, bss[:min(len(bss), maxSearched)]} {
		for word := range in.words(variables) {
			if in.isOutsideHeap(word) {
				heads = append(heads, word)
			}
		}
	}
	in.followQueue(in.finalizerQueue(), heads)
	if in.cleanups.size != 0 {
		in.followQueue(in.cleanups, heads)
	}
	return nil
}

func (in *instant) followQueue(queue queueLayout, blocks []uint64) {
	seen := map[uint64]bool{}
	for len(blocks) > 0 {
		var following []uint64
		for i, header := range in.readEach(in.Read, blocks, queue.entries) {
			block := blocks[i]
			link := in.at(header, queue.link)
			count := decode.Uint(header, queue.count, 4)
			overlaps := link != 0 && max(link, block)-min(link, block) < queue.size
			if header == nil || seen[block] || overlaps || queue.entries+count*queue.entrySize > queue.size {
				continue
			}
			seen[block] = true
			// An entry that is not counted yet is still the sweeper's, which keepSwept covers.
			if count > 0 {
				in.keepAll(reader(in.Read).bytes(block+queue.entries, count*queue.entrySize))
			}
			if in.isOutsideHeap(link) {
				following = append(following, link)
			}
		}
		blocks = following
	}
}
