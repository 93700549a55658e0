package waits

import (
	"math"
	"slices"

	"golang.org/x/sys/unix"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
	"gostack/stack"
)

// A FileLock is a lock that is held or wanted, on the bytes from First to Last.
type FileLock struct {
	Kind        LockKind
	Exclusive   bool
	First, Last int64
}

// A LockKind is a way to lock a file.
type LockKind uint8

// A POSIX lock belongs to a process, and the others to an open file.
const (
	Flock LockKind = iota + 1
	POSIXLock
	OFDLock
)

func (l FileLock) conflicts(other FileLock) bool {
	sameFamily := (l.Kind == Flock) == (other.Kind == Flock)
	overlap := l.First <= other.Last && other.First <= l.Last
	return sameFamily && overlap && (l.Exclusive || other.Exclusive)
}

// wantedLock reads a request, whose Kind is 0 if the call asks for no lock. If
// its range is relative, it is taken for the whole file, and is not exact.
func (p *Process) wantedLock(call arch.Syscall) (lock FileLock, exact bool) {
	lock.Last = math.MaxInt64
	if call.Name == "flock" {
		lock.Kind = Flock
		lock.Exclusive = call.Args[1]&unix.LOCK_EX != 0
		return lock, true
	}
	const setWait, setWait64, setWaitOFD = 7, 14, 38
	target := p.Image.Arch()
	offsetSize, startAt := 8, 8
	if target == arch.I386 {
		startAt = 4
	}
	switch int32(call.Args[1]) {
	case setWait:
		lock.Kind = POSIXLock
		offsetSize, startAt = target.Word, target.Word
	case setWait64:
		lock.Kind = POSIXLock
	case setWaitOFD:
		lock.Kind = OFDLock
	default:
		return lock, false
	}
	data := p.read(call.Args[2], startAt+2*offsetSize)
	lock.Exclusive = decode.Uint(data, 0, 2) == unix.F_WRLCK
	c := decode.At(data, uint64(startAt))
	start := c.Int(offsetSize)
	length := c.Int(offsetSize)
	if c.Failed || decode.Uint(data, 2, 2) != unix.SEEK_SET || length < 0 {
		return lock, false
	}
	lock.First = start
	if length > 0 {
		lock.Last = start + length - 1
	}
	return lock, true
}

func (a *Analysis) fileLock(p *Process, t *Thread) *wait {
	d := Descriptor{p.PID, t.TID, int(int32(t.Call.Args[0]))}
	wanted, exact := p.wantedLock(t.Call)
	var f File
	if wanted.Kind != 0 && a.kernel != nil {
		f = a.kernel.File(d)
	}
	if f.Kind != NamedFile {
		return a.file(p, t.TID, Polled{FD: d.FD, Direction: Using})
	}
	own := a.facts.info(d)
	key := holding{file: f, kind: stack.WaitFileLock, wanted: wanted, mount: own.Mount, inode: own.Inode}
	if len(own.Locks) > 0 {
		key.through = d
	}
	h := a.holders(d, key, func() []int { return a.lockHolders(f, own, wanted) })
	w := heldBy(stack.Resource{Kind: stack.WaitFileLock, Path: f.Name, Descriptor: &d.FD}, h.parties...)
	w.exclusive = w.exclusive && exact
	w.doubt = h.doubt
	return w
}

// lockHolders returns the processes whose locks block a request that is made
// through a descriptor.
func (a *Analysis) lockHolders(f File, own Info, wanted FileLock) []int {
	lockers := remember(a.facts.lockers, f, func() []Info {
		var infos []Info
		for _, o := range a.facts.openers(own.PID, f) {
			if info := a.facts.info(o.Descriptor); len(info.Locks) > 0 {
				infos = append(infos, info)
			}
		}
		return infos
	})
	var pids []int
	for _, locker := range lockers {
		blocks := func(held FileLock) bool {
			// A lock does not block its own process or open file.
			ours := slices.Contains(own.Locks, held)
			if held.Kind == POSIXLock {
				ours = locker.PID == own.PID
			}
			return held.conflicts(wanted) && (!ours || held.Kind != wanted.Kind)
		}
		// The same path may be another file, in another mount namespace.
		if slices.ContainsFunc(locker.Locks, blocks) && a.kernel.SameFile(own, locker) {
			pids = append(pids, locker.PID)
		}
	}
	return slices.Compact(pids)
}
