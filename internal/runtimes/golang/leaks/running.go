package leaks

import (
	"fmt"
	"slices"

	"gostack/internal/arch"
	"gostack/internal/source"
)

// copyThreads adds the registers and the stacks of the active threads to the
// roots. They were stopped at any instruction, so no map describes them.
func (in *instant) copyThreads() error {
	for i := range in.threads {
		t := &in.threads[i]
		if !t.active {
			continue
		}
		words, err := in.wordsOf(t)
		if err != nil {
			return err
		}
		for _, word := range words {
			in.keep(word)
		}
		if slices.ContainsFunc(words, in.sweeper.Holds) {
			in.keepSwept(t, words)
		}
	}
	return nil
}

// wordsOf returns what a thread has in its registers and on its stacks. A signal
// or a switch leaves one stack for another, and saves the stack pointer in a
// register, on the new stack or in the goroutine. So the lowest word that points
// into the old stack is at or below the part that is in use.
func (in *instant) wordsOf(t *thread) ([]uint64, error) {
	regs := &t.captured.Regs
	var words []uint64
	for reg := range arch.Reg(arch.NumRegs) {
		words = append(words, regs.Value(reg))
	}
	words = slices.AppendSeq(words, in.words(in.still.Vectors(t.captured.TID)))
	sp := regs.Value(in.Arch.SP)
	curg := in.readG(t.curg)
	from := sp - in.Arch.RedZone
	if !curg.bounds.Holds(sp) {
		var err error
		if words, err = in.addSystemStacks(t, words); err != nil {
			return nil, err
		}
		from = 0
		if inside := pointersInto(curg.bounds, append(slices.Clip(words), curg.sp)); len(inside) > 0 {
			from = inside[0]
		}
	}
	if curg.dead() {
		return words, nil
	}
	if err := in.checkStack(&curg); err != nil {
		return nil, err
	}
	if curg.moving() {
		from = 0
	}
	from = max(from, curg.bounds.Start) &^ (in.word - 1)
	if err := in.reserve(curg.bounds.End - from); err != nil {
		return nil, err
	}
	data := reader(in.Read).bytes(from, curg.bounds.End-from)
	if data == nil {
		return nil, unreadable(from)
	}
	return in.appendAddresses(words, data), nil
}

// appendAddresses appends those words of a stack that could be addresses.
func (in *instant) appendAddresses(words []uint64, data []byte) []uint64 {
	const lowest = 4096
	for word := range in.words(data) {
		if word >= lowest {
			words = append(words, word)
		}
	}
	return words
}

// addSystemStacks adds the stack for signals and the scheduler's, as far as they are in use.
func (in *instant) addSystemStacks(t *thread, words []uint64) ([]uint64, error) {
	sp := t.captured.Regs.Value(in.Arch.SP)
	signals := in.readG(t.gsignal).bounds
	scheduler := in.readG(t.g0).bounds
	current := scheduler
	if signals.Holds(sp) {
		current = signals
	}
	if !current.Holds(sp) {
		return nil, unsettled(fmt.Sprintf("LWP %d runs Go code on a stack that is not known", t.captured.TID))
	}
	data := in.readSystemStack(max(sp-in.Arch.RedZone, current.Start), current.End)
	if len(data) == 0 {
		return nil, unreadable(sp)
	}
	words = in.appendAddresses(words, data)
	if current == scheduler {
		return words, nil
	}
	for _, from := range pointersInto(scheduler, words) {
		// The bounds of a stack that C made are a guess, and may take in memory that is not there.
		if data := in.readSystemStack(from, scheduler.End); len(data) > 0 {
			return in.appendAddresses(words, data), nil
		}
	}
	return words, nil
}

// readSystemStack reads the inner end of a stack. The runtime's frames are
// there, and whatever lies far outward of them is C's.
func (in *instant) readSystemStack(from, to uint64) []byte {
	const most = 16 << 20
	from &^= in.word - 1
	data := make([]byte, min(to-from, most))
	return data[:in.Read(data, from)]
}

// pointersInto returns the words that point into a stack, lowest first.
func pointersInto(bounds source.Span, words []uint64) []uint64 {
	var inside []uint64
	for _, word := range words {
		if bounds.Holds(word) {
			inside = append(inside, word)
		}
	}
	slices.Sort(inside)
	return slices.Compact(inside)
}

// keepSwept covers a thread that sweeps. It takes the record of a finalizer off
// its span's list before it queues the finalizer, and in between may know the
// object only by the span.
func (in *instant) keepSwept(t *thread, words []uint64) {
	var records []uint64
	for _, word := range words {
		if in.isOutsideHeap(word) {
			records = append(records, word)
		}
	}
	inSweeper := in.sweeper.Holds(t.captured.Regs.Value(in.Arch.PC))
	for _, addr := range records {
		in.keepAll(in.readSpecial(addr))
		if !inSweeper {
			continue
		}
		if sp := in.spanAt(in.at(reader(in.Read).bytes(addr+in.span.start, in.word), 0)); sp != nil && sp.addr == addr {
			for i := range uint64(sp.objects) {
				in.keep(object{span: sp, index: i}.start())
			}
		}
	}
}
