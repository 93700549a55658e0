package leaks

import "gostack/internal/format/decode"

// clearStale wipes from the copy some of the runtime's own numbers that look
// like pointers. Most are the start of a span, and so would keep its first
// object, and hide a leak on that.
func (in *instant) clearStale() {
	for _, p := range in.processors {
		for _, part := range in.p.stale {
			clear(in.copied(p+part.Start, part.End-part.Start))
		}
	}
	// The end of a stack is the start of whatever follows it.
	all := in.allGoroutines
	for _, t := range in.threads {
		all = append(all, t.g0, t.gsignal)
	}
	for _, g := range all {
		clear(in.copied(g+in.g.stackHigh, in.word))
	}
	in.clearPageHints()
}

// clearPageHints wipes the places at which the page allocator will search next.
// They lie just before the list of spans, at the end of a structure that on
// 64-bit machines is far larger than what is wiped.
func (in *instant) clearPageHints() {
	const reach = 512
	if in.word != 8 {
		return
	}
	hints := decode.Slice(in.variables[0], in.allSpans-in.bss.Start-reach, reach)
	for at := uint64(0); at < uint64(len(hints)); at += in.word {
		if in.at(hints, at)%pageSize == 0 {
			clear(hints[at:][:in.word])
		}
	}
}
