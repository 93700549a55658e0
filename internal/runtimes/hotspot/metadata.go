package hotspot

import (
	"errors"
	"slices"
	"time"

	"gostack/internal/arch"
	"gostack/internal/runtimes/hotspot/vmstructs"
	"gostack/internal/source"
)

// maxRemembered bounds the methods and the code addresses that a long profile remembers.
const maxRemembered = 1 << 16

// metadata reads the VM's code and methods, after the thread has been let go.
// The VM frees and reuses both, so what is remembered is checked again in each
// look, and a look never begins before the capture that it explains.
type metadata struct {
	*vmstructs.Tables
	arch *arch.Arch
	// library is the VM's own code.
	library source.Span
	// read also finds the constants that a core leaves out, and m caches it for one look.
	read vmstructs.Read
	m    *vmstructs.Memory

	code        codeLayout
	scope       scopeLayout
	method      methodLayout
	anchor      anchorLayout
	interpreter interpreter

	// returnBarrier is that stub's address, once a frame has been seen to return there.
	returnBarrier uint64

	// look counts the looks, and lookedAt is when the latest began.
	look     int
	lookedAt time.Time
	// unloads is what the counter of unloaded classes had when the methods were read.
	counter vmstructs.Field
	unloads uint64

	methods map[uint64]*method
	blobs   map[uint64]*blob
	sites   map[uint64]*site
}

func newMetadata(need *vmstructs.Needs, a *arch.Arch, library source.Span, read vmstructs.Read) *metadata {
	d := &metadata{Tables: need.Tables, arch: a, library: library, read: read, m: vmstructs.NewMemory(read)}
	d.code = findCodeLayout(need, d.m)
	d.scope = findScopeLayout(need)
	d.method = findMethodLayout(need)
	d.anchor = findAnchorLayout(need)
	d.interpreter = findInterpreter(need, d.m, a)
	d.counter = findUnloadCounter(need.Tables, d.m)
	d.forget()
	return d
}

// check tests the layout against what must hold in any VM.
func (d *metadata) check() error {
	if d.code.heapAt(d.interpreter.callStubReturn) == nil || d.blobAt(d.interpreter.Start) == nil {
		return errors.New("its interpreter is not where its tables say")
	}
	if !slices.ContainsFunc(d.interpreter.codelets, func(c codelet) bool { return c.kind == returnCodelet }) {
		return errors.New("its interpreter has other parts than those of Java 8 to 25")
	}
	return nil
}

func (d *metadata) forget() {
	d.methods = map[uint64]*method{}
	d.blobs = map[uint64]*blob{}
	d.sites = map[uint64]*site{}
}

// lookAfter makes sure that nothing is believed which was last read before some time.
func (d *metadata) lookAfter(captured time.Time) {
	if d.lookedAt.After(captured) {
		return
	}
	d.look++
	d.lookedAt = time.Now()
	d.m.Forget()
	unloads := d.read.Static(d.counter)
	if unloads != d.unloads || len(d.methods)+len(d.sites) > maxRemembered {
		d.unloads = unloads
		d.forget()
	}
}

// findUnloadCounter returns a number that changes before the memory of a class
// is reused: jstat's count of unloaded classes, or else that of collections.
func findUnloadCounter(t *vmstructs.Tables, m *vmstructs.Memory) vmstructs.Field {
	const mostCounters = 4096
	length, name := t.Field("PerfDataEntry::entry_length"), t.Field("PerfDataEntry::name_offset")
	prologue := m.Static(t.Field("PerfMemory::_prologue"))
	entry := prologue + m.Get(prologue, t.Field("PerfDataPrologue::entry_offset"))
	for range min(m.Get(prologue, t.Field("PerfDataPrologue::num_entries")), mostCounters) {
		if m.CString(entry+m.Get(entry, name)) == "java.cls.unloadedClasses" {
			return vmstructs.Field{Offset: entry + m.Get(entry, t.Field("PerfDataEntry::data_offset")), Size: 8, Found: true}
		}
		entry += m.Get(entry, length)
	}
	collections := t.Field("CollectedHeap::_total_collections")
	collections.Offset += m.Static(t.Field("Universe::_collectedHeap"))
	return collections
}
