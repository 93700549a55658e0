// Package replay records what a dump reads of a process, and plays it back as
// a source. A runtime's reader can then be tested and fuzzed with no process. A
// recording that is written by hand is a fake source. Only tests use this package.
package replay

import (
	"compress/gzip"
	"encoding/binary"
	"encoding/gob"
	"io"
	"maps"
	"slices"

	"gostack/internal/arch"
	"gostack/internal/source"
)

// pageSize is the unit of recorded memory. Whole pages let a reader that has
// since been changed read a little more.
const pageSize = 4096

// A Recording is the part of a process image that was read. Mapped files are
// not in it: they are opened by their paths, and checked as those of a core are.
type Recording struct {
	// Arch is the name of an architecture.
	Arch     string
	Entry    uint64
	Program  string
	Mappings source.Mappings
	Threads  []Thread
	// Pages is memory, by the address of each page.
	Pages map[uint64][]byte
	// Reads are the spans that were asked for, which Damaged aims at.
	Reads []source.Span
}

// A Thread is a thread at its last capture.
type Thread struct {
	TID, InnerID int
	Name         string
	State        source.State
	Call         arch.Syscall
	// Regs has the registers that were known, by number. Without any, the thread was not captured.
	Regs map[arch.Reg]uint64
}

// Write puts bytes into the recorded memory. The rest of a new page is zero.
func (r *Recording) Write(addr uint64, data []byte) {
	if r.Pages == nil {
		r.Pages = map[uint64][]byte{}
	}
	for len(data) > 0 {
		start := addr - addr%pageSize
		if r.Pages[start] == nil {
			r.Pages[start] = make([]byte, pageSize)
		}
		n := copy(r.Pages[start][addr-start:], data)
		data = data[n:]
		addr += uint64(n)
	}
}

// ReadAt reads up to the first page that was not recorded, and returns how many bytes that is.
func (r *Recording) ReadAt(p []byte, addr uint64) int {
	n := 0
	for n < len(p) {
		at := addr + uint64(n)
		page := r.Pages[at-at%pageSize]
		if len(page) != pageSize {
			break
		}
		n += copy(p[n:], page[at%pageSize:])
	}
	return n
}

// editSize is the length of one edit of Damaged: which read, where in it, how, and a value.
const editSize = 4 + 2 + 1 + 8

// Damaged returns a copy of the recording with some words changed, as a
// fuzzer's input describes. Every edit hits memory that was read. It sets a
// word to the value, adds a little to it, or points it at something else that
// was read, which is how lists come to have cycles.
func (r *Recording) Damaged(edits []byte) *Recording {
	damaged := *r
	damaged.Pages = maps.Clone(r.Pages)
	word := uint64(archNamed(r.Arch).Word)
	for ; len(edits) >= editSize && len(r.Reads) > 0; edits = edits[editSize:] {
		read := r.Reads[binary.LittleEndian.Uint32(edits)%uint32(len(r.Reads))]
		addr := read.Start + uint64(binary.LittleEndian.Uint16(edits[4:]))%(read.End-read.Start)
		addr -= addr % word
		value := binary.LittleEndian.Uint64(edits[7:])

		var old [8]byte
		if damaged.ReadAt(old[:word], addr) == 0 {
			continue
		}
		switch edits[6] % 3 {
		case 1:
			value = binary.LittleEndian.Uint64(old[:]) + uint64(int8(value))
		case 2:
			value = r.Reads[value%uint64(len(r.Reads))].Start
		}
		start := addr - addr%pageSize
		damaged.Pages[start] = slices.Clone(damaged.Pages[start])
		damaged.Write(addr, binary.LittleEndian.AppendUint64(nil, value)[:word])
	}
	return &damaged
}

// Save writes the recording in a form that only Load reads.
func (r *Recording) Save(w io.Writer) error {
	packed := gzip.NewWriter(w)
	if err := gob.NewEncoder(packed).Encode(r); err != nil {
		return err
	}
	return packed.Close()
}

// Load reads a recording that Save wrote.
func Load(from io.Reader) (*Recording, error) {
	unpacked, err := gzip.NewReader(from)
	if err != nil {
		return nil, err
	}
	var r Recording
	if err := gob.NewDecoder(unpacked).Decode(&r); err != nil {
		return nil, err
	}
	return &r, nil
}

func archNamed(name string) *arch.Arch {
	return arch.All[slices.IndexFunc(arch.All, func(a *arch.Arch) bool { return a.Name == name })]
}
