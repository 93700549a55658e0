package elffile

import (
	"bytes"
	"debug/elf"

	"gostack/internal/format/decode"
)

// Exported returns the dynamic symbol of a name, if the file defines it. It
// goes through the loader's hash table, so a miss reads a page or two.
func (f *File) Exported(name string) (Symbol, bool) {
	if table := f.dynamicTable(elf.DT_GNU_HASH); table != nil {
		return f.throughGNUHash(table, name)
	}
	return f.throughSysVHash(f.dynamicTable(elf.DT_HASH), name)
}

// maxChain bounds the symbols that share a bucket, since a damaged chain may be a circle.
const maxChain = 4096

func (f *File) throughGNUHash(table []byte, name string) (Symbol, bool) {
	hash := uint32(5381)
	for i := range len(name) {
		hash = hash*33 + uint32(name[i])
	}
	c := decode.At(table, 0)
	buckets, first, bloomWords := c.Uint(4), c.Uint(4), c.Uint(4)
	if buckets == 0 {
		return Symbol{}, false
	}
	const headerSize = 16
	bucketsAt := headerSize + bloomWords*uint64(f.Word)
	index := decode.Uint(table, bucketsAt+4*(uint64(hash)%buckets), 4)
	if index == 0 || index < first {
		return Symbol{}, false
	}
	chain := decode.At(table, bucketsAt+4*buckets+4*(index-first))
	for end := index + maxChain; index < end && !chain.Failed; index++ {
		// The lowest bit is no part of the hash, and marks the end of the chain.
		other := uint32(chain.Uint(4))
		if other|1 == hash|1 {
			if symbol, ok := f.dynamicNamed(index, name); ok {
				return symbol, true
			}
		}
		if other&1 != 0 {
			break
		}
	}
	return Symbol{}, false
}

func (f *File) throughSysVHash(table []byte, name string) (Symbol, bool) {
	var hash uint32
	for i := range len(name) {
		hash = hash<<4 + uint32(name[i])
		hash = (hash ^ hash>>24&0xf0) & 0x0fffffff
	}
	buckets := decode.Uint(table, 0, 4)
	if buckets == 0 {
		return Symbol{}, false
	}
	const headerSize = 8
	index := decode.Uint(table, headerSize+4*(uint64(hash)%buckets), 4)
	for tried := 0; index != 0 && tried < maxChain; tried++ {
		if symbol, ok := f.dynamicNamed(index, name); ok {
			return symbol, true
		}
		index = decode.Uint(table, headerSize+4*(buckets+index), 4)
	}
	return Symbol{}, false
}

// dynamicNamed returns the dynamic symbol of an index, if it defines that name.
func (f *File) dynamicNamed(index uint64, name string) (Symbol, bool) {
	size := uint64(f.symbolSize())
	entry := decode.Slice(f.dynamicTable(elf.DT_SYMTAB), index*size, size)
	if entry == nil {
		return Symbol{}, false
	}
	return definition(f.symbolAt(entry, 0), f.dynamicTable(elf.DT_STRTAB), name)
}

// Defined returns the symbol of a name in .symtab, which also has those that
// are not exported. It reads the whole table, so try Exported first.
func (f *File) Defined(name string) (Symbol, bool) {
	entries, names := f.symbolSection(elf.SHT_SYMTAB)
	if !bytes.Contains(names, []byte(name+"\x00")) {
		return Symbol{}, false
	}
	for i := range len(entries) / f.symbolSize() {
		if symbol, ok := definition(f.symbolAt(entries, i), names, name); ok {
			return symbol, true
		}
	}
	return Symbol{}, false
}

// definition returns a symbol if it has some name, and is not an import.
func definition(s rawSymbol, names []byte, name string) (Symbol, bool) {
	stored := decode.Slice(names, uint64(s.name), uint64(len(name))+1)
	if s.section == elf.SHN_UNDEF || stored == nil || stored[len(name)] != 0 || string(stored[:len(name)]) != name {
		return Symbol{}, false
	}
	return Symbol{Name: name, Start: s.value, End: s.value + s.size}, true
}
