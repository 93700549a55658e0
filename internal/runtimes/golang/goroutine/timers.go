package goroutine

import (
	"slices"

	"gostack/internal/format/decode"
)

// timerLayout describes runtime.timer.
type timerLayout struct {
	size, when, function, argument uint64
	// status and nextWhen are 0 from Go 1.23 on, where a stopped timer has no time.
	status, nextWhen uint64
}

func (r *Runtime) learnTimer(s Struct) timerLayout {
	word := r.word()
	// The argument is an interface, whose second word is the value.
	layout := timerLayout{size: s.Size, when: s.Offset("when", 8), function: s.Offset("f", word), argument: s.Offset("arg", 2*word) + word}
	if s.Has("nextwhen") {
		layout.status = s.Offset("status", 4)
		layout.nextWhen = s.Offset("nextwhen", 8)
	}
	return layout
}

// dueAt returns when a timer fires, or 0 if it is stopped.
func (l *timerLayout) dueAt(data []byte) int64 {
	const waiting, modifiedEarlier, modifiedLater, moving = 1, 7, 8, 9
	if l.status == 0 {
		return max(int64At(data, l.when), 0)
	}
	switch decode.Uint(data, l.status, 4) {
	case waiting, moving:
		return max(int64At(data, l.when), 0)
	case modifiedEarlier, modifiedLater:
		return max(int64At(data, l.nextWhen), 0)
	}
	return 0
}

// readSleeps reads the timer of each goroutine that may be in time.Sleep.
func (w *Waits) readSleeps(readings []Reading) {
	var sleepers []*Reading
	var addrs []uint64
	for i := range readings {
		if r := &readings[i]; r.Waiting() && r.timer != 0 && r.waiting == 0 {
			sleepers = append(sleepers, r)
			addrs = append(addrs, r.timer)
		}
	}
	for i, data := range w.readEach(spansOf(addrs, w.timer.size)) {
		sleepers[i].wakeAt = w.timer.dueAt(data)
	}
}

// readChannelTimers reads the timer of each case whose channel has one.
func (w *Waits) readChannelTimers(readings []Reading) {
	var cases []*Case
	var addrs []uint64
	for i := range readings {
		for j := range readings[i].cases {
			if c := &readings[i].cases[j]; c.timer != 0 {
				cases = append(cases, c)
				addrs = append(addrs, c.timer)
			}
		}
	}
	for i, data := range w.readEach(spansOf(addrs, w.timer.size)) {
		cases[i].timerDue = w.timer.dueAt(data)
	}
}

// fires returns when a timer will send on a channel, or 0.
func (w *Waits) fires(c *Case) int64 {
	if c.timer != 0 {
		return c.timerDue
	}
	// Before Go 1.23, and in a module that asks for those releases' timers, only the timer knows of the two.
	return w.pendingTimers().byArgument[c.Channel]
}

// timers has the pending timers of all processors.
type timers struct {
	byArgument map[uint64]int64
	// startGoroutines is set if one is of time.AfterFunc, or if they could not be read.
	startGoroutines bool
}

// ForgetTimers makes the next question about timers read them again.
func (w *Waits) ForgetTimers() { w.timers = nil }

// TimerMayStartGoroutine reports whether the program may act again even if
// none of its present goroutines does.
func (w *Waits) TimerMayStartGoroutine() bool { return w.pendingTimers().startGoroutines }

func (w *Waits) pendingTimers() *timers {
	if w.timers != nil {
		return w.timers
	}
	addrs, found := w.listTimers()
	w.timers = &timers{byArgument: make(map[uint64]int64, len(addrs)), startGoroutines: !found}
	functions := map[uint64]bool{}
	for batch := range slices.Chunk(addrs, BatchSize) {
		for _, data := range w.readEach(spansOf(batch, w.timer.size)) {
			if due := w.timer.dueAt(data); due != 0 {
				w.timers.byArgument[w.at(data, w.timer.argument)] = due
				functions[w.at(data, w.timer.function)] = true
			}
		}
	}
	for closure := range functions {
		if fn, ok := w.Table.Find(w.pointer(closure) - w.Bias); ok && fn.Name() == "time.goFunc" {
			w.timers.startGoroutines = true
		}
	}
	return w.timers
}

// listTimers returns the addresses of the timers in the processors' heaps.
func (w *Waits) listTimers() (addrs []uint64, found bool) {
	const maxTimers = 1 << 20
	all := w.allp()
	if all.variable == 0 {
		return nil, false
	}
	for _, p := range w.words(all.variable, w.word(), maxProcessors) {
		addrs = append(addrs, w.words(p+all.heap, all.entrySize, maxTimers-uint64(len(addrs)))...)
	}
	return addrs, true
}

// words returns the first word of each element of the slice whose header is at an address.
func (p *Program) words(header, elementSize, most uint64) []uint64 {
	slice := p.bytes(header, 2*p.word())
	data := p.bytes(p.at(slice, 0), min(p.at(slice, p.word()), most)*elementSize)
	var words []uint64
	for element := range slices.Chunk(data, int(elementSize)) {
		words = append(words, p.at(element, 0))
	}
	return words
}

const maxProcessors = 1 << 14

// processors says where the runtime's timers are. The zero value means that they were not found.
type processors struct {
	// variable is runtime.allp, a slice of pointers to runtime.p.
	variable uint64
	// heap is the offset in a p of its slice of timers, whose entries start with a pointer to one.
	heap, entrySize uint64
}

func (r *Runtime) findProcessors() processors {
	word := r.word()
	check := r.NewLayoutCheck()
	p := check.Named("runtime.p")
	heap := p.Field("timers")
	if heap.Type.Kind() == KindStruct {
		heap = p.Inner("timers").Field("heap")
	}
	found := processors{heap: heap.Offset, entrySize: heap.Type.Elem().Size()}
	// A p is known by a slice that points into the p itself.
	pool := p.Offset("deferpool", 3*word)
	buffer := p.Field("deferpoolbuf").Offset
	if check.Err() != nil || found.entrySize < word || found.entrySize > 4*word {
		return processors{}
	}
	start := r.Table.BSS.Start + r.Bias
	data := r.bytes(start, min(r.Table.BSS.End-r.Table.BSS.Start, maxScan))
	mappings := r.Mappings()
	for at := uint64(0); at < uint64(len(data)); at += word {
		length := r.at(data, at+word)
		capacity := r.at(data, at+2*word)
		if length == 0 || length > capacity || capacity > maxProcessors || !r.mayBeObject(r.at(data, at), mappings) {
			continue
		}
		if first := r.pointer(r.at(data, at)); r.mayBeObject(first, mappings) && r.pointer(first+pool) == first+buffer {
			found.variable = start + at
			return found
		}
	}
	return processors{}
}
