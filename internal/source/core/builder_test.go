package core

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"testing"

	"gostack/internal/source"
)

// An abi has the sizes and offsets of the kernel's structures, as
// <sys/procfs.h> gives them for each architecture.
type abi struct {
	machine                 elf.Machine
	word                    int
	statusSize, tidAt       int
	registersAt, pc, sp     int
	infoSize, pidAt, nameAt int
	faultAt                 int
}

var abis = map[string]abi{
	"amd64": {elf.EM_X86_64, 8, 336, 32, 112, 16, 19, 136, 24, 40, 16},
	"386":   {elf.EM_386, 4, 144, 24, 72, 12, 15, 124, 12, 28, 12},
	"arm64": {elf.EM_AARCH64, 8, 392, 32, 112, 32, 31, 136, 24, 40, 16},
	"arm":   {elf.EM_ARM, 4, 148, 24, 72, 15, 13, 124, 12, 28, 12},
}

// A builder makes a core.
type builder struct {
	abi
	notes []byte
	loads []load
}

type load struct {
	addr, size uint64
	flags      elf.ProgFlag
	data       []byte
}

func put(into []byte, at, size int, value uint64) {
	copy(into[at:at+size], binary.LittleEndian.AppendUint64(nil, value))
}

func words(size int, values ...uint64) []byte {
	data := make([]byte, size*len(values))
	for i, value := range values {
		put(data, i*size, size, value)
	}
	return data
}

func (b *builder) note(owner string, kind elf.NType, body []byte) {
	b.notes = append(b.notes, words(4, uint64(len(owner)+1), uint64(len(body)), uint64(kind))...)
	for _, part := range [][]byte{[]byte(owner + "\x00"), body} {
		b.notes = append(append(b.notes, part...), make([]byte, -len(part)&3)...)
	}
}

// thread adds a thread, with its registers by their position in the note.
func (b *builder) thread(tid, signal uint64, registers map[int]uint64) {
	status := make([]byte, b.statusSize)
	put(status, 12, 2, signal)
	put(status, b.tidAt, 4, tid)
	for i, value := range registers {
		put(status, b.registersAt+i*b.word, b.word, value)
	}
	b.note("CORE", elf.NT_PRSTATUS, status)
}

func (b *builder) file(ranges ...fileRange) {
	body := words(b.word, uint64(len(ranges)), 4096)
	for _, r := range ranges {
		body = append(body, words(b.word, r.start, r.end, r.offset/4096)...)
	}
	for _, r := range ranges {
		body = append(body, r.path+"\x00"...)
	}
	b.note("CORE", noteFile, body)
}

func (b *builder) programHeader(kind elf.ProgType, flags elf.ProgFlag, offset, addr, fileSize, memSize uint64) []byte {
	if b.word == 4 {
		return words(4, uint64(kind), offset, addr, 0, fileSize, memSize, uint64(flags), 0)
	}
	return append(words(4, uint64(kind), uint64(flags)), words(8, offset, addr, 0, fileSize, memSize, 0)...)
}

func (b *builder) sizes() (header, entry uint64) {
	if b.word == 4 {
		return 52, 32
	}
	return 64, 56
}

func (b *builder) header(kind elf.Type, segments int) []byte {
	size, entry := b.sizes()
	return bytes.Join([][]byte{
		{0x7f, 'E', 'L', 'F', byte(b.word / 4), 1, 1, 15: 0},
		words(2, uint64(kind), uint64(b.machine), 1, 0), words(b.word, 0, size, 0),
		words(2, 0, 0, size, entry, uint64(min(segments, 0xffff)), 0, 0, 0),
	}, nil)
}

func (b *builder) bytes() []byte {
	size, entry := b.sizes()
	at := size + entry*uint64(1+len(b.loads))
	file := append(b.header(elf.ET_CORE, 1+len(b.loads)), b.programHeader(elf.PT_NOTE, 0, at, 0, uint64(len(b.notes)), 0)...)
	rest := bytes.Clone(b.notes)
	for _, l := range b.loads {
		file = append(file, b.programHeader(elf.PT_LOAD, l.flags, at+uint64(len(rest)), l.addr, uint64(len(l.data)), l.size)...)
		rest = append(rest, l.data...)
	}
	return append(file, rest...)
}

// crashed is a process of two threads, whose second has had a fault. As in
// gcore's cores, its code has no segment.
func crashed(a abi) *builder {
	b := &builder{abi: a}
	b.thread(43, 11, map[int]uint64{a.pc: 0x11010, a.sp: 0x70010})
	info := make([]byte, a.infoSize)
	put(info, a.pidAt, 4, 42)
	copy(info[a.nameAt:], "bank")
	b.note("CORE", elf.NT_PRPSINFO, info)
	siginfo := append(words(4, 11, 0, 1), make([]byte, 116)...)
	put(siginfo, a.faultAt, a.word, 0x1230)
	b.note("CORE", noteSiginfo, siginfo)
	b.note("CORE", noteAuxv, words(a.word, source.AuxVDSO, 0x80000, source.AuxEntry, 0x11000, 0, 0))
	b.file(fileRange{0x10000, 0x11000, 0, "/srv/bank (deleted)"}, fileRange{0x11000, 0x12000, 0x1000, "/srv/bank (deleted)"},
		fileRange{0x12000, 0x13000, 0x2000, "/srv/bank (deleted)"})
	b.note("LINUX", elf.NT_PRSTATUS, make([]byte, 500)) // another owner's type 1 is no thread
	b.thread(42, 11, map[int]uint64{a.pc: 0x11020, a.sp: 0x70020})
	firstPage := bytes.Join([][]byte{
		b.header(elf.ET_DYN, 3), b.programHeader(elf.PT_LOAD, elf.PF_R, 0, 0, 0x800, 0x800),
		b.programHeader(elf.PT_LOAD, elf.PF_R|elf.PF_X, 0x1000, 0x1000, 0x800, 0x800),
		b.programHeader(elf.PT_LOAD, elf.PF_R, 0x2000, 0x2000, 0x800, 0x800),
	}, nil)
	// A kernel may write segments in any order.
	b.loads = []load{
		{0x80000, 0x1000, elf.PF_R | elf.PF_X, nil},
		{0x10000, 0x1000, elf.PF_R, firstPage},
		{0x70000, 0x40, elf.PF_R | elf.PF_W, bytes.Repeat([]byte{7}, 0x40)},
	}
	return b
}

func mustParse(t *testing.T, data []byte) *Core {
	t.Helper()
	c, err := parse(bytes.NewReader(data), uint64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	return c
}
