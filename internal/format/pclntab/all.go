package pclntab

import "iter"

// All iterates over the Go functions, in order of address. t may be nil.
func (t *Table) All() iter.Seq[Func] {
	return func(yield func(Func) bool) {
		for i := 0; t != nil && i < t.count; i++ {
			if fn := t.function(i); fn.isGo() && !yield(fn) {
				return
			}
		}
	}
}
