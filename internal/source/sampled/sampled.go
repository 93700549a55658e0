// Package sampled is a process as perf's records show it: mappings, and the files
// behind them. The process may be long gone. It has no threads to capture, since
// each sample brings its own registers and stack.
package sampled

import (
	"context"
	"errors"
	"iter"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
	"gostack/internal/source"
	"gostack/internal/source/rootfs"
)

// A Store has what the records of one process only refer to.
type Store interface {
	// Files offers the files that may be behind a mapping. buildID is "" unless the
	// mapping's record had one. There is no header in memory to check a file against,
	// so the store must do that, and mark the right one as Same.
	Files(m *source.Mapping, buildID string) iter.Seq[source.Candidate]
	// VDSO returns the kernel's library for an architecture, or nil.
	VDSO(a *arch.Arch) []byte
	// Root returns the file system as the process saw it, or nil.
	Root() *rootfs.Root
	// Live returns the process itself, if it was there to be opened.
	Live() (source.Image, bool)
}

// A Process is one image of a sampled process.
type Process struct {
	// Layout may be replaced between two samples.
	Layout Layout
	arch   *arch.Arch
	store  Store
}

// New returns a process with some mappings.
func New(a *arch.Arch, layout Layout, store Store) *Process {
	return &Process{Layout: layout, arch: a, store: store}
}

// Image returns the process as a source.
func (p *Process) Image() source.Image {
	live, _ := p.store.Live()
	return source.Image{Memory: p, Threads: noThreads{live.Threads}, Kernel: live.Kernel}
}

// Arch implements source.Memory.
func (p *Process) Arch() *arch.Arch { return p.arch }

// Entry implements source.Memory. No record has it.
func (p *Process) Entry() uint64 {
	if live, open := p.store.Live(); open {
		return live.Entry()
	}
	return 0
}

// Program implements source.Memory. No record says which file it is.
func (p *Process) Program() string {
	if live, open := p.store.Live(); open {
		return live.Program()
	}
	return ""
}

// Mappings implements source.Memory.
func (p *Process) Mappings() (source.Mappings, error) { return p.Layout.Mappings, nil }

// Root implements source.Memory.
func (p *Process) Root() *rootfs.Root { return p.store.Root() }

// Files implements source.Memory.
func (p *Process) Files(m *source.Mapping) iter.Seq[source.Candidate] {
	return p.store.Files(m, p.Layout.buildIDs[m.Inode])
}

// ReadAt implements source.Memory. A sample is older than what a live process
// shows now, when another library may be at the same address. So whatever a
// file can answer is read from the file.
func (p *Process) ReadAt(b []byte, addr uint64) int {
	m := p.Layout.Mappings.Find(addr)
	if m != nil && m.Inode != 0 && !m.Write {
		if n := p.readFile(b[:min(uint64(len(b)), m.End-addr)], m, addr); n > 0 {
			return n
		}
	}
	if live, open := p.store.Live(); open {
		if n := live.ReadAt(b, addr); n > 0 {
			return n
		}
	}
	if m != nil && m.Path == "[vdso]" {
		return copy(b, decode.From(p.store.VDSO(p.arch), addr-m.Start))
	}
	return 0
}

func (p *Process) readFile(b []byte, m *source.Mapping, addr uint64) int {
	for candidate := range p.Files(m) {
		if candidate.Err != nil {
			continue
		}
		n := 0
		if candidate.Same {
			n, _ = candidate.File.ReadAt(b, int64(m.Offset+addr-m.Start)) // The count says how far it got.
		}
		_ = candidate.File.Close()
		if candidate.Same {
			return n
		}
	}
	return 0
}

// noThreads has the live process's threads, if it is there, only for their ids.
type noThreads struct{ live source.Threads }

func (noThreads) TIDs() ([]int, error) { return nil, nil }

func (t noThreads) InnerID(tid int) int {
	if t.live == nil {
		return tid
	}
	return t.live.InnerID(tid)
}

func (noThreads) Capture(context.Context, *source.Plan) error {
	return errors.New("a sampled process has no threads to capture")
}
