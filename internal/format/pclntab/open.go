package pclntab

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"iter"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
	"gostack/internal/format/elffile"
)

const (
	magicGo118 = 0xfffffff0
	magicGo120 = 0xfffffff1
)

var (
	// ErrNotGo means that a file holds no Go code.
	ErrNotGo = errors.New("not a Go program")
	// ErrNoLines comes with a table that gives only names and frame sizes.
	ErrNoLines = errors.New("its Go frames have no lines and no inlined calls")
)

// unknownLayout explains a fact that does not hold.
func unknownLayout(cause error) error {
	return fmt.Errorf("the Go function table is damaged, or not from Go 1.18 to 1.27 (%w); a newer gostack may read it", cause)
}

// Open finds the table of a Go program, and checks its layout. With ErrNoLines
// it returns a table too: the caller should use it, and show the error.
func Open(f *elffile.File) (*Table, error) {
	a := arch.ForELF(f.Machine, f.Word)
	if a == nil || !IsGo(f) {
		return nil, ErrNotGo
	}
	if s := f.Section(".gopclntab"); s != nil {
		return parse(f, a, s.Addr)
	}
	// An external linker merges the table into a section of its own choice.
	for addr := range possibleHeaders(f, a) {
		if t, err := parse(f, a, addr); t != nil {
			return t, err
		}
	}
	return nil, unknownLayout(errors.New("it was not found"))
}

// possibleHeaders iterates over the addresses of bytes that look like the start of a table.
func possibleHeaders(f *elffile.File, a *arch.Arch) iter.Seq[uint64] {
	const maxPerSegment = 64
	// This is the header without the lowest byte of its magic number.
	pattern := []byte{0xff, 0xff, 0xff, 0, 0, byte(instructionSize(a)), byte(a.Word)}
	return func(yield func(uint64) bool) {
		for i := range f.Segments {
			s := &f.Segments[i]
			if s.Type != elf.PT_LOAD {
				continue
			}
			data := f.Contents(s)
			for at, found := 0, 0; at+1 < len(data) && found < maxPerSegment; at++ {
				skipped := bytes.Index(data[at+1:], pattern)
				if skipped < 0 {
					break
				}
				at += skipped
				if !isMagic(decode.Uint(data, uint64(at), 4)) {
					continue
				}
				if !yield(s.Addr + uint64(at)) {
					return
				}
				found++
			}
		}
	}
}

func isMagic(number uint64) bool { return number == magicGo118 || number == magicGo120 }

// IsGo reports whether a file has Go code.
func IsGo(f *elffile.File) bool {
	for _, name := range []string{".gopclntab", ".go.buildinfo", ".note.go.buildid"} {
		if f.Section(name) != nil {
			return true
		}
	}
	for i := range f.Segments {
		s := &f.Segments[i]
		if s.Type != elf.PT_NOTE {
			continue
		}
		for note := range elffile.Notes(decode.Clip(f.Contents(s), 0, 4096), s.Align) {
			if note.Owner == "Go" {
				return true
			}
		}
	}
	return false
}

func instructionSize(a *arch.Arch) uint64 {
	if a.LR == arch.NoReg {
		return 1
	}
	return 4
}

func parse(f *elffile.File, a *arch.Arch, addr uint64) (*Table, error) {
	t, namesOffset, err := parseHeader(a, f.At(addr))
	if err != nil {
		return nil, unknownLayout(err)
	}
	m, found := findModuledata(f, addr, addr+namesOffset)
	if !found {
		return nil, unknownLayout(errors.New("the runtime's module data was not found"))
	}
	t.text = m[textWord]
	code := Span{t.entry(0), t.entry(t.count)}
	if code != (Span{m[minPCWord], m[maxPCWord]}) || !isLoaded(f, code, elf.PF_X) {
		return nil, unknownLayout(errors.New("it does not match the code"))
	}
	if err := t.checkFunctions(); err != nil {
		return nil, unknownLayout(err)
	}
	t.Module = m.module(f, t.go118)
	// The linker marks deferreturn as a wrapper so that tracebacks hide it.
	if fn, ok := t.Named("runtime.deferreturn"); ok {
		t.wrapperID = fn.id()
	}
	if err := t.checkLines(f, &m); err != nil {
		return t, fmt.Errorf("%w: %w", ErrNoLines, unknownLayout(err))
	}
	t.hasLines = true
	return t, nil
}

func parseHeader(a *arch.Arch, data []byte) (t *Table, namesOffset uint64, err error) {
	c := decode.At(data, 0)
	magic := c.Uint(4)
	if !isMagic(magic) {
		return nil, 0, fmt.Errorf("its magic number is %#x", magic)
	}
	c.Bytes(4) // Padding, the size of an instruction and that of a word.
	count := c.Uint(a.Word)
	c.Bytes(2 * uint64(a.Word)) // The count of files, and the text address of old releases.
	namesOffset = decode.Uint(data, c.Offset(), a.Word)
	t = &Table{arch: a, go118: magic == magicGo118, quantum: instructionSize(a)}
	for _, part := range []*[]byte{&t.names, &t.units, &t.files, &t.values, &t.functions} {
		*part = decode.From(data, c.Uint(a.Word))
	}
	if c.Failed || count == 0 || count >= uint64(len(t.functions))/indexEntrySize {
		return nil, 0, errors.New("its header does not fit it")
	}
	t.count = int(count)
	return t, namesOffset, nil
}
