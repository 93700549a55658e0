package hotspot

import (
	"gostack/internal/runtimes/hotspot/vmstructs"

	"gostack/internal/runtimes"
)

// A census is the VM's list of Java threads at one time.
type census struct {
	threads []vmstructs.Thread
	// byID has the address of each JavaThread, by the id that the process has for it.
	byID     map[int]uint64
	innerIDs runtimes.InnerIDs
}

// recount takes a new census.
func (p *plug) recount() *census {
	v := p.vm.Load()
	threads, whole := v.Threads(v.read)
	c := &census{threads: threads, byID: make(map[int]uint64, len(threads))}
	for _, thread := range threads {
		c.byID[thread.TID] = thread.Addr
	}
	if !whole && !p.round.Repeated {
		p.process.Note("some threads may lack their Java frames: the VM's list of threads is broken, or kept changing")
	}
	p.census.Store(c)
	return c
}

// stands reports whether a census has a thread, and its JavaThread is still that thread's.
func (p *plug) stands(c *census, id int) bool {
	v := p.vm.Load()
	return c.byID[id] != 0 && v.TID(v.read, c.byID[id]) == id
}
