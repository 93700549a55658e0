package goroutine

import (
	"gostack/internal/format/decode"
	"gostack/internal/source"
)

const (
	// maxScan bounds the search of a segment. The linker sorts variables by
	// size, and the ones we want are small.
	maxScan = 16 << 20
	// scanChunk is how much of it is read at once.
	scanChunk = 32 << 10
	// MaxGoroutines bounds the goroutines of one process, dead ones included.
	MaxGoroutines = 16 << 20
	maxThreads    = 1 << 17
)

// findLists searches the variables for runtime.allgs, a slice of pointers to
// goroutines, and for runtime.allm, a list of threads.
func (r *Runtime) findLists() {
	bss := r.Table.BSS
	size := bss.End - bss.Start
	mappings := r.Mappings()
	for from := uint64(0); from < min(size, maxScan) && len(r.allgs) == 0; from += scanChunk {
		base := bss.Start + r.Bias + from
		// A slice that starts in the chunk's last word has two more.
		r.scanVariables(base, r.bytes(base, min(scanChunk+2*r.word(), size-from)), mappings)
	}
}

// scanVariables tests the variables in data, which was read at base.
func (r *Runtime) scanVariables(base uint64, data []byte, mappings source.Mappings) {
	word := r.word()
	var offsets []uint64
	var targets []source.Span
	for at := uint64(0); at < min(scanChunk, uint64(len(data))); at += word {
		if target := r.at(data, at); r.mayBeObject(target, mappings) {
			offsets = append(offsets, at)
			targets = append(targets, source.Span{Start: target, End: target + r.m.g0 + word})
		}
	}
	for i, target := range r.gather(targets) {
		at := offsets[i]
		length := r.at(data, at+word)
		capacity := r.at(data, at+2*word)
		isSlice := length > 0 && length <= capacity && capacity <= 2*MaxGoroutines
		if g := r.at(target, 0); isSlice && r.mayBeObject(g, mappings) && r.isG(g) && r.isGAt(targets[i].Start+length/2*word, mappings) {
			r.allgs = append(r.allgs, base+at)
		}
		// A thread's g0 points back at the thread.
		if g0 := r.at(target, r.m.g0); r.mayBeObject(g0, mappings) && r.pointer(g0+r.g.m) == targets[i].Start {
			r.allm = append(r.allm, base+at)
		}
	}
}

// mayBeObject reports whether an address is in anonymous memory or among the
// variables. Reading any other mapping could wait for a file.
func (r *Runtime) mayBeObject(addr uint64, mappings source.Mappings) bool {
	if addr == 0 || addr%r.word() != 0 {
		return false
	}
	variables := source.Span{Start: r.Table.Data.Start + r.Bias, End: r.Table.BSS.End + r.Bias}
	m := mappings.Find(addr)
	return m != nil && m.Write && (m.Inode == 0 || variables.Holds(addr))
}

// isG tests for a goroutine, whose saved context points back at it.
func (r *Runtime) isG(addr uint64) bool { return addr != 0 && r.pointer(addr+r.g.self) == addr }

// isGAt tests an element in the middle of a list. On 32-bit ARM the addresses
// that follow runtime.allgptr are low enough to pass for a length and a capacity.
func (r *Runtime) isGAt(element uint64, mappings source.Mappings) bool {
	if !r.mayBeObject(element, mappings) {
		return false
	}
	g := r.pointer(element)
	return r.mayBeObject(g, mappings) && r.isG(g)
}

// List returns the addresses of all goroutines, dead ones included.
func (r *Runtime) List() []uint64 {
	var array, length uint64
	for _, variable := range r.allgs {
		header := r.bytes(variable, 2*r.word())
		start := r.at(header, 0)
		count := r.at(header, r.word())
		if count > length && count <= MaxGoroutines && r.isG(r.pointer(start)) {
			array = start
			length = count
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
	// The newest thread heads the list, and may have been in memory that the
	// mappings did not have yet.
	if len(r.allm) == 0 {
		r.allgs = nil
		r.findLists()
	}
	threads := map[int]uint64{}
	seen := map[uint64]bool{}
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

// Variable returns the word at an address that is not known to be right. It
// reads nothing but the program's own memory.
func (r *Runtime) Variable(addr uint64) (word uint64, ok bool) {
	mappings := r.Mappings()
	// A closure that captures nothing is constant data.
	inFile := len(r.File.At(addr-r.Bias)) > 0
	if !inFile && !r.mayBeObject(addr, mappings) {
		return 0, false
	}
	data := r.bytes(addr, r.word())
	return r.at(data, 0), data != nil
}
