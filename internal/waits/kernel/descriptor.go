package kernel

import (
	"math"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
	"gostack/internal/waits"
)

// descriptorPath returns a descriptor's entry in the directory "fd" or "fdinfo".
func descriptorPath(d waits.Descriptor, dir string) string {
	name := dir + "/" + strconv.Itoa(d.FD)
	if d.TID == d.PID {
		return procfs.Path(d.PID, name)
	}
	return threadPath(d.PID, d.TID, name)
}

// File implements waits.Kernel.
func (k *Kernel) File(d waits.Descriptor) waits.File {
	return parseLink(procfs.Root.Link(descriptorPath(d, "fd")))
}

// parseLink parses the link of a descriptor, such as "pipe:[4242]".
func parseLink(link string) waits.File {
	if link == "" {
		return waits.File{}
	}
	if link[0] == '/' {
		return waits.File{Kind: waits.NamedFile, Name: link}
	}
	kind, number, _ := strings.Cut(strings.TrimSuffix(link, "]"), ":[")
	inode, err := strconv.ParseUint(number, 10, 64)
	switch {
	case err == nil && kind == "pipe":
		return waits.File{Kind: waits.PipeFile, Inode: inode}
	case err == nil && kind == "socket":
		return waits.File{Kind: waits.SocketFile, Inode: inode}
	}
	return waits.File{Kind: waits.OtherFile, Name: strings.Trim(strings.TrimPrefix(link, "anon_inode:"), "[]")}
}

// Info implements waits.Kernel.
func (k *Kernel) Info(d waits.Descriptor) waits.Info {
	info := parseInfo(procfs.Root.Text(descriptorPath(d, "fdinfo")))
	info.PID = d.PID
	return info
}

var lockKinds = map[string]waits.LockKind{"FLOCK": waits.Flock, "POSIX": waits.POSIXLock, "OFDLCK": waits.OFDLock}

// parseInfo parses an fdinfo file, in which a lock is a line such as
// "lock: 1: FLOCK ADVISORY WRITE 4242 08:01:1234 0 EOF".
func parseInfo(text string) waits.Info {
	fields := procfs.Fields(text)
	info := waits.Info{Mount: int(fields.Number("mnt_id")), Inode: fields.Number("ino"), Process: int(fields.Number("Pid"))}
	flags, _ := strconv.ParseUint(fields.Get("flags"), 8, 32)
	info.WriteOnly = flags&unix.O_ACCMODE == unix.O_WRONLY
	if due := fields.Get("it_value"); due != "" {
		info.Remaining = parseTime(due)
		info.Interval = parseTime(fields.Get("it_interval"))
	}
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, "lock:") {
			continue
		}
		f := strings.Fields(line)
		if len(f) != 9 || lockKinds[f[2]] == 0 {
			continue
		}
		lock := waits.FileLock{Kind: lockKinds[f[2]], Exclusive: f[4] == "WRITE", Last: math.MaxInt64}
		lock.First, _ = strconv.ParseInt(f[7], 10, 64)
		if last, err := strconv.ParseInt(f[8], 10, 64); err == nil {
			lock.Last = last
		}
		info.Locks = append(info.Locks, lock)
	}
	return info
}

// SameFile implements waits.Kernel. It does not ask the file system, which may
// be the very thing that hangs.
func (k *Kernel) SameFile(a, b waits.Info) bool {
	if a.Inode != b.Inode {
		return false
	}
	if a.Mount == b.Mount {
		return true
	}
	device := k.device(a)
	return device != "" && device == k.device(b)
}

// device returns the device of a descriptor's file system, or "".
func (k *Kernel) device(info waits.Info) string {
	devices, known := k.devices[info.PID]
	if !known {
		devices = map[int]string{}
		for _, m := range parseMounts(procfs.Root.Text(procfs.Path(info.PID, "mountinfo"))) {
			devices[m.id] = m.device
		}
		k.devices[info.PID] = devices
	}
	return devices[info.Mount]
}
