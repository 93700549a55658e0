package pclntab

import (
	"bytes"
	"debug/elf"
	"encoding/binary"

	"gostack/internal/format/decode"
	"gostack/internal/format/elffile"
)

// A Span is a range of link-time addresses.
type Span struct{ Start, End uint64 }

// A Module holds the parts of runtime.moduledata that gostack uses. The
// table's header is not enough: it has no text address from Go 1.26 on.
type Module struct {
	// Data and BSS hold the variables with pointers, and Types the type descriptors.
	Data, BSS, Types Span

	text, maxPC, funcdataAt uint64
}

// Positions in runtime.moduledata, in words, from Go 1.20 on.
const (
	maxPCWord    = 21
	textWord     = 22
	dataWord     = 26
	bssWord      = 28
	typesWord    = 37
	funcdataWord = 40
	moduleWords  = 41
)

// findModule finds moduledata by its first two words, which point at the
// table and at its names.
func findModule(f *elffile.File, table, names uint64, go118 bool) (Module, bool) {
	words := storedModule(f, table)
	if words[1] != names {
		words = relocatedModule(f, table)
	}
	later := words[:]
	if go118 {
		later = append(make([]uint64, 2), later...) // no coverage counters yet
	}
	return Module{
		Data:  Span{words[dataWord], words[dataWord+1]},
		BSS:   Span{words[bssWord], words[bssWord+1]},
		Types: Span{later[typesWord], later[typesWord+1]},
		text:  words[textWord], maxPC: words[maxPCWord], funcdataAt: later[funcdataWord],
	}, words[1] == names
}

func storedModule(f *elffile.File, table uint64) (words [moduleWords]uint64) {
	pattern := binary.LittleEndian.AppendUint64(nil, table)[:f.Word]
	for i := range f.Segments {
		s := &f.Segments[i]
		if s.Type != elf.PT_LOAD || s.Flags&elf.PF_W == 0 {
			continue
		}
		for data := f.Contents(s); ; data = data[1:] {
			at := bytes.Index(data, pattern)
			if at < 0 {
				break
			}
			data = data[at:]
			// The names follow the table's header closely.
			if c := decode.At(data, 0); decode.Uint(data, uint64(f.Word), f.Word)-table-1 < 4096 {
				for w := range words {
					words[w] = c.Uint(f.Word)
				}
				return words
			}
		}
	}
	return words
}

// relocatedModule reads moduledata from the relocations of a
// position-independent file whose linker left its pointers zero.
func relocatedModule(f *elffile.File, table uint64) (words [moduleWords]uint64) {
	var start uint64
	for r := range f.Relocations() {
		if r.Addend == table {
			start = r.Addr
			break
		}
	}
	for r := range f.Relocations() {
		if w := (r.Addr - start) / uint64(f.Word); w < moduleWords {
			words[w] = r.Addend
		}
	}
	return words
}
