package elffile

import (
	"debug/elf"
	"iter"

	"gostack/internal/format/decode"
)

// DynamicEntries iterates over the dynamic segment, giving each tag and the
// bytes of its value.
func (f *File) DynamicEntries() iter.Seq2[elf.DynTag, []byte] {
	return func(yield func(elf.DynTag, []byte) bool) {
		segment := f.Segment(elf.PT_DYNAMIC)
		if segment == nil {
			return
		}
		c := decode.At(f.Contents(segment), 0)
		for {
			tag, value := elf.DynTag(c.Int(f.Word)), c.Bytes(uint64(f.Word))
			if tag == elf.DT_NULL || c.Failed || !yield(tag, value) {
				return
			}
		}
	}
}

// Dynamic returns the value of a dynamic tag, or 0.
func (f *File) Dynamic(want elf.DynTag) uint64 {
	for tag, value := range f.DynamicEntries() {
		if tag == want {
			return decode.Uint(value, 0, f.Word)
		}
	}
	return 0
}

func (f *File) dynamicTable(tag elf.DynTag) []byte {
	if addr := f.Dynamic(tag); addr != 0 {
		return f.At(addr)
	}
	return nil
}

// dynamicSymbols finds .dynsym by its section or else as the loader does,
// since an image read from memory has no section headers.
func (f *File) dynamicSymbols() (entries, names []byte) {
	entries, names = f.symbolSection(elf.SHT_DYNSYM)
	if len(entries) > 0 {
		return entries, names
	}
	count := decode.Uint(f.dynamicTable(elf.DT_HASH), 4, 4)
	if count == 0 {
		count = f.gnuHashCount(f.dynamicTable(elf.DT_GNU_HASH))
	}
	entries = decode.Clip(f.dynamicTable(elf.DT_SYMTAB), 0, count*uint64(f.symbolSize()))
	return entries, f.dynamicTable(elf.DT_STRTAB)
}

// gnuHashCount counts symbols by following the last hash chain to its end.
func (f *File) gnuHashCount(table []byte) uint64 {
	c := decode.At(table, 0)
	buckets, first, bloomWords := c.Uint(4), c.Uint(4), c.Uint(4)
	c.Skip(4 + bloomWords*uint64(f.Word)) // the Bloom filter, and its shift
	var last uint64
	for i := uint64(0); i < buckets && !c.Failed; i++ {
		last = max(last, c.Uint(4))
	}
	if last < first {
		return first
	}
	c.Skip(4 * (last - first))
	// The lowest bit of a hash marks the end of its chain.
	for !c.Failed && c.Uint(4)&1 == 0 {
		last++
	}
	return last + 1
}

// A Relocation asks the loader to write an address at Addr.
type Relocation struct {
	Addr, Symbol, Addend uint64
}

func (f *File) relocations(table, size elf.DynTag, addends bool) iter.Seq[Relocation] {
	// The symbol shares a word with the relocation's type.
	typeBits := 8
	if f.Word == 8 {
		typeBits = 32
	}
	return func(yield func(Relocation) bool) {
		c := decode.At(decode.Clip(f.dynamicTable(table), 0, f.Dynamic(size)), 0)
		for c.More() {
			r := Relocation{Addr: c.Uint(f.Word)}
			r.Symbol = c.Uint(f.Word) >> typeBits
			if addends {
				r.Addend = c.Uint(f.Word)
			}
			if c.Failed || !yield(r) {
				return
			}
		}
	}
}

// Relocations iterates over the relocations that carry their own addend. In
// a position-independent file, the pointers that they fill may be zero on disk.
func (f *File) Relocations() iter.Seq[Relocation] {
	return f.relocations(elf.DT_RELA, elf.DT_RELASZ, true)
}

// SlotName returns the imported symbol whose address the loader puts in a
// slot of the global offset table, or "".
func (f *File) SlotName(slot uint64) string {
	entries, names := f.dynamicSymbols()
	for _, table := range []iter.Seq[Relocation]{
		f.relocations(elf.DT_JMPREL, elf.DT_PLTRELSZ, f.Dynamic(elf.DT_PLTREL) == uint64(elf.DT_RELA)),
		f.Relocations(),
		f.relocations(elf.DT_REL, elf.DT_RELSZ, false),
	} {
		for r := range table {
			if r.Addr == slot && r.Symbol < uint64(len(entries)/f.symbolSize()) {
				return decode.String(names, uint64(f.symbolAt(entries, int(r.Symbol)).name))
			}
		}
	}
	return ""
}

// InOffsetTable reports whether an address is in the global offset table.
func (f *File) InOffsetTable(addr uint64) bool {
	for _, name := range []string{".got.plt", ".got"} {
		if s := f.Section(name); s != nil && addr-s.Addr < s.Size {
			return true
		}
	}
	return false
}
