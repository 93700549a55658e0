package elffile

import (
	"debug/elf"
	"iter"
)

// A Definition is a function or a variable that a file has.
type Definition struct {
	Name       string
	Kind       DefinitionKind
	Start, End uint64
}

// A DefinitionKind says what is at a definition's address.
type DefinitionKind uint8

// The kinds of definition.
const (
	Function DefinitionKind = iota
	// An IndirectFunction's address is that of code which chooses the real one.
	IndirectFunction
	Variable
	// A ThreadVariable has only an offset in each thread's own memory.
	ThreadVariable
)

var definitionKinds = map[elf.SymType]DefinitionKind{
	elf.STT_FUNC: Function, gnuIndirectFunction: IndirectFunction, elf.STT_OBJECT: Variable, elf.STT_TLS: ThreadVariable,
}

// Definitions iterates over the whole table. t may be nil.
func (t *Symtab) Definitions() iter.Seq[Definition] {
	return func(yield func(Definition) bool) {
		for i := 0; t != nil && i < len(t.entries)/t.file.symbolSize(); i++ {
			s := t.file.symbolAt(t.entries, i)
			kind, known := definitionKinds[elf.ST_TYPE(s.info)]
			start, placed := t.start(s)
			defined := known && (placed || kind == ThreadVariable && s.section != elf.SHN_UNDEF)
			if defined && !yield(Definition{Name: t.name(s), Kind: kind, Start: start, End: start + s.size}) {
				return
			}
		}
	}
}
