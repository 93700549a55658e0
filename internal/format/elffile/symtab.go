package elffile

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strings"

	"gostack/internal/format/decode"
)

// A Symbol is a named range of link-time addresses.
type Symbol struct {
	Name       string
	Start, End uint64
	// table is nil for a symbol that no table gave.
	table *Symtab
}

// Aliases returns the names of all the symbols that start where s does and
// have a size, its own among them.
func (s Symbol) Aliases() []string {
	t := s.table
	if t == nil {
		return nil
	}
	var names []string
	for _, i := range t.bucket(t.bucketOf(s.Start)) {
		other := t.file.symbolAt(t.entries, int(i))
		if start, _ := t.start(other); start == s.Start && other.size > 0 {
			names = append(names, t.name(other))
		}
	}
	return names
}

// A Symtab finds symbols by address. It leaves the entries in the file and
// only groups their indexes by address, which takes two passes and no sort.
type Symtab struct {
	file           *File
	entries, names []byte
	// whole is set for .symtab, where the next symbol bounds one that has no
	// size. In .dynsym any number of hidden functions may lie between two.
	whole bool

	// A bucket holds the symbols of 1<<shift addresses, counted from low.
	low   uint64
	shift int
	// order has the indexes of the symbols, bucket by bucket, and buckets says
	// where each bucket starts in it.
	order, buckets []uint32
}

// Symtab indexes .symtab, or returns nil if there is none.
func (f *File) Symtab() *Symtab {
	entries, names := f.symbolSection(elf.SHT_SYMTAB)
	return f.index(entries, names, true)
}

// Dynsym indexes the dynamic symbols, or returns nil if there are none.
func (f *File) Dynsym() *Symtab {
	entries, names := f.dynamicSymbols()
	return f.index(entries, names, false)
}

func (f *File) symbolSection(kind elf.SectionType) (entries, names []byte) {
	for i := range f.Sections {
		if s := &f.Sections[i]; s.Type == kind && s.Link < uint64(len(f.Sections)) {
			return f.Bytes(s), f.Bytes(&f.Sections[s.Link])
		}
	}
	return nil, nil
}

type rawSymbol struct {
	value, size uint64
	name        uint32
	section     elf.SectionIndex
	info        byte
}

func (f *File) symbolSize() int { return 8 + 2*f.Word }

func (f *File) symbolAt(entries []byte, i int) rawSymbol {
	le := binary.LittleEndian
	b := entries[i*f.symbolSize():][:f.symbolSize()]
	s := rawSymbol{name: le.Uint32(b)}
	if f.Word == 8 {
		s.info = b[4]
		s.section = elf.SectionIndex(le.Uint16(b[6:]))
		s.value = le.Uint64(b[8:])
		s.size = le.Uint64(b[16:])
	} else {
		s.value = uint64(le.Uint32(b[4:]))
		s.size = uint64(le.Uint32(b[8:]))
		s.info = b[12]
		s.section = elf.SectionIndex(le.Uint16(b[14:]))
	}
	return s
}

const gnuIndirectFunction = elf.STT_LOOS

// start returns a symbol's address, or false if it does not name one.
func (t *Symtab) start(s rawSymbol) (uint64, bool) {
	if s.section == elf.SHN_UNDEF || s.section == elf.SHN_ABS || s.name == 0 {
		return 0, false
	}
	switch elf.ST_TYPE(s.info) {
	case elf.STT_FUNC, gnuIndirectFunction:
		if t.file.Machine == elf.EM_ARM {
			return s.value &^ 1, true
		}
		return s.value, true
	case elf.STT_OBJECT:
		return s.value, s.size > 0
	case elf.STT_NOTYPE:
		// ARM marks runs of code and data with symbols such as $t and $d.
		return s.value, decode.Uint(t.names, uint64(s.name), 1) != '$'
	}
	return 0, false
}

// maxSymbols bounds the index. Chromium has about a million.
const maxSymbols = 16 << 20

func (f *File) index(entries, names []byte, whole bool) *Symtab {
	count := min(len(entries)/f.symbolSize(), maxSymbols)
	low, high := f.Extent()
	if count < 2 || high <= low {
		return nil
	}
	t := &Symtab{file: f, entries: entries, names: names, whole: whole, low: low}
	const symbolsPerBucket = 4
	t.shift = bits.Len64((high - low) / uint64(count/symbolsPerBucket+1))
	t.group(count, high)
	return t
}

// group fills the buckets by a counting sort.
func (t *Symtab) group(count int, high uint64) {
	const homeless = math.MaxUint32
	homes := make([]uint32, count)
	// The item after the last bucket's marks the end of order.
	t.buckets = make([]uint32, t.bucketOf(high)+2)
	for i := range homes {
		homes[i] = homeless
		addr, ok := t.start(t.file.symbolAt(t.entries, i))
		if ok && addr >= t.low && addr < high {
			homes[i] = uint32(t.bucketOf(addr))
			t.buckets[homes[i]]++
		}
	}
	// The counts become the ends of the buckets. Filling each from its end
	// then leaves its start.
	for b := 1; b < len(t.buckets); b++ {
		t.buckets[b] += t.buckets[b-1]
	}
	t.order = make([]uint32, t.buckets[len(t.buckets)-1])
	for i, home := range slices.Backward(homes) {
		if home != homeless {
			t.buckets[home]--
			t.order[t.buckets[home]] = uint32(i)
		}
	}
}

func (t *Symtab) bucketCount() int { return len(t.buckets) - 1 }

func (t *Symtab) bucketOf(addr uint64) int { return int((addr - t.low) >> t.shift) }

func (t *Symtab) bucket(b int) []uint32 { return t.order[t.buckets[b]:t.buckets[b+1]] }

// Lookup returns the symbol that covers an address. t may be nil.
func (t *Symtab) Lookup(addr uint64) (Symbol, bool) {
	if t == nil || addr < t.low || (addr-t.low)>>t.shift >= uint64(t.bucketCount()) {
		return Symbol{}, false
	}
	// Labels inside a function come between it and addr, so look past a few.
	const lookBack = 64
	// best covers the address, and nearest is the last before it that does not.
	var best, nearest candidate
	passed := 0
	for b := t.bucketOf(addr); b >= 0 && !best.set && passed < lookBack; b-- {
		for _, i := range t.bucket(b) {
			s := t.file.symbolAt(t.entries, int(i))
			start, _ := t.start(s)
			if start > addr {
				continue
			}
			passed++
			if addr-start < s.size {
				t.offer(&best, s, start)
			} else {
				t.offer(&nearest, s, start)
			}
		}
	}
	if best.set {
		return t.symbol(best, best.start+best.size), true
	}
	if !nearest.set || nearest.size != 0 || !t.whole {
		return Symbol{}, false
	}
	end := t.unsizedEnd(nearest)
	return t.symbol(nearest, end), addr < end
}

// A candidate is the best symbol so far, once set is true.
type candidate struct {
	rawSymbol
	start uint64
	set   bool
}

// offer keeps the symbol that starts later and, of two aliases, the better name.
func (t *Symtab) offer(c *candidate, s rawSymbol, start uint64) {
	if !c.set || start > c.start || start == c.start && t.compareAliases(s, c.rawSymbol) < 0 {
		*c = candidate{s, start, true}
	}
}

// compareAliases puts the public name first: read before __libc_read, and
// pthread_mutex_lock before __GI___pthread_mutex_lock.
func (t *Symtab) compareAliases(a, b rawSymbol) int {
	nameA, nameB := t.name(a), t.name(b)
	return cmp.Or(
		cmp.Compare(b.size, a.size),
		cmp.Compare(obscurity(a), obscurity(b)),
		cmp.Compare(leadingUnderscores(nameA), leadingUnderscores(nameB)),
		cmp.Compare(len(nameA), len(nameB)),
		cmp.Compare(nameA, nameB))
}

func leadingUnderscores(name string) int { return len(name) - len(strings.TrimLeft(name, "_")) }

// obscurity ranks a local symbol after one that other files can see.
func obscurity(s rawSymbol) int {
	if elf.ST_BIND(s.info) == elf.STB_LOCAL {
		return 1
	}
	return 0
}

// name returns a symbol's name without its version.
func (t *Symtab) name(s rawSymbol) string {
	name, _, _ := strings.Cut(decode.String(t.names, uint64(s.name)), "@")
	return name
}

func (t *Symtab) symbol(c candidate, end uint64) Symbol {
	return Symbol{Name: t.name(c.rawSymbol), Start: c.start, End: end, table: t}
}

// unsizedEnd bounds hand-written code that declares no size by the next
// symbol and by its section.
func (t *Symtab) unsizedEnd(c candidate) uint64 {
	if int(c.section) >= len(t.file.Sections) {
		return c.start
	}
	section := &t.file.Sections[c.section]
	if section.Flags&elf.SHF_EXECINSTR == 0 {
		return c.start
	}
	end := section.Addr + section.Size
	for b := t.bucketOf(c.start); b < t.bucketCount() && t.low+uint64(b)<<t.shift < end; b++ {
		for _, i := range t.bucket(b) {
			if start, _ := t.start(t.file.symbolAt(t.entries, int(i))); start > c.start {
				end = min(end, start)
			}
		}
	}
	return end
}
