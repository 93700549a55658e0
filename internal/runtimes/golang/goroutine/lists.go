package goroutine

import (
	"gostack/internal/format/decode"
	"gostack/internal/source"
)

const (
	// maxScan bounds the search of a segment. The linker sorts variables by
	// size, and the ones we want are small.
	maxScan = 16 << 20
	// MaxGoroutines bounds the goroutines of one process, dead ones included.
	MaxGoroutines = 16 << 20
	maxThreads    = 1 << 17
)

// findLists searches the variables for runtime.allgs, a slice of pointers to
// goroutines, and for runtime.allm, a list of threads.
func (r *Runtime) findLists() {
	const chunk = 32 << 10
	w, bss, mappings := r.word(), r.Table.BSS, r.Mappings()
	writable := func(addr uint64) bool {
		m := mappings.Find(addr)
		return addr%w == 0 && m != nil && m.Write && (m.Inode == 0 || addr-r.Bias-r.Table.Data.Start < bss.End-r.Table.Data.Start)
	}
	for from := uint64(0); from < min(bss.End-bss.Start, maxScan) && len(r.allgs) == 0; from += chunk {
		base := bss.Start + r.Bias + from
		data := r.bytes(base, min(chunk+2*w, bss.End-bss.Start-from))
		var places []uint64
		var firstWords []source.Span
		for at := uint64(0); at < min(chunk, uint64(len(data))); at += w {
			if target := r.at(data, at); target != 0 && writable(target) {
				places, firstWords = append(places, at), append(firstWords, source.Span{Start: target, End: target + r.m.g0 + w})
			}
		}
		for i, first := range r.gather(firstWords) {
			at, target := places[i], firstWords[i].Start
			length, capacity := r.at(data, at+w), r.at(data, at+2*w)
			if g := r.at(first, 0); length > 0 && length <= capacity && capacity <= 2*MaxGoroutines && writable(g) && r.isG(g) {
				r.allgs = append(r.allgs, base+at)
			}
			if g0 := r.at(first, r.m.g0); writable(g0) && r.pointer(g0+r.g.m) == target {
				r.allm = append(r.allm, base+at)
			}
		}
	}
}

// isG tests for a goroutine, whose saved context points back at it.
func (r *Runtime) isG(addr uint64) bool { return addr != 0 && r.pointer(addr+r.g.self) == addr }

// List returns the addresses of all goroutines, dead ones included.
func (r *Runtime) List() []uint64 {
	var array, length uint64
	for _, variable := range r.allgs {
		header := r.bytes(variable, 2*r.word())
		if p, n := r.at(header, 0), r.at(header, r.word()); n > length && n <= MaxGoroutines && r.isG(r.pointer(p)) {
			array, length = p, n
		}
	}
	var all []uint64
	const chunk = 1 << 16
	for from := uint64(0); from < length; from += chunk {
		data := r.bytes(array+from*r.word(), min(chunk, length-from)*r.word())
		if data == nil {
			break
		}
		for c := decode.At(data, 0); c.More(); {
			all = append(all, c.Uint(r.Arch.Word))
		}
	}
	return all
}

// Threads maps the ids of the runtime's threads, as the process knows them,
// to the addresses of their runtime.m.
func (r *Runtime) Threads() map[int]uint64 {
	if len(r.allm) == 0 { // its head was newer than the mappings
		r.allgs = nil
		r.findLists()
	}
	threads, seen := map[int]uint64{}, map[uint64]bool{}
	for _, variable := range r.allm {
		for m := r.pointer(variable); m != 0 && !seen[m] && len(seen) < maxThreads; {
			seen[m] = true
			data := r.bytes(m, r.m.size)
			if id := decode.Uint(data, r.m.procID, 8); id != 0 {
				threads[int(id)] = m
			}
			m = r.at(data, r.m.next)
		}
	}
	return threads
}
