package leaks

import (
	"cmp"
	"context"
	"slices"

	"gostack/internal/source"
)

// An instant is a copy of all the memory of a process that can lead to an object.
type instant struct {
	*search
	*heap
	// still and mappings are valid only while the threads are held.
	still    source.Standstill
	mappings source.Mappings

	// processors has the address of each runtime.p, and processorBytes each as it was before all else was read.
	processors     []uint64
	processorBytes [][]byte
	threads        []thread
	// tids has our ids of the threads, by the process's own. See tidOf.
	tids map[int]int

	// variables are the global ones, of which the first has the runtime's small ones.
	variables [][]byte
	// roots are words from registers, from the stacks of running threads, and
	// from the runtime's records outside the heap.
	roots []uint64
	// allGoroutines has the address of each, and goroutines those that are alive and on no active thread.
	allGoroutines []uint64
	goroutines    []g
	// queueHeads has the sudogs that are first in a queue of their channel.
	queueHeads map[uint64]bool
	// size counts the bytes of the heap, the variables and the stacks.
	size uint64
}

// take makes the copy, and proves that no Go code ran meanwhile.
func (in *instant) take(ctx context.Context) error {
	if err := in.readProcessors(); err != nil {
		return err
	}
	err := in.copyAll(ctx)
	if isUnsettled(err) || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), err)
	}
	// What looks damaged may only have been changing.
	return cmp.Or(in.checkNoneRan(), err)
}

func (in *instant) copyAll(ctx context.Context) (err error) {
	if err := in.readThreads(); err != nil {
		return err
	}
	if in.mappings, err = in.image.Mappings(); err != nil {
		return err
	}
	if in.heap, err = in.readHeap(in.still.ReadAt); err != nil {
		return err
	}
	in.index()
	for _, step := range []func() error{
		in.copyVariables,
		in.copyThreads,
		func() error { return in.copyHeap(ctx) },
		in.copyGoroutines,
		in.copyQueueHeads,
		func() error { return in.copySpecials(ctx) },
		in.copyDueCalls,
	} {
		if err := cmp.Or(step(), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// reserve counts bytes that are about to be copied against the limit.
func (in *instant) reserve(size uint64) error {
	in.size += min(size, maxHeap)
	return in.checkSize(in.size)
}

// keep adds a word to the roots, if it may point at an object.
func (in *instant) keep(word uint64) {
	if _, found := in.objectAt(word); found {
		in.roots = append(in.roots, word)
	}
}

func (in *instant) keepAll(data []byte) {
	for word := range in.words(data) {
		in.keep(word)
	}
}

func (in *instant) copyVariables() error {
	for _, place := range slices.Concat([]source.Span{in.bss, in.data}, in.pluginVariables()) {
		place.Start += -place.Start % in.word
		if err := in.reserve(place.End - place.Start); err != nil {
			return err
		}
		data := reader(in.still.ReadAt).bytes(place.Start, place.End-place.Start)
		if data == nil {
			return unreadable(place.Start)
		}
		in.variables = append(in.variables, data)
	}
	return nil
}

// pluginVariables returns the writable memory of every other module, if the
// program can load plugins. A module's zeroed variables follow its file's.
func (in *instant) pluginVariables() []source.Span {
	if !in.loadsPlugins {
		return nil
	}
	modules := map[uint64]bool{}
	var places []source.Span
	for i, m := range in.mappings {
		modules[m.Inode] = modules[m.Inode] || m.Exec
		isOurs := m.Start < in.plain.End && m.End > in.data.Start
		if m.Inode == 0 || !modules[m.Inode] || !m.Write || isOurs {
			continue
		}
		place := source.Span{Start: m.Start, End: m.End}
		if i+1 < len(in.mappings) {
			if next := in.mappings[i+1]; next.Start == m.End && next.Inode == 0 && next.Write {
				place.End = next.End
			}
		}
		places = append(places, place)
	}
	return places
}
