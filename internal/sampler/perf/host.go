package perf

import (
	"iter"
	"slices"

	"golang.org/x/sys/unix"

	"gostack/internal/arch"
	"gostack/internal/procfs"
	"gostack/internal/sampler/convert"
	"gostack/internal/source"
	"gostack/internal/source/perfring"
	"gostack/internal/source/rootfs"
	"gostack/internal/source/sampled"
	"gostack/internal/target"
)

// A host finds the files of sampled processes. By the time that a sample is
// read, its process may have exited or run another program. Its files are then
// sought by path, in the root of its nearest ancestor that we have seen.
type host struct {
	session   *target.Session
	noArgs    bool
	converter *convert.Converter
	roots     map[int]*rootfs.Root
	// vdsos has the kernel's library, which is the same in all processes of an architecture.
	vdsos map[*arch.Arch][]byte
}

func newHost(session *target.Session, noArgs bool) *host {
	return &host{session: session, noArgs: noArgs, roots: map[int]*rootfs.Root{}, vdsos: map[*arch.Arch][]byte{}}
}

// Args implements convert.Host.
func (h *host) Args(pid int) []string {
	if h.noArgs {
		return nil
	}
	args := procfs.Args(pid)
	if procfs.Root.Text(procfs.Path(pid, "comm")) != h.converter.Name(pid) {
		return nil // They may be those of its next program.
	}
	return args
}

// remember keeps the root of a process, for the sake of its descendants.
func (h *host) remember(pid int) {
	if live, err := h.session.Open(pid); err == nil {
		h.roots[pid] = live.Root()
		live.Kernel.Close()
	}
}

func (h *host) forget(pid int) { delete(h.roots, pid) }

// Store implements convert.Host.
func (h *host) Store(pid int, layout sampled.Layout) (sampled.Store, func()) {
	s := &store{host: h}
	live, err := h.session.Open(pid)
	switch {
	case err != nil:
	case runs(live, layout):
		s.live = live
		h.roots[pid] = live.Root()
	default:
		live.Kernel.Close()
	}
	s.root = h.rootOf(pid)
	return s, s.close
}

// runs reports whether a process still has the program of some mappings.
func runs(live source.Image, layout sampled.Layout) bool {
	program := layout.Mappings.Find(live.Entry())
	return program != nil && program.Path == live.Program() || slices.ContainsFunc(layout.Mappings, func(m source.Mapping) bool {
		return m.Path == "[vdso]" && hasVDSOAt(live, m.Start)
	})
}

func hasVDSOAt(live source.Image, addr uint64) bool {
	auxv, _ := live.Kernel.Proc().Dir.Read("auxv") // Without it, the answer is no.
	return source.Auxv(auxv).Get(source.AuxVDSO) == addr
}

func (h *host) rootOf(pid int) *rootfs.Root {
	const maxAncestors = 64
	for range maxAncestors {
		if root := h.roots[pid]; root != nil {
			return root
		}
		pid = h.converter.Parent(pid)
	}
	return rootfs.Host()
}

// A store is the files of one image.
type store struct {
	host *host
	// live is the zero value if the image had ended.
	live source.Image
	root *rootfs.Root
}

func (s *store) Root() *rootfs.Root { return s.root }

func (s *store) Live() (source.Image, bool) { return s.live, s.live.Memory != nil }

func (s *store) close() {
	if live, open := s.Live(); open {
		live.Kernel.Close()
	}
}

func (s *store) Files(m *source.Mapping, _ string) iter.Seq[source.Candidate] {
	return func(yield func(source.Candidate) bool) {
		if live, open := s.Live(); open {
			for candidate := range live.Files(m) {
				if !yield(candidate) {
					return
				}
			}
		}
		file, err := s.root.Open(m.Path)
		// Overlay and btrfs show another device in a mapping than in stat.
		var info unix.Stat_t
		same := err == nil && unix.Fstat(int(file.Fd()), &info) == nil && info.Ino == m.Inode
		yield(source.Candidate{File: file, Err: err, Same: same})
	}
}

func (s *store) VDSO(a *arch.Arch) []byte {
	if a == perfring.Machine() && s.host.vdsos[a] == nil {
		s.host.vdsos[a] = sampled.OwnVDSO()
	}
	return s.host.vdsos[a]
}
