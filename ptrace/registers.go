package ptrace

import (
	"encoding/binary"
	"slices"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
)

// A registerFile is NT_PRSTATUS as the kernel lays it out. Unlike arch.Regs it
// has every word, so it can be changed and written back.
type registerFile struct {
	arch  *arch.Arch
	bytes []byte
}

func (f *registerFile) word(i int) uint64 {
	return decode.Uint(f.bytes, uint64(i*f.arch.Word), f.arch.Word)
}

func (f *registerFile) setWord(i int, value uint64) {
	copy(f.bytes[i*f.arch.Word:][:f.arch.Word], binary.LittleEndian.AppendUint64(nil, value))
}

func (f *registerFile) get(reg arch.Reg) uint64 { return f.word(slices.Index(f.arch.Status, reg)) }

func (f *registerFile) set(reg arch.Reg, value uint64) {
	f.setWord(slices.Index(f.arch.Status, reg), value)
}

func (f *registerFile) number() int64 { return f.arch.Signed(f.word(f.arch.NumberWord)) }

func (f *registerFile) result() int64 { return f.arch.Signed(f.word(f.arch.ResultWord)) }

func (f *registerFile) setResult(value int64) { f.setWord(f.arch.ResultWord, uint64(value)) }

func (f *registerFile) clone() *registerFile { return &registerFile{f.arch, slices.Clone(f.bytes)} }

// isARM reports whether the thread is of either ARM architecture. Their kernels
// decide on a restart before they stop a thread, and x86's afterwards.
func (f *registerFile) isARM() bool { return f.arch == arch.ARM64 || f.arch == arch.ARM }

// rewound returns registers with which the thread makes a call once more.
func (f *registerFile) rewound(call Return) *registerFile {
	again := f.clone()
	again.set(f.arch.PC, f.get(f.arch.PC)-call.codeSize)
	if f.isARM() {
		again.setWord(f.arch.ResultWord, call.Args[0])
	} else {
		again.setResult(f.number())
	}
	return again
}

func (h *Held) readRegisters(a *arch.Arch) (*registerFile, error) {
	// The spare word lets a larger set show as a wrong size.
	bytes, err := h.registerSet(unix.PTRACE_GETREGSET, unix.NT_PRSTATUS, make([]byte, a.StatusSize+8))
	// Another size means another architecture, which only execve can bring.
	if err != nil || len(bytes) != a.StatusSize {
		return nil, ErrExited
	}
	return &registerFile{a, bytes}, nil
}

// writeRegisters can fail only for a thread that has been killed.
func (h *Held) writeRegisters(f *registerFile) {
	_, _ = h.registerSet(unix.PTRACE_SETREGSET, unix.NT_PRSTATUS, f.bytes)
}

func (h *Held) registerSet(what int, set uintptr, buffer []byte) ([]byte, error) {
	vector := unix.Iovec{Base: &buffer[0]}
	vector.SetLen(len(buffer))
	_, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(what), uintptr(h.tid), set, uintptr(unsafe.Pointer(&vector)), 0, 0)
	if errno != 0 {
		return nil, errno
	}
	return buffer[:vector.Len], nil
}

// setCallNumberARM changes the call that the kernel takes the thread to be in.
// On ARM that is kept apart from the registers.
func (h *Held) setCallNumberARM(number uint32) {
	const setSyscallRequest, systemCallSet = 23, 0x404
	if strconv.IntSize == 32 {
		_ = request(setSyscallRequest, h.tid, 0, uintptr(number))
		return
	}
	_, _ = h.registerSet(unix.PTRACE_SETREGSET, systemCallSet, binary.LittleEndian.AppendUint32(nil, number))
}
