// Package hotspot is the plug for the HotSpot VM of Java 8 to 25, on x86-64 and
// arm64. It reads the VM from outside, by the tables that every build exports,
// so it needs no attach and no safepoint. docs/java.md has its rules.
package hotspot

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"gostack/internal/arch"
	"gostack/internal/module"
	"gostack/internal/runtimes"
	"gostack/internal/runtimes/hotspot/javathread"
	"gostack/internal/runtimes/hotspot/vmstructs"
	"gostack/internal/source"
	"gostack/internal/target/trace"
	"gostack/stack"
)

// Language is that of all frames of the VM.
const Language = stack.Java

// oldest is the first release of Java that can be read.
const oldest = 8

// A vm is one HotSpot in a process, once it has started. It never changes.
type vm struct {
	*vmstructs.Tables
	// read is safe for concurrent use, but lacks the constants that a core leaves out.
	read   vmstructs.Read
	arch   *arch.Arch
	thread threadLayout
	// unloadCounter changes when classes are unloaded.
	unloadCounter vmstructs.Field
	// threads is nil if its objects cannot be read.
	threads *javathread.Reader
}

type plug struct {
	runtimes.Absent
	process runtimes.Process

	// Hold uses these, beside the other methods. Both are nil until the VM has started.
	vm     atomic.Pointer[vm]
	census atomic.Pointer[census]

	// metadata is nil until then too.
	metadata *metadata
	// crossed has the frames that the latest walk asked about, by their pc and sp.
	crossed map[position]crossed
	// depth is the most frames in a stack.
	depth int

	// library is the module that has the VM, or nil.
	library *module.Module
	// refused is set once the user has been told that this VM cannot be read.
	refused bool
	// searched is set once the VM has been looked for in all large modules.
	searched bool
	// begun is set from the first round on, and round is the latest.
	begun   bool
	round   runtimes.Round
	batches batches
	// countedFor is when the latest batch began for whose sake there was a census.
	countedFor time.Time
}

// New implements runtimes.Plug.
func New(process runtimes.Process) runtimes.Runtime {
	return &plug{process: process, crossed: map[position]crossed{}, depth: cmp.Or(process.Settings().Depth, maxFrames)}
}

func exports(m *module.Module, symbol string) bool {
	_, found := m.Address(symbol)
	return found
}

// Recognize implements runtimes.Runtime. A process can have only one VM.
func (p *plug) Recognize(m *module.Module) {
	switch {
	case p.refused || p.library != nil:
	case exports(m, vmstructs.Export):
		p.library = m
		p.start()
	case exports(m, "J9_CreateJavaVM"):
		p.refuse(errors.New("its VM is OpenJ9, and only HotSpot can be read"))
	}
}

func (p *plug) refuse(why error) {
	p.refused = true
	p.process.Note("its Java frames are not shown: " + why.Error())
}

// start reads the VM's tables and takes the first census, if the VM has started.
func (p *plug) start() {
	v, err := p.open()
	if err != nil && !errors.Is(err, errNotStarted) {
		p.refuse(err)
	}
	if err != nil {
		return
	}
	p.vm.Store(v)
	p.recount()
}

var errNotStarted = errors.New("the VM has not started yet, or has ended")

func (p *plug) open() (*vm, error) {
	a := p.process.Image().Arch()
	if a != arch.AMD64 && a != arch.ARM64 {
		return nil, errors.New("only a 64-bit VM can be read")
	}
	tables, err := vmstructs.Load(p.process.Space().ReadAt, func(symbol string) uint64 {
		addr, _ := p.library.Address(symbol)
		return addr
	})
	if errors.Is(err, vmstructs.ErrEmpty) {
		return nil, errNotStarted
	}
	if err != nil {
		return nil, unknownLayout(err)
	}
	v := &vm{Tables: tables, read: p.process.Image().ReadAt, arch: a}
	if !tables.Started(v.read) {
		return nil, errNotStarted
	}
	if tables.Version < oldest {
		return nil, fmt.Errorf("its VM is older than Java %d", oldest)
	}
	need := tables.Need()
	v.thread = findThreadLayout(need)
	p.metadata = newMetadata(need, a, source.Span{Start: p.library.Start, End: p.library.End}, p.process.Space().ReadAt)
	v.unloadCounter = p.metadata.counter
	if err := cmp.Or(need.Err(), p.metadata.check()); err != nil {
		return nil, unknownLayout(err)
	}
	v.threads = p.openThreads(tables)
	return v, nil
}

func unknownLayout(why error) error {
	return fmt.Errorf("this gostack does not know the layout of its VM: %w", why)
}

// Begin implements runtimes.Runtime.
func (p *plug) Begin(round runtimes.Round) {
	p.round = round
	if threads := p.threads(); threads != nil {
		threads.Begin(round)
	}
	switch {
	case p.library == nil && !p.begun && p.hasCodeCache():
		// A VM that is known from the first capture on needs no second one, which would be of another instant.
		p.search()
	case p.library == nil || p.refused:
	case p.vm.Load() == nil:
		p.start()
	case !round.Repeated:
		p.recount()
	}
	p.begun = true
	p.beginBatch()
}

// hasCodeCache reports whether the process has memory that a JIT writes and runs.
func (p *plug) hasCodeCache() bool {
	return slices.ContainsFunc(p.process.Space().Mappings(), func(m source.Mapping) bool { return m.Exec && m.Write && m.Inode == 0 })
}

// Notice implements runtimes.Runtime.
func (p *plug) Notice(tid int, walked *trace.Trace) bool {
	generated := slices.ContainsFunc(walked.Places, func(place trace.Place) bool { return place.Module == nil })
	if generated {
		p.search()
	}
	if p.library == nil || p.refused {
		return false
	}
	if p.vm.Load() == nil {
		if !p.round.Repeated {
			p.process.Note("its Java frames are not shown: " + errNotStarted.Error())
		}
		return false
	}
	if threads := p.threads(); threads != nil {
		threads.Notice(tid, walked)
	}
	if !p.round.Repeated && p.callsExit(walked) {
		p.process.Note("its VM is exiting, so Java's frames are only those that its threads have left")
	}
	// The thread may have been captured before the VM was found, or be newer than the census.
	id := p.census.Load().innerIDs.Of(p.process, tid)
	if p.stands(p.census.Load(), id) {
		return true
	}
	return generated && p.stands(p.recount(), id)
}

// callsExit reports whether a stack is in the C library's exit. The VM leaves that call to a thread that is not Java's.
func (p *plug) callsExit(walked *trace.Trace) bool {
	return slices.ContainsFunc(walked.Places, func(place trace.Place) bool {
		name, _, _ := p.process.Space().Function(place.Lookup())
		return name == "exit"
	})
}

// search looks for the VM once in all libraries, since the stack of a thread in generated code may lead to none.
func (p *plug) search() {
	if p.searched || p.library != nil {
		return
	}
	p.searched = true
	// Even a minimal VM has more code than this, and few other libraries do.
	const leastCode = 2 << 20
	space := p.process.Space()
	for _, mapping := range space.Mappings() {
		if !mapping.Exec || mapping.Inode == 0 || mapping.End-mapping.Start < leastCode {
			continue
		}
		if m := space.At(mapping.Start); m != nil {
			p.Recognize(m)
		}
	}
}

// NameCode implements runtimes.Runtime.
func (p *plug) NameCode(addr uint64) string {
	p.search()
	switch {
	case p.vm.Load() != nil:
		return p.metadata.nameOf(addr)
	case p.library != nil && !p.refused && p.process.Image().Kernel != nil:
		// A VM runs some stubs while it starts, of which no perf map will tell.
		return "[stub]"
	}
	return ""
}

// HeldIn implements runtimes.Runtime.
func (p *plug) HeldIn(m *module.Module) string {
	if exports(m, vmstructs.Export) {
		return "Java"
	}
	return ""
}

// Hold implements runtimes.Runtime.
func (p *plug) Hold(t *source.Thread) runtimes.Reading {
	c := p.census.Load()
	if c == nil {
		return nil
	}
	id := c.innerIDs.Of(p.process, t.TID)
	if !p.stands(c, id) {
		return nil
	}
	v := p.vm.Load()
	r := &reading{plug: p, vm: v, tid: t.TID, thread: c.byID[id]}
	r.hold(t)
	return r
}
