package live

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"gostack/internal/format/decode"
	"gostack/internal/procfs"
	"gostack/ptrace"
)

// A stop ends a long transfer early, with the count so far. That cannot be
// undone, and nothing shows beforehand that a running thread is in one. So we
// look at each count that a stop meets, and spare a thread that we have harmed.

// A transferKind says under which conditions a call moves all that it is asked to.
type transferKind uint8

const (
	// notShort is the kind of the zero shortTransfer.
	notShort transferKind = iota
	// alwaysWhole has no conditions.
	alwaysWhole
	// wholeFromDevice needs a device that never runs out.
	wholeFromDevice
	// wholeIfBlocking needs a descriptor that blocks.
	wholeIfBlocking
	// wholeFromStream needs a socket that blocks, and whose data has no bounds.
	wholeFromStream
	// wholeUntilEnd needs an output that blocks, and an input with more to give.
	wholeUntilEnd
)

// A shortTransfer is a call that has moved less than it was asked to, whether
// or not we are the cause.
type shortTransfer struct {
	kind transferKind
	call string
	// fd is the descriptor that the kind speaks of.
	fd uint64
	// input is the file that wholeUntilEnd copies. offset is how far it has
	// got, or 0 if the file's own position says.
	input, offset uint64
}

// maxTransfer is about the most that the kernel moves in one call, and
// maxRandom the most that older ones give from their random generator.
const (
	maxTransfer = 1<<31 - 1<<16
	maxRandom   = 1<<25 - 1
)

// measureTransfer reads the call's arguments, so the thread must still be held.
func (p *Process) measureTransfer(call ptrace.Return) shortTransfer {
	if call.Result <= 0 || call.Result >= maxTransfer {
		return shortTransfer{}
	}
	args := call.Args
	transfer := shortTransfer{call: call.Name, fd: args[0]}
	wanted := args[2]
	switch call.Name {
	case "getrandom":
		transfer.kind = alwaysWhole
		wanted = args[1]
	case "read", "pread64":
		transfer.kind = wholeFromDevice
	case "readv", "preadv", "preadv2":
		transfer.kind = wholeFromDevice
		wanted = p.vectorLength(args[1], args[2])
	case "write":
		transfer.kind = wholeIfBlocking
	case "writev":
		transfer.kind = wholeIfBlocking
		wanted = p.vectorLength(args[1], args[2])
	case "send", "sendto", "sendmmsg":
		transfer.kind = kindOfSend(args[3])
	case "sendmsg":
		transfer.kind = kindOfSend(args[2])
		wanted = p.messageLength(args[1])
	case "recv", "recvfrom":
		transfer.kind = kindOfReceive(args[3])
	case "recvmsg":
		transfer.kind = kindOfReceive(args[2])
		wanted = p.messageLength(args[1])
	case "recvmmsg":
		if timed := args[4] != 0; !timed && args[3]&unix.MSG_WAITFORONE == 0 {
			transfer.kind = kindOfSend(args[3])
		}
	case "io_getevents", "io_pgetevents":
		if timed := args[4] != 0; !timed {
			transfer.kind = alwaysWhole
		}
		wanted = args[1]
	case "sendfile":
		transfer.kind = wholeUntilEnd
		transfer.input = args[1]
		transfer.offset = p.offsetAt(args[2])
		wanted = args[3]
	case "copy_file_range":
		transfer.kind = wholeUntilEnd
		transfer.fd = args[2]
		transfer.input = args[0]
		transfer.offset = p.offsetAt(args[1])
		wanted = args[4]
	}
	if uint64(call.Result) >= wanted || call.Result == maxRandom {
		return shortTransfer{}
	}
	return transfer
}

func kindOfSend(flags uint64) transferKind {
	if flags&unix.MSG_DONTWAIT != 0 {
		return notShort
	}
	return wholeIfBlocking
}

func kindOfReceive(flags uint64) transferKind {
	if flags&(unix.MSG_WAITALL|unix.MSG_DONTWAIT) != unix.MSG_WAITALL {
		return notShort
	}
	return wholeFromStream
}

// words reads some words of the process, as zeros where it cannot.
func (p *Process) words(addr uint64, n int) []uint64 {
	size := p.arch.Word
	data := make([]byte, n*size)
	p.ReadAt(data, addr)
	words := make([]uint64, n)
	for i := range words {
		words[i] = decode.Uint(data, uint64(i*size), size)
	}
	return words
}

// vectorLength adds up an array of struct iovec.
func (p *Process) vectorLength(addr, count uint64) (total uint64) {
	const maxCount = 1024
	for vector := range slices.Chunk(p.words(addr, 2*int(min(count, maxCount))), 2) {
		total += vector[1]
	}
	return total
}

// messageLength adds up the vector of a struct msghdr.
func (p *Process) messageLength(addr uint64) uint64 {
	header := p.words(addr, 4)
	return p.vectorLength(header[2], header[3])
}

func (p *Process) offsetAt(addr uint64) uint64 {
	if addr == 0 {
		return 0
	}
	return p.words(addr, 1)[0]
}

var endlessDevices = []string{"/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}

// wasCutShort reports whether a transfer would have been whole but for a stop.
// A timeout or a closed connection at that very instant looks the same.
func (p *Process) wasCutShort(tid int, transfer shortTransfer) bool {
	file := descriptorPath(tid, "fd", transfer.fd)
	switch transfer.kind {
	case notShort:
	case alwaysWhole:
		return true
	case wholeFromDevice:
		return slices.Contains(endlessDevices, p.Tasks.Link(file))
	case wholeIfBlocking:
		return p.blocks(tid, transfer.fd)
	case wholeFromStream:
		return p.blocks(tid, transfer.fd) && !hasMessages(procfs.Path(p.PID, "task/"+file))
	case wholeUntilEnd:
		// A pipe takes what fits, and no more.
		return p.blocks(tid, transfer.fd) && !strings.HasPrefix(p.Tasks.Link(file), "pipe:") && p.hasMoreInput(tid, transfer)
	}
	return false
}

func (p *Process) descriptorInfo(tid int, fd uint64) procfs.Fields {
	return procfs.Fields(p.Tasks.Text(descriptorPath(tid, "fdinfo", fd)))
}

func (p *Process) blocks(tid int, fd uint64) bool {
	flags, err := strconv.ParseUint(p.descriptorInfo(tid, fd).Get("flags"), 8, 64)
	return err == nil && flags&unix.O_NONBLOCK == 0
}

// hasMessages reports whether a socket is known to give one message a call.
func hasMessages(socket string) bool {
	var name [32]byte
	n, err := unix.Getxattr(socket, "system.sockprotoname", name[:])
	if err != nil {
		return false
	}
	protocol := unix.ByteSliceToString(name[:n])
	return !strings.Contains(protocol, "TCP") && !strings.HasPrefix(protocol, "UNIX")
}

func (p *Process) hasMoreInput(tid int, transfer shortTransfer) bool {
	offset := transfer.offset
	if offset == 0 {
		offset = p.descriptorInfo(tid, transfer.input).Number("pos")
	}
	var input unix.Stat_t
	err := unix.Fstatat(int(p.Tasks), descriptorPath(tid, "fd", transfer.input), &input, 0)
	return err == nil && offset < uint64(input.Size)
}

// sparedThreads holds the start time of each thread that is not to be stopped
// again, by its id.
type sparedThreads struct {
	mu      sync.Mutex
	started map[int]uint64
}

func (s *sparedThreads) add(tid int, stat procfs.Stat) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.started == nil {
		s.started = map[int]uint64{}
	}
	s.started[tid] = stat.StartTime
}

func (s *sparedThreads) has(tid int, stat procfs.Stat) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	started, found := s.started[tid]
	return found && started == stat.StartTime
}

// spare owns up to a call that the stop cut short, and keeps it from happening again.
func (j *job) spare(call string) {
	j.process.spared.add(j.TID, j.stat)
	j.Warnings = append(j.Warnings, fmt.Sprintf("a stop made %s return early in thread %d %q; "+
		"that thread is not stopped again, and so has a stack only while it is blocked", call, j.TID, j.Name))
}
