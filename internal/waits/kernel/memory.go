package kernel

import (
	"bytes"
	"slices"
	"strings"

	"gostack/internal/arch"
	"gostack/internal/procfs"
	"gostack/internal/source"
	"gostack/internal/source/live"
	"gostack/internal/waits"
)

// An image is a live process that is open only while it is the kernel's
// current one, so that any number fit under a limit on descriptors.
type image struct {
	kernel *Kernel
	pid    int
	arch   *arch.Arch
}

// Image returns a process as an image that holds no descriptor.
func (k *Kernel) Image(pid int, a *arch.Arch) waits.Image { return image{k, pid, a} }

// Borrow implements waits.Kernel.
func (k *Kernel) Borrow(pid int) (waits.Image, source.Mappings) {
	p := k.open(pid)
	if p == nil {
		return nil, nil
	}
	mappings, err := p.Mappings()
	if err != nil {
		return nil, nil
	}
	return k.Image(pid, p.Arch()), mappings
}

// open makes a process the current one. It returns nil if it cannot.
func (k *Kernel) open(pid int) *live.Process {
	if k.current == nil || k.current.PID != pid {
		k.Close()
		k.current, _ = live.Open(pid) // what cannot be read is unknown
	}
	return k.current
}

func (i image) Arch() *arch.Arch { return i.arch }

func (i image) TIDs() ([]int, error) { return procfs.Root.Numbers(procfs.Path(i.pid, "task")) }

func (i image) ReadAt(data []byte, addr uint64) int {
	if p := i.kernel.open(i.pid); p != nil {
		return p.ReadAt(data, addr)
	}
	return 0
}

func (i image) InnerID(tid int) int {
	if p := i.kernel.open(i.pid); p != nil {
		return p.InnerID(tid)
	}
	return 0
}

// Sharer implements waits.Kernel.
func (k *Kernel) Sharer(tid int, m *source.Mapping) int {
	pid, err := live.Leader(tid)
	if err != nil || !shares(pid, m) {
		return 0
	}
	return pid
}

// sharedMemory is a mapped file, as seen from a PID namespace.
type sharedMemory struct {
	namespace     string
	device, inode uint64
}

// SharedAbroad implements waits.Kernel.
func (k *Kernel) SharedAbroad(pid int, m *source.Mapping) bool {
	key := sharedMemory{pidNamespace(pid), m.Device, m.Inode}
	abroad, known := k.abroad[key]
	if known {
		return abroad
	}
	// A robust mutex looks shared even in a program's own data, which is not.
	abroad = shares(pid, m) && slices.ContainsFunc(procfs.UserPIDs(), func(other int) bool {
		namespace := pidNamespace(other)
		return k.ctx.Err() != nil || namespace != "" && namespace != key.namespace && shares(other, m)
	})
	k.abroad[key] = abroad
	return abroad
}

func pidNamespace(pid int) string { return procfs.Root.Link(procfs.Path(pid, "ns/pid")) }

// shares reports whether a process has a shared mapping of the same file as m.
func shares(pid int, m *source.Mapping) bool {
	maps, _ := procfs.Root.Read(procfs.Path(pid, "maps"))
	return slices.ContainsFunc(sharedMappings(maps), func(other source.Mapping) bool {
		return other.Inode == m.Inode && other.Device == m.Device
	})
}

func sharedMappings(maps []byte) source.Mappings {
	var shared []byte
	for line := range bytes.Lines(maps) {
		if fields := bytes.SplitN(line, []byte(" "), 3); len(fields) == 3 && strings.HasSuffix(string(fields[1]), "s") {
			shared = append(shared, line...)
		}
	}
	return source.ParseMaps(shared)
}
