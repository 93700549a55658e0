package module

import (
	"iter"

	"gostack/internal/format/elffile"
)

// Definitions iterates over the functions and variables of every table that the
// file or its debug file has. One may come up several times.
func (f *File) Definitions() iter.Seq[elffile.Definition] {
	return func(yield func(elffile.Definition) bool) {
		for fn := range f.Go().All() {
			if !yield(elffile.Definition{Name: fn.Name(), Kind: elffile.Function, Start: fn.Start, End: fn.End}) {
				return
			}
		}
		for _, table := range []*elffile.Symtab{f.symtab(), f.dynsym(), f.mini()} {
			for d := range table.Definitions() {
				if !yield(d) {
					return
				}
			}
		}
	}
}
