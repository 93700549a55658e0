package bash

import "gostack/internal/format/decode"

const (
	// maxChain bounds the variables with one hash that are looked at.
	maxChain = 4096
	// maxName bounds the name of a function or a file.
	maxName = 4096
)

// A variable is a SHELL_VAR. The zero value is one that does not exist.
type variable struct {
	value   uint64
	isArray bool
}

// hash is bash's, for a name in ASCII.
func (l *layout) hash(name string) uint32 {
	const fnvPrime = 16777619
	sum := l.hashSeed
	for i := range len(name) {
		sum = sum*fnvPrime ^ uint32(name[i])
	}
	return sum
}

// global looks up a variable of the outermost scope.
func (sh *shell) global(mem *memory, name string) variable {
	const arrayAttribute = 4
	word := mem.word
	scope := mem.pointer(sh.globals.variables)
	if scope == 0 {
		return variable{}
	}
	// A VAR_CONTEXT has a name, two ints and two links before its table.
	table := mem.pointer(scope + 3*word + 8)
	buckets := uint32(mem.integer(table + word))
	bucket := uint64(sh.layout.hash(name) & (buckets - 1))

	next := mem.pointer(mem.pointer(table) + bucket*word)
	for i := 0; i < maxChain && next != 0; i++ {
		// An entry has a link, a key and the variable.
		entry := mem.bytes(next, 3*word)
		next = mem.pointerIn(entry, 0)
		if mem.text(mem.pointerIn(entry, word), len(name)+1) != name {
			continue
		}
		// A variable has a name, a value and three more pointers before its attributes.
		found := mem.bytes(mem.pointerIn(entry, 2*word), 5*word+4)
		return variable{value: mem.pointerIn(found, word), isArray: decode.Uint(found, 5*word, 4)&arrayAttribute != 0}
	}
	return variable{}
}

// elements returns an array's values, up to a limit. An array is a ring with
// links both ways, whose head has the index -1. One that is not sets mem.failed.
func (sh *shell) elements(mem *memory, array variable, limit int) []string {
	// An element has an index of 8 bytes, a value, and its next and previous ones.
	const valueAt = 8
	nextAt := valueAt + mem.word
	previousAt := nextAt + mem.word
	size := previousAt + mem.word

	head := mem.pointer(array.value + sh.layout.arrayHead)
	element := mem.bytes(head, size)
	if int64(decode.Uint(element, 0, 8)) != -1 {
		mem.failed = true
	}
	var values []string
	at := head
	for len(values) < limit && !mem.failed {
		next := mem.pointerIn(element, nextAt)
		element = mem.bytes(next, size)
		if mem.pointerIn(element, previousAt) != at {
			mem.failed = true
		}
		if next == head {
			break
		}
		values = append(values, mem.text(mem.pointerIn(element, valueAt), maxName))
		at = next
	}
	return values
}
