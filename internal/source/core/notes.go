package core

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"strings"

	"gostack/internal/format/decode"
	"gostack/internal/source"
)

// Types of note that package elf lacks.
const (
	noteAuxv    elf.NType = 6
	noteSiginfo elf.NType = 0x53494749
	noteFile    elf.NType = 0x46494c45
)

const (
	maxThreads = 1 << 18
	// maxNotes allows for the dozen notes of a thread on arm64.
	maxNotes = 1 << 22
	// maxFileNote is four times what a kernel can be told to write.
	maxFileNote = 64 << 20
	// maxPath is twice the longest path that can be opened.
	maxPath = 8 << 10
	// smallNote holds all that is read of any other note.
	smallNote = 1024
	// argsSize is the room for the command line in NT_PRPSINFO.
	argsSize = 80
)

// notes is what the notes say.
type notes struct {
	pid  int
	name string
	// args has the start of the command line, with spaces between its words.
	args string
	// threads are in the order of the file: the one that took the signal is first.
	threads []thread
	byTID   map[int]int
	siginfo []byte
	auxv    source.Auxv
	// files are in order of address, and do not overlap.
	files []fileRange
	// byDebugger is set for a core that gdb wrote.
	byDebugger bool
}

// A thread is one NT_PRSTATUS note.
type thread struct {
	tid, signal int
	registers   []byte
	// pointer is its thread pointer, where that has a note of its own.
	pointer uint64
	vectors notePlace
}

// A fileRange is one entry of the NT_FILE note.
type fileRange struct {
	start, end, offset uint64
	path               string
}

// deletedSuffix ends the path of a file that was deleted while it was mapped.
const deletedSuffix = " (deleted)"

func (f fileRange) deleted() bool { return strings.HasSuffix(f.path, deletedSuffix) }

func (f fileRange) span() (start, end uint64) { return f.start, f.end }

// readNotes reads one note at a time, and skips most: the vector registers of
// many threads run to hundreds of megabytes.
func (c *Core) readNotes() error {
	c.byTID = map[int]int{}
	padded := func(n uint64) uint64 { return (n + 3) &^ 3 }
	const headerSize, longestOwner = 12, 12
	budget, unusable := maxNotes, 0
	for _, s := range c.noteSegments {
		at, end := s.offset, s.offset+s.fileSize
		for ; at+headerSize <= min(end, c.size) && budget > 0 && len(c.threads) < maxThreads; budget-- {
			head := read(c.file, at, headerSize+longestOwner)
			ownerSize, size, kind := decode.Uint(head, 0, 4), decode.Uint(head, 4, 4), elf.NType(decode.Uint(head, 8, 4))
			body := at + headerSize + padded(ownerSize)
			if ownerSize == 0 || body+size > end {
				unusable++
				break
			}
			// A note that the end of the file cuts is reported with the cut.
			if body+size > c.size {
				break
			}
			at = body + padded(size)
			c.noteVectors(kind, notePlace{at: body, size: size})
			switch owner := cString(decode.Clip(head, headerSize, ownerSize)); {
			case owner == "VMCOREINFO":
				return errors.New(kernelDump)
			case owner == "GDB":
				c.byDebugger = true
			case owner == "LINUX":
				c.readLinuxNote(kind, body, size)
			case owner == "CORE" && !c.readNote(kind, body, size):
				unusable++
			}
		}
	}
	if budget == 0 || len(c.threads) == maxThreads {
		c.flaws = append(c.flaws, fmt.Sprintf("the core reaches the limit of %d threads or %d notes, and the rest are left out", maxThreads, maxNotes))
	}
	if unusable > 0 {
		c.flaws = append(c.flaws, fmt.Sprintf("the core is damaged: %d of its notes cannot be read, so threads or files may be missing", unusable))
	}
	if c.pid == 0 && len(c.threads) > 0 {
		c.pid = c.threads[0].tid
	}
	return nil
}

// readNote returns false for a note that makes no sense.
func (c *Core) readNote(kind elf.NType, at, size uint64) bool {
	small := func() []byte { return read(c.file, at, min(size, smallNote)) }
	switch kind {
	case elf.NT_PRSTATUS:
		return c.addThread(small())
	case elf.NT_PRPSINFO:
		return c.readProcess(small())
	case noteAuxv:
		c.auxv = small()
	case noteSiginfo:
		// gdb writes one for each thread.
		if len(c.threads) == 1 {
			c.siginfo = small()
		}
	case noteFile:
		return c.files == nil && size <= maxFileNote && c.readFiles(read(c.file, at, size))
	}
	return true
}

// addThread reads a struct elf_prstatus: the signal, two signal sets of a word
// each, four ids, four times of two words each, and the registers.
func (c *Core) addThread(note []byte) bool {
	word := uint64(c.arch.Word)
	idsAt := 16 + 2*word
	t := thread{
		signal:    int(decode.Uint(note, 12, 2)),
		tid:       int(int32(decode.Uint(note, idsAt, 4))),
		registers: decode.Slice(note, idsAt+16+8*word, uint64(c.arch.StatusSize)),
	}
	if _, seen := c.byTID[t.tid]; seen || t.registers == nil || t.tid < 0 {
		return false
	}
	c.byTID[t.tid] = len(c.threads)
	c.threads = append(c.threads, t)
	return true
}

// readProcess reads a struct elf_prpsinfo from its end, since the user and
// group ids near its start have 16 bits on some architectures.
func (c *Core) readProcess(note []byte) bool {
	const idsSize, nameSize = 16, 16
	tail := len(note) - idsSize - nameSize - argsSize
	if tail < 0 {
		return false
	}
	c.pid = int(int32(decode.Uint(note[tail:], 0, 4)))
	c.name = cString(note[tail+idsSize:][:nameSize])
	c.args = cString(note[tail+idsSize+nameSize:])
	return true
}

// readFiles reads NT_FILE: a count, the unit of the offsets, the ranges, and
// then their paths.
func (c *Core) readFiles(note []byte) bool {
	word := c.arch.Word
	ranges := decode.At(note, 0)
	count, unit := ranges.Uint(word), ranges.Uint(word)
	c.files = []fileRange{}
	if count > maxSegments {
		return false
	}
	paths := decode.At(note, (2+3*count)*uint64(word))
	for range count {
		f := fileRange{ranges.Uint(word), ranges.Uint(word), ranges.Uint(word) * unit, paths.CString()}
		if paths.Failed || len(f.path) > maxPath {
			break
		}
		c.files = append(c.files, f)
	}
	whole := uint64(len(c.files)) == count
	c.files = inOrder(c.files)
	return whole
}

// cString returns the text in a field, which has no terminator if it is full.
func cString(field []byte) string {
	text, _, _ := bytes.Cut(field, []byte{0})
	return string(text)
}
