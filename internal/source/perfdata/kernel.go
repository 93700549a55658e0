package perfdata

import (
	"cmp"
	"encoding/hex"
	"os"
	"path"
	"slices"
	"strings"

	"gostack/internal/format/decode"
	"gostack/internal/format/elffile"
	"gostack/internal/format/kallsyms"
	"gostack/internal/format/perfevent"
	"gostack/internal/source/rootfs"
)

const (
	// kernelName is perf's name for the kernel. In a mapping, the symbol that it starts at follows.
	kernelName = "[kernel.kallsyms]"
	// unnamed stands for a function of the kernel's whose name is not to be had.
	unnamed = "??"
	// maxKernelParts bounds the modules, and the pieces of generated code.
	maxKernelParts = 1 << 16
)

// isKernelImage tells the kernel's own entry in the table of build ids from those of its modules.
func isKernelImage(name string) bool {
	return name == kernelName || strings.HasPrefix(path.Base(name), "vmlinux")
}

// A kernelPart is a module, or code that the kernel generated, such as a BPF program.
type kernelPart struct {
	start, size uint64
	name        string
}

func partAt(parts []kernelPart, addr uint64) *kernelPart {
	for i := len(parts) - 1; i >= 0; i-- {
		if addr-parts[i].start < parts[i].size {
			return &parts[i]
		}
	}
	return nil
}

// A kernel names the addresses of the kernel that made a recording.
type kernel struct {
	recording *Recording
	image     kernelPart
	buildID   string
	// anchor is where the symbol image.name was, which differs with each boot.
	anchor             uint64
	modules, generated []kernelPart

	// symbols is nil until it has been sought, and empty if it was not found.
	symbols *symbolTable
	// slide is a recorded address of the image less the same one in symbols.
	slide uint64
	names map[uint64]string
}

func (k *kernel) addMapping(m *perfevent.Mapping) {
	if symbol, isImage := strings.CutPrefix(m.Path, kernelName); isImage {
		k.image = kernelPart{m.Start, m.Size, symbol}
		k.anchor = m.Offset
		k.buildID = m.BuildID
	} else if len(k.modules) < maxKernelParts {
		name, _, _ := strings.Cut(strings.Trim(path.Base(m.Path), "[]"), ".ko")
		k.modules = append(k.modules, kernelPart{m.Start, m.Size, "[" + strings.ReplaceAll(name, "-", "_") + "]"})
	}
}

func (k *kernel) addGenerated(record []byte) {
	const removed = 1
	c := decode.At(record, perfevent.HeaderSize)
	part := kernelPart{start: c.Uint(8), size: c.Uint(4)}
	c.Skip(2) // Its kind.
	flags := c.Uint(2)
	part.name = c.CString()
	clear(k.names)
	if flags&removed != 0 {
		k.generated = slices.DeleteFunc(k.generated, func(p kernelPart) bool { return p.start == part.start })
	} else if !c.Failed && len(k.generated) < maxKernelParts {
		k.generated = append(k.generated, part)
	}
}

// KernelName names an address of the kernel's, as of the latest record.
func (s *Store) KernelName(addr uint64) string {
	const mostCached = 1 << 18
	k := &s.recording.kernel
	if k.symbols == nil {
		k.load(s.cache)
	}
	name, known := k.names[addr]
	if !known {
		if len(k.names) == mostCached {
			clear(k.names)
		}
		name = k.name(addr)
		k.names[addr] = name
	}
	return name
}

func (k *kernel) name(addr uint64) string {
	if part := partAt(k.generated, addr); part != nil {
		return part.name
	}
	if module := partAt(k.modules, addr); module != nil {
		// A module is somewhere else each time that it is loaded, and the table may be of another time.
		symbol := k.symbols.At(addr)
		if symbol.Module == module.name && k.symbols.starts[module.name] == module.start {
			return symbol.Name
		}
		return module.name
	}
	if symbol := k.symbols.At(addr - k.slide); symbol.Module == "" && symbol.IsCode && addr-k.image.start < k.image.size {
		return symbol.Name
	}
	return unnamed
}

// load finds the symbols of the kernel that ran: perf's copy of them, or those of this kernel.
func (k *kernel) load(cache *rootfs.Root) {
	k.names = map[uint64]string{}
	id := cmp.Or(k.buildID, k.recording.files.listedID(kernelName))
	if id != "" && k.adopt(readSymbols(cache.Open(cachePath(id, "kallsyms")))) {
		return
	}
	if k.mayBeRunning(id) && k.adopt(readSymbols(os.Open("/proc/kallsyms"))) && (id != "" || k.fitsSymbols()) {
		return
	}
	k.symbols = &symbolTable{}
	k.recording.note("kernel frames have no names; run as root on the machine that recorded them, or unpack its \"perf archive\" into ~/.debug")
}

func (k *kernel) adopt(table *symbolTable) bool {
	at := table.address(k.image.name)
	k.symbols = table
	k.slide = k.anchor - at
	// The kernel shows every address as 0 to a user who may not know it.
	return at != 0 && k.anchor != 0
}

func (k *kernel) mayBeRunning(id string) bool {
	if id == "" {
		_, release := uname()
		return k.recording.release == "" || k.recording.release == release
	}
	const gnuBuildID = 3
	notes, _ := os.ReadFile("/sys/kernel/notes") // Without them, it is not known to be this kernel.
	for note := range elffile.Notes(notes, 4) {
		if note.Owner == "GNU" && note.Type == gnuBuildID {
			return hex.EncodeToString(note.Data) == id
		}
	}
	return false
}

// fitsSymbols is the test of a kernel without a build id: it ends where the
// symbols do, to the byte. perf has taken either of two symbols for the end.
func (k *kernel) fitsSymbols() bool {
	end := k.image.start + k.image.size - k.slide
	return end == k.symbols.address("_etext") || end == k.symbols.address("_edata")
}

// A symbolTable is what kallsyms lists.
type symbolTable struct {
	kallsyms.Table
	// starts has the address of the first function of each module.
	starts map[string]uint64
}

// readSymbols reads and closes a file. Of one that cannot be read, the table is empty.
func readSymbols(file *os.File, err error) *symbolTable {
	if err != nil {
		return &symbolTable{}
	}
	defer file.Close()
	table := &symbolTable{Table: kallsyms.Read(file), starts: map[string]uint64{}}
	for _, symbol := range table.Table {
		if symbol.Module != "" && symbol.IsCode && table.starts[symbol.Module] == 0 {
			table.starts[symbol.Module] = symbol.Addr
		}
	}
	return table
}

// address returns where a symbol of the image is, or 0.
func (t *symbolTable) address(name string) uint64 {
	i := slices.IndexFunc(t.Table, func(s kallsyms.Symbol) bool { return s.Name == name && s.Module == "" })
	if i < 0 {
		return 0
	}
	return t.Table[i].Addr
}
