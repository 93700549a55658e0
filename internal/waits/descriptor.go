package waits

import (
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"gostack/internal/format/decode"
	"gostack/stack"
)

// A Direction is what a wait does with its descriptor.
type Direction uint8

// Using stands for anything other than plain reading or writing.
const (
	Using Direction = iota + 1
	Reading
	Writing
)

// A Polled is a descriptor that is waited on.
type Polled struct {
	FD        int
	Direction Direction
	// Inode is that of the file which an epoll set has under the number, or 0.
	Inode uint64
}

var firstArgumentIsFile = map[string]Direction{
	"read": Reading, "readv": Reading, "pread64": Reading, "preadv": Reading, "preadv2": Reading,
	"recv": Reading, "recvfrom": Reading, "recvmsg": Reading, "recvmmsg": Reading,
	"write": Writing, "writev": Writing, "pwrite64": Writing, "pwritev": Writing, "pwritev2": Writing,
	"send": Writing, "sendto": Writing, "sendmsg": Writing, "sendmmsg": Writing,
	"accept": Using, "accept4": Using, "connect": Using, "sendfile": Using, "splice": Using, "ioctl": Using,
	"fsync": Using, "fdatasync": Using, "sync_file_range": Using, "fallocate": Using, "ftruncate": Using,
	"fstat": Using, "getdents64": Using, "copy_file_range": Using, "io_uring_enter": Using,
}

// pathArgument says which argument of a call is a path.
var pathArgument = map[string]int{
	"open": 0, "stat": 0, "lstat": 0, "access": 0, "statfs": 0, "unlink": 0, "rename": 0, "mkdir": 0, "readlink": 0, "execve": 0,
	"openat": 1, "openat2": 1, "newfstatat": 1, "fstatat": 1, "statx": 1, "faccessat": 1, "faccessat2": 1,
	"unlinkat": 1, "renameat": 1, "renameat2": 1, "mkdirat": 1, "readlinkat": 1,
}

// socketCalls names the operations of i386's socketcall.
var socketCalls = map[uint64]string{3: "connect", 5: "accept", 9: "send", 10: "recv", 11: "sendto", 12: "recvfrom", 16: "sendmsg", 17: "recvmsg", 18: "accept4"}

// fileCall describes a call on a path or a descriptor. The wait of any other
// call has no kind.
func (a *Analysis) fileCall(p *Process, t *Thread) *wait {
	name, args := t.Call.Name, t.Call.Args
	if arg, hasPath := pathArgument[name]; hasPath {
		if path := decode.String(p.read(args[arg], unix.PathMax), 0); path != "" {
			return on(stack.Resource{Kind: stack.WaitFile, Path: path})
		}
		return &wait{}
	}
	fd := int32(args[0])
	if operation, known := socketCalls[args[0]]; known && name == "socketcall" {
		name = operation
		fd = int32(decode.Uint(p.read(args[1], 4), 0, 4))
	}
	direction, hasFile := firstArgumentIsFile[name]
	if !hasFile {
		return &wait{}
	}
	w := a.file(p, t.TID, Polled{FD: int(fd), Direction: direction})
	w.Syscall = name
	return w
}

// file describes a wait on a descriptor of a thread.
func (a *Analysis) file(p *Process, tid int, polled Polled) *wait {
	d := Descriptor{p.PID, tid, polled.FD}
	var f File
	if a.kernel != nil {
		f = a.kernel.File(d)
	}
	var w *wait
	switch f.Kind {
	case NamedFile:
		w = on(stack.Resource{Kind: stack.WaitFile, Path: f.Name})
	case SocketFile:
		w = a.socket(d, f)
	case PipeFile:
		w = a.pipe(d, f, polled.Direction)
	default:
		w = on(stack.Resource{Kind: stack.WaitDescriptor, Type: f.Name})
	}
	w.Descriptor = &polled.FD
	return w
}

func (a *Analysis) socket(d Descriptor, f File) *wait {
	resource, peer := a.kernel.Socket(d, f)
	w := on(resource)
	if peer.Kind == SocketFile {
		// The wait is not exclusive, since the socket itself may have a timeout.
		w.Holders = a.holders(d, holding{file: peer, kind: stack.WaitSocket}, func() []int {
			return openingProcesses(a.facts.openers(d.PID, peer), func(Opener) bool { return true })
		}).parties
	}
	return w
}

func (a *Analysis) pipe(d Descriptor, f File, direction Direction) *wait {
	resource := stack.Resource{Kind: stack.WaitPipe, Inode: f.Inode}
	var otherEnd func(Opener) bool
	switch direction {
	case Reading:
		resource.Kind = stack.WaitPipeData
		otherEnd = func(o Opener) bool { return o.Writes }
	case Writing:
		resource.Kind = stack.WaitPipeRoom
		otherEnd = func(o Opener) bool { return o.Reads }
	default:
		return on(resource)
	}
	h := a.holders(d, holding{file: f, kind: resource.Kind}, func() []int {
		return openingProcesses(a.facts.openers(d.PID, f), otherEnd)
	})
	w := heldBy(resource, h.parties...)
	w.doubt = func() Doubt {
		// A signal handler commonly writes to a pipe of its own process.
		if direction == Reading && h.own && a.facts.status(d.PID).hasHandler() {
			return GraveDoubt
		}
		return h.doubt()
	}
	return w
}

// openingProcesses returns the processes of the openers that count, each once.
func openingProcesses(openers []Opener, counts func(Opener) bool) []int {
	var pids []int
	for _, o := range openers {
		if counts(o) {
			pids = append(pids, o.PID)
		}
	}
	return slices.Compact(pids)
}

// holders returns who could end a wait for a file. It calls find once for all
// the threads of a process that wait in the same way.
func (a *Analysis) holders(d Descriptor, key holding, find func() []int) holders {
	key.pid = d.PID
	return remember(a.facts.holders, key, func() holders {
		pids := find()
		return holders{
			parties: a.parties(pids),
			own:     slices.Contains(pids, d.PID),
			doubt: sync.OnceValue(func() Doubt {
				// make, for one, waits on its job server's pipe until a child exits.
				status := a.facts.status(d.PID)
				if status.mayWake() || status.catches(unix.SIGCHLD) && a.facts.children(d.PID).mayExceed(0) {
					return GraveDoubt
				}
				return a.kernel.Unseen(d, key.file, append(pids, d.PID))
			}),
		}
	})
}

func (b brood) mayExceed(count int) bool { return len(b.pids) > count || !b.complete }
