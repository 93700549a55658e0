package golang

import (
	"cmp"
	"context"
	"slices"

	"gostack/internal/format/decode"
	"gostack/internal/format/machine"
	"gostack/internal/runtimes/golang/goroutine"
	"gostack/internal/runtimes/golang/locks"
	"gostack/internal/source"
	"gostack/internal/target/trace"
	"gostack/stack"
	"gostack/walk"
)

// An inquiry looks for the holders of the locks that goroutines wait for.
type inquiry struct {
	*explainer
	analyzer *locks.Analyzer
	defers   *goroutine.Defers
	// locks has only the locks that are waited for, by address.
	locks map[uint64]*contested
	// unheard has the goroutines whose code unlocks for others, until they have been examined.
	unheard map[uint64]bool
}

// contested is what the goroutines' stacks say of one lock.
type contested struct {
	writers, readers []goroutine.Mark
	// handedOn is set if some goroutine is there to unlock it for another.
	handedOn bool
}

// findHolders reads the goroutines again whose code has to do with locks.
func (e *explainer) findHolders(ctx context.Context) {
	p := e.scan.plug
	defers, err := e.reader.OpenDefers()
	if err != nil {
		p.process.Note("who holds its locks is not shown: " + err.Error())
		return
	}
	code := machine.Reader{Arch: e.reader.Arch, Program: p.process.Space()}
	q := &inquiry{
		explainer: e, analyzer: locks.New(code, e.reader.Table, e.reader.Bias), defers: defers,
		locks: map[uint64]*contested{}, unheard: map[uint64]bool{},
	}
	for key := range e.queues {
		q.locks[key.lock()] = &contested{}
	}
	var parked []goroutine.Mark
	for _, mark := range q.suspects() {
		if found := p.onThreads[mark.ID]; found != nil && found.steps != nil {
			q.examine(&found.g, found.steps, found.copied, goroutine.Block{})
		} else {
			parked = append(parked, mark)
		}
	}
	for batch := range slices.Chunk(parked, goroutine.BatchSize) {
		if ctx.Err() != nil {
			return
		}
		q.examineParked(batch)
	}
	for key, waiting := range e.queues {
		q.conclude(key, waiting)
	}
}

// suspects returns the goroutines that may hold a lock.
func (q *inquiry) suspects() []goroutine.Mark {
	var marks []goroutine.Mark
	type interest struct{ matters, frees bool }
	interests := map[*trace.Trace]interest{}
	for _, l := range q.listing.all {
		may, known := interests[l.walked]
		if !known {
			for _, place := range l.walked.Places {
				may.matters = may.matters || q.analyzer.MayMatter(place.Lookup())
				may.frees = may.frees || q.analyzer.MayFree(place.Lookup())
			}
			interests[l.walked] = may
		}
		if may.matters {
			marks = append(marks, l.mark)
		}
		if may.frees {
			q.unheard[l.mark.ID] = true
		}
	}
	return marks
}

// examineParked leaves out the goroutines that have run since they were listed.
func (q *inquiry) examineParked(marks []goroutine.Mark) {
	// The collector changes a goroutine that it scans, which spoils one reading.
	for pass := 0; pass < maxRereads && len(marks) > 0; pass++ {
		listed := map[goroutine.Mark]bool{}
		var addrs []uint64
		for _, mark := range marks {
			listed[mark] = true
			addrs = append(addrs, mark.Addr)
		}
		marks = nil
		readings := q.reader.ReadBatch(addrs)
		for i := range readings {
			r := &readings[i]
			if !listed[r.Mark()] {
				continue
			}
			if known := q.scan.stackOf(r); known != nil {
				q.examine(&r.G, q.scan.found.Steps, r, q.blockOf(r, known))
			} else {
				marks = append(marks, r.Mark())
			}
		}
	}
}

// examine adds what one goroutine's stack says of the contested locks.
func (q *inquiry) examine(g *goroutine.G, steps []walk.Step, copied walk.Memory, block goroutine.Block) {
	s := &locks.Stack{Steps: steps, Memory: layered{copied: copied, runtime: q.reader.Runtime}, Locker: block.Locker}
	if isLock(block.Kind) {
		s.Wanted = queueKey{kind: block.Kind, addr: block.Addr}.lock()
	}
	q.defers.OpenCoded(steps, s.Memory, func(step int, closure uint64) {
		s.Deferred = append(s.Deferred, locks.Deferred{Step: step, Closure: closure})
	})
	q.defers.Linked(g, steps, s.Memory, func(step int, closure uint64, inLoop bool) {
		s.Deferred = append(s.Deferred, locks.Deferred{Step: step, Closure: closure, Repeated: inLoop})
	})
	evidence := q.analyzer.Examine(s)
	delete(q.unheard, g.ID)
	if block.Kind == goroutine.OnReaders {
		evidence.Holds = append(evidence.Holds, locks.Claim{Lock: block.Addr})
	}
	for _, claim := range evidence.Holds {
		lock := q.locks[claim.Lock]
		if lock == nil || claim.Shaky && claim.Lock == s.Wanted {
			continue
		}
		holders := &lock.writers
		if claim.Reads {
			holders = &lock.readers
		}
		if len(*holders) == 0 || (*holders)[len(*holders)-1].ID != g.ID {
			*holders = append(*holders, g.Mark())
		}
	}
	for _, addr := range evidence.Frees {
		if lock := q.locks[addr]; lock != nil {
			lock.handedOn = true
		}
	}
}

// conclude gives a queue its holders, if the evidence agrees with itself and with a second look.
func (q *inquiry) conclude(key queueKey, waiting *queue) {
	lock := q.locks[key.lock()]
	holders := lock.writers
	if key.kind == goroutine.OnReaders {
		holders = lock.readers
	} else if len(holders) > 1 {
		return
	}
	if len(holders) == 0 || lock.handedOn || !q.reader.Locked(key.lock()) {
		return
	}
	// A goroutine that waits for its own mutex may be using it as a semaphore.
	if len(q.unheard) > 0 && key.kind == goroutine.OnMutex && slices.Contains(waiting.waiters, holders[0]) {
		return
	}
	// While some go on waiting for a lock, so do the rest.
	const mostChecked = 64
	waiters := waiting.waiters[:min(len(waiting.waiters), mostChecked)]
	if !slices.Equal(q.reader.Marks(waiters), waiters) {
		return
	}
	slices.SortFunc(holders, func(a, b goroutine.Mark) int { return cmp.Compare(a.ID, b.ID) })
	for _, holder := range holders {
		waiting.wait.Wait.Holders = append(waiting.wait.Wait.Holders, stack.Party{Goroutine: holder.ID, Probable: true})
	}
	// Any one reader that is stuck keeps a writer out, however the others move.
	parties := slices.Clone(waiters)
	if len(holders) == 1 {
		parties = append(parties, holders[0])
	}
	listed := q.listing
	waiting.wait.Exclusive = true
	waiting.wait.Unmoved = func() bool { return listed.stillUnmoved(parties...) }
}

// A copiedStack is the part of a goroutine's stack that the capture of its thread copied.
type copiedStack struct {
	start uint64
	data  []byte
	word  int
}

func copyStack(from *source.Copy, bounds source.Span, word int) copiedStack {
	longest := copiedStack{word: word}
	for start, data := range from.Chunks() {
		low := max(start, bounds.Start)
		high := min(start+uint64(len(data)), bounds.End)
		if low < high && high-low > uint64(len(longest.data)) {
			longest.start = low
			longest.data = data[low-start : high-start]
		}
	}
	longest.data = slices.Clone(longest.data)
	return longest
}

// Word implements walk.Memory.
func (c copiedStack) Word(addr uint64) (uint64, bool) {
	data := decode.Slice(c.data, addr-c.start, uint64(c.word))
	return decode.Uint(data, 0, c.word), data != nil
}

// layered is a copy of a stack, over the memory of the process.
type layered struct {
	copied  walk.Memory
	runtime *goroutine.Runtime
}

// Word implements walk.Memory.
func (l layered) Word(addr uint64) (uint64, bool) {
	if word, ok := l.copied.Word(addr); ok {
		return word, true
	}
	return l.runtime.Variable(addr)
}
