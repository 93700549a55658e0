package waits

import (
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gostack/internal/format/decode"
	"gostack/internal/procfs"
	"gostack/stack"
)

func fdPath(tid int, dir string, fd int) string {
	return strconv.Itoa(tid) + "/" + dir + "/" + strconv.Itoa(fd)
}

// A direction is what a call does with its descriptor.
type direction uint8

const (
	using direction = iota + 1
	reading
	writing
)

var firstArgumentIsFile = map[string]direction{
	"read": reading, "readv": reading, "pread64": reading, "preadv": reading, "preadv2": reading,
	"recv": reading, "recvfrom": reading, "recvmsg": reading, "recvmmsg": reading,
	"write": writing, "writev": writing, "pwrite64": writing, "pwritev": writing, "pwritev2": writing,
	"send": writing, "sendto": writing, "sendmsg": writing, "sendmmsg": writing,
	"accept": using, "accept4": using, "connect": using, "sendfile": using, "splice": using, "ioctl": using,
	"fsync": using, "fdatasync": using, "sync_file_range": using, "fallocate": using, "ftruncate": using,
	"fstat": using, "getdents64": using, "copy_file_range": using, "io_uring_enter": using,
}

// pathArgument says which argument of a call is a path.
var pathArgument = map[string]int{
	"open": 0, "stat": 0, "lstat": 0, "access": 0, "statfs": 0, "unlink": 0, "rename": 0, "mkdir": 0, "readlink": 0, "execve": 0,
	"openat": 1, "openat2": 1, "newfstatat": 1, "fstatat": 1, "statx": 1, "faccessat": 1, "faccessat2": 1,
	"unlinkat": 1, "renameat": 1, "renameat2": 1, "mkdirat": 1, "readlinkat": 1,
}

// socketCalls names the operations of i386's socketcall.
var socketCalls = map[uint64]string{3: "connect", 5: "accept", 9: "send", 10: "recv", 11: "sendto", 12: "recvfrom", 16: "sendmsg", 17: "recvmsg", 18: "accept4"}

func (a *Analysis) descriptor(p *Process, t *Thread, w *wait) {
	name, fd := t.Call.Name, int(int32(t.Call.Args[0]))
	if operation := socketCalls[t.Call.Args[0]]; name == "socketcall" && operation != "" {
		name, w.Syscall, fd = operation, operation, int(int32(decode.Uint(p.read(t.Call.Args[1], 4), 0, 4)))
	}
	if arg, ok := pathArgument[name]; ok {
		if path := decode.String(p.read(t.Call.Args[arg], unix.PathMax), 0); path != "" {
			w.Object = "file " + path
		}
		return
	}
	if way := firstArgumentIsFile[name]; way != 0 {
		a.file(p, t, w, fd, way)
	}
}

func (p *Process) read(addr uint64, n int) []byte {
	data := make([]byte, n)
	return data[:p.Source.ReadAt(data, addr)]
}

// file describes an open file.
func (a *Analysis) file(p *Process, t *Thread, w *wait, fd int, way direction) {
	link := ""
	if p.live != nil {
		link = p.live.Tasks.Link(fdPath(t.TID, "fd", fd))
	}
	kind, inode, _ := strings.Cut(strings.TrimSuffix(link, "]"), ":[")
	switch {
	case link == "":
		w.Object = "descriptor " + strconv.Itoa(fd)
	case link[0] == '/':
		w.Object = "file " + link
	case kind == "socket":
		w.Object = a.socket(p, procfs.Path(p.PID, "task/"+fdPath(t.TID, "fd", fd)), inode)
	case kind != "pipe":
		w.Object = fmt.Sprintf("%s (descriptor %d)", strings.Trim(strings.TrimPrefix(link, "anon_inode:"), "[]"), fd)
	case way == writing:
		a.pipe(p, w, link, "room in pipe "+inode, ", read by ", unix.S_IRUSR)
	case way == reading:
		a.pipe(p, w, link, "data in pipe "+inode, ", written by ", unix.S_IWUSR)
	default:
		w.Object = "pipe " + inode
	}
}

func (a *Analysis) pipe(p *Process, w *wait, link, subject, joint string, otherEnd uint32) {
	var parties []stack.Party
	for _, f := range a.openFiles().named(link) {
		if f.mode()&otherEnd != 0 {
			parties = addParty(parties, f.pid)
		}
	}
	a.held(w, p, subject, joint, parties)
	w.exclusive = w.exclusive && a.openFiles().complete(p.PID, parties)
}

// addParty adds a process to a list that is in order of id.
func addParty(parties []stack.Party, pid int) []stack.Party {
	if n := len(parties); n > 0 && parties[n-1].PID == pid {
		return parties
	}
	return append(parties, stack.Party{PID: pid})
}

// multiplexer describes the calls that wait on many descriptors.
func (a *Analysis) multiplexer(p *Process, t *Thread, w *wait) bool {
	args := t.Call.Args
	var fds []polled
	switch t.Call.Name {
	case "epoll_wait", "epoll_pwait", "epoll_pwait2":
		// Listing what it watches would hold a lock that the target needs.
		w.Object, w.Timed = fmt.Sprintf("events on epoll descriptor %d", int32(args[0])), int32(args[3]) >= 0
		if t.Call.Name == "epoll_pwait2" {
			w.Timed = args[3] != 0
		}
		return true
	case "poll", "ppoll":
		w.Timed = t.Call.Name == "poll" && int32(args[2]) >= 0 || t.Call.Name == "ppoll" && args[2] != 0
		fds = p.pollList(args[0], args[1])
	case "select", "pselect6":
		w.Timed = args[4] != 0
		fds = append(p.selectList(args[1], args[0], reading), p.selectList(args[2], args[0], writing)...)
	default:
		return false
	}
	const most = 3
	var objects []string
	for _, fd := range fds[:min(len(fds), most)] {
		var one wait
		a.file(p, t, &one, fd.number, fd.way)
		objects = append(objects, one.Object)
	}
	if len(fds) > most {
		objects = append(objects, fmt.Sprintf("%d more descriptors", len(fds)-most))
	}
	if w.Object = strings.Join(objects, "; or "); len(fds) == 0 && w.Timed {
		w.Object = "a sleep"
	}
	return true
}

type polled struct {
	number int
	way    direction
}

const maxPolled = 1 << 16

func (p *Process) pollList(addr, count uint64) (fds []polled) {
	for c := decode.At(p.read(addr, 8*int(min(count&0xffffffff, maxPolled))), 0); c.More(); {
		fd, events := c.Int(4), c.Uint(4)
		if way := reading; fd >= 0 {
			if events&unix.POLLIN == 0 {
				way = writing
			}
			fds = append(fds, polled{int(fd), way})
		}
	}
	return fds
}

func (p *Process) selectList(addr, count uint64, way direction) (fds []polled) {
	n := int(min(count&0xffffffff, maxPolled))
	set := p.read(addr, (n+7)/8)
	for fd := range min(n, 8*len(set)) {
		if set[fd/8]>>(fd%8)&1 != 0 {
			fds = append(fds, polled{fd, way})
		}
	}
	return fds
}
