package module

import (
	"bytes"
	"debug/elf"
	"errors"
	"io"
	"sync"

	"github.com/ulikunitz/xz"

	"gostack/internal/cfi"
	"gostack/internal/format/elffile"
	"gostack/internal/format/exidx"
	"gostack/internal/format/pclntab"
	"gostack/internal/source/rootfs"
)

// A File is an executable or a library. It loads each table on first use, and
// is safe for concurrent use. Call its methods under elffile.Guard.
type File struct {
	*Object
	Path string
	// IsGo is set if the file has Go code, even if its table cannot be read.
	IsGo bool

	// Go returns the Go function table, or nil.
	Go func() *pclntab.Table
	// Debug returns the object with the debug information, which may be the
	// file itself, or nil.
	Debug func() *Object

	files               *Files
	root                *rootfs.Root
	ehFrame, debugFrame func() *cfi.Table
	symtab, dynsym      func() *elffile.Symtab
	mini                func() *elffile.Symtab
	// attached has the value of each PerFile.
	attached sync.Map

	mu sync.Mutex
	// companions has the other objects that were opened for the file, which stay
	// mapped as long as it does.
	companions []*Object
}

func (fs *Files) newFile(o *Object, path string, root *rootfs.Root) *File {
	f := &File{Object: o, Path: path, files: fs, root: root}
	if err := elffile.Guard(func() { f.IsGo = pclntab.IsGo(o.File) }); err != nil {
		f.Warn(err)
	}
	f.Go = lazy(f, f.loadGo)
	f.Debug = lazy(f, f.findDebug)
	f.ehFrame = lazy(f, f.loadEHFrame)
	f.debugFrame = lazy(f, f.loadDebugFrame)
	f.symtab = lazy(f, f.loadSymtab)
	f.dynsym = lazy(f, o.Dynsym)
	f.mini = lazy(f, f.loadMini)
	return f
}

// adopt ties an object's life to the file's, and returns it. It may be nil.
func (f *File) adopt(o *Object) *Object {
	if o == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.companions = append(f.companions, o)
	return o
}

// dropPages takes the file and its companions out of our resident memory.
func (f *File) dropPages() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.Object.dropPages()
	for _, o := range f.companions {
		o.dropPages()
	}
}

// lazy loads a part once. A part that cannot be read costs only itself.
func lazy[T pclntab.Table | Object | cfi.Table | elffile.Symtab](f *File, load func() *T) func() *T {
	return sync.OnceValue(func() (part *T) {
		if err := elffile.Guard(func() { part = load() }); err != nil {
			f.Warn(err)
		}
		return part
	})
}

// Warn reports a problem with the file.
func (f *File) Warn(err error) { f.files.Warn(f.Path + ": " + err.Error()) }

func (f *File) loadGo() *pclntab.Table {
	table, err := pclntab.Open(f.File)
	if err != nil && !errors.Is(err, pclntab.ErrNotGo) {
		f.Warn(err)
	}
	return table
}

func (f *File) loadEHFrame() *cfi.Table {
	if header := f.Segment(elf.PT_GNU_EH_FRAME); header != nil {
		if table := cfi.FromHeader(header.Addr, f.Word, f.At); table != nil {
			return table
		}
	}
	if s := f.Section(".eh_frame"); s != nil {
		return cfi.EHFrame(f.Bytes(s), s.Addr, f.Word)
	}
	return nil
}

func (f *File) loadDebugFrame() *cfi.Table {
	section := f.Open(".debug_frame")
	if section.Size() == 0 && f.Debug() != nil {
		section = f.Debug().Open(".debug_frame")
	}
	data, err := section.All()
	if err != nil {
		f.Warn(err)
	}
	return cfi.DebugFrame(data, f.Word)
}

// Row returns the unwind rules at an address, or nil.
func (f *File) Row(addr uint64) *cfi.Row {
	if fn, ok := f.Go().Find(addr); ok {
		return fn.Row(addr)
	}
	if row := f.ehFrame().Row(addr); row != nil {
		return row
	}
	if row := f.debugFrame().Row(addr); row != nil {
		return row
	}
	if s := f.Segment(elf.PT_ARM_EXIDX); s != nil && f.Machine == elf.EM_ARM {
		return (&exidx.Table{Entries: f.Contents(s), Addr: s.Addr, At: f.At}).Row(addr)
	}
	return nil
}

func (f *File) loadSymtab() *elffile.Symtab {
	if own := f.Symtab(); own != nil {
		return own
	}
	if debug := f.Debug(); debug != nil {
		return debug.Symtab()
	}
	return nil
}

// maxMini bounds MiniDebugInfo, which is a few megabytes in the largest programs.
const maxMini = 64 << 20

// loadMini reads MiniDebugInfo: the functions that .dynsym lacks, as a
// compressed ELF file in a section.
func (f *File) loadMini() *elffile.Symtab {
	packed := f.Bytes(f.Section(".gnu_debugdata"))
	if packed == nil {
		return nil
	}
	stream, err := xz.NewReader(bytes.NewReader(packed))
	var data []byte
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(stream, maxMini+1))
	}
	if len(data) > maxMini {
		err = errors.New("it inflates past the limit of 64 MiB")
	}
	var mini *elffile.File
	if err == nil {
		mini, err = elffile.Parse(data)
	}
	if err != nil {
		f.files.warnf(f.Path, "cannot read its MiniDebugInfo: %v", err)
		return nil
	}
	return mini.Symtab()
}

// Symbol returns the symbol that covers an address.
func (f *File) Symbol(addr uint64) (elffile.Symbol, bool) {
	for _, table := range []func() *elffile.Symtab{f.symtab, f.dynsym, f.mini} {
		if symbol, ok := table().Lookup(addr); ok {
			return symbol, true
		}
	}
	return elffile.Symbol{}, false
}

// Stripped reports whether the file has only its exported names.
func (f *File) Stripped() bool { return f.symtab() == nil }

// entrySize bounds the entry point, which makes its one call within a few instructions.
const entrySize = 64

// Function returns the function at an address. A stripped file may give its
// bounds without a name.
func (f *File) Function(addr uint64) elffile.Symbol {
	if fn, ok := f.Go().Find(addr); ok {
		return elffile.Symbol{Name: fn.Name(), Start: fn.Start, End: fn.End}
	}
	if symbol, ok := f.Symbol(addr); ok {
		return symbol
	}
	var fn elffile.Symbol
	if start, end, ok := f.ehFrame().Bounds(addr); ok {
		fn = elffile.Symbol{Start: start, End: end}
	}
	if entry := f.Entry &^ 1; f.Entry != 0 && addr-entry < entrySize && fn.End == 0 && f.isProgram() {
		fn = elffile.Symbol{Name: "_start", Start: entry, End: entry + entrySize}
	}
	return fn
}

func (f *File) isProgram() bool {
	return f.Type == elf.ET_EXEC || f.Dynamic(elf.DT_FLAGS_1)&uint64(elf.DF_1_PIE) != 0
}
