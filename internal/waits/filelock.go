package waits

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
	"gostack/internal/procfs"
	"gostack/stack"
)

// A fileLock is a lock that is held or wanted.
type fileLock struct {
	kind        string // FLOCK, POSIX or OFDLCK
	exclusive   bool
	first, last int64
}

func (l fileLock) conflicts(other fileLock) bool {
	return (l.kind == "FLOCK") == (other.kind == "FLOCK") && (l.exclusive || other.exclusive) && l.first <= other.last && other.first <= l.last
}

// parseLocks reads the locks in an fdinfo file, such as
// "lock: 1: FLOCK ADVISORY WRITE 4242 08:01:1234 0 EOF".
func parseLocks(info string) (locks []fileLock) {
	for line := range strings.Lines(info) {
		if f := strings.Fields(line); len(f) == 9 && f[0] == "lock:" && f[2] != "LEASE" {
			l := fileLock{kind: f[2], exclusive: f[4] == "WRITE", last: math.MaxInt64}
			l.first, _ = strconv.ParseInt(f[7], 10, 64)
			if last, err := strconv.ParseInt(f[8], 10, 64); err == nil {
				l.last = last
			}
			locks = append(locks, l)
		}
	}
	return locks
}

// wantedLock reads the request. It is inexact if its range is relative.
func (p *Process) wantedLock(call arch.Syscall) (lock fileLock, exact, isLock bool) {
	lock = fileLock{kind: "FLOCK", exclusive: call.Args[1]&unix.LOCK_EX != 0, last: math.MaxInt64}
	if call.Name == "flock" {
		return lock, true, true
	}
	const setWait, setWait64, setWaitOFD = 7, 14, 38
	a := p.Source.Arch()
	size, at := 8, uint64(8)
	if a == arch.I386 {
		at = 4
	}
	switch lock.kind = "POSIX"; int32(call.Args[1]) {
	case setWait:
		size, at = a.Word, uint64(a.Word)
	case setWait64:
	case setWaitOFD:
		lock.kind = "OFDLCK"
	default:
		return lock, false, false
	}
	data := p.read(call.Args[2], int(at)+2*size)
	c := decode.At(data, at)
	start, length := c.Int(size), c.Int(size)
	lock.exclusive = decode.Uint(data, 0, 2) == unix.F_WRLCK
	if exact = !c.Failed && decode.Uint(data, 2, 2) == unix.SEEK_SET && length >= 0; exact {
		if lock.first = start; length > 0 {
			lock.last = start + length - 1
		}
	}
	return lock, exact, true
}

func (a *Analysis) fileLock(p *Process, t *Thread, w *wait) {
	fd := int(int32(t.Call.Args[0]))
	wanted, exact, isLock := p.wantedLock(t.Call)
	if !isLock || p.live == nil {
		a.file(p, t, w, fd, using)
		return
	}
	link := p.live.Tasks.Link(fdPath(t.TID, "fd", fd))
	own := p.live.Tasks.Text(fdPath(t.TID, "fdinfo", fd))
	var holders []stack.Party
	for _, f := range a.openFiles().named(link) {
		info := procfs.Root.Text(f.path("fdinfo"))
		// The same path may be another file, in another mount namespace.
		if procfs.Fields(info).Get("ino") != procfs.Fields(own).Get("ino") {
			continue
		}
		for _, held := range parseLocks(info) {
			// A lock does not block its own process or, if it is an OFD lock,
			// the descriptors that share it.
			ours := held.kind == wanted.kind && (held.kind == "POSIX" && f.pid == p.PID || held.kind != "POSIX" && slices.Contains(parseLocks(own), held))
			if held.conflicts(wanted) && !ours {
				holders = addParty(holders, f.pid)
			}
		}
	}
	a.held(w, p, "the lock on "+link, ", held by ", holders)
	w.exclusive = w.exclusive && exact && a.openFiles().complete(p.PID, holders)
}
