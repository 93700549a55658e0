package symbols

import (
	"fmt"
	"runtime"
	"sync"

	"gostack/internal/delve"
	"gostack/internal/module"
)

// helpers keeps delve's processes, one for each file, between their batches.
// It points to no file, so that a file can go while its helper is idle.
type helpers struct {
	mu     sync.Mutex
	idle   map[helperID]*delve.Client
	lastID helperID
}

type helperID uint64

func (h *helpers) newID() helperID {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastID++
	return h.lastID
}

// take hands an idle process over to the caller, or returns nil.
func (h *helpers) take(id helperID) *delve.Client {
	h.mu.Lock()
	defer h.mu.Unlock()
	client := h.idle[id]
	delete(h.idle, id)
	return client
}

func (h *helpers) keep(id helperID, client *delve.Client) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.idle == nil {
		h.idle = map[helperID]*delve.Client{}
	}
	h.idle[id] = client
}

func (h *helpers) closeOne(id helperID) {
	if client := h.take(id); client != nil {
		client.Close()
	}
}

func (h *helpers) closeAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, client := range h.idle {
		client.Close()
	}
	clear(h.idle)
}

// askDelve starts the file's helper process if it has none.
func (r *resolver) askDelve(debug *module.Object, addresses []uint64) ([]delve.Position, error) {
	if r.helper == 0 {
		r.helper = r.helpers.newID()
		runtime.AddCleanup(r, r.helpers.closeOne, r.helper)
	}
	client := r.helpers.take(r.helper)
	if client == nil {
		handle, err := debug.Reopen()
		if err != nil {
			return nil, err
		}
		client, err = delve.Start(handle, nil)
		_ = handle.Close()
		if err != nil {
			return nil, err
		}
	}
	defer r.helpers.keep(r.helper, client)
	return client.Positions(addresses)
}

// fromDelve replaces the function and the innermost line with BinaryInfo's.
// That exports no tree of inlined calls, so those stay as they are. It reports
// whether delve answered.
func (r *resolver) fromDelve(lookups []*lookup) bool {
	debug := r.file.Debug()
	if !debug.HasDWARF() || !debug.OnDisk() {
		return false
	}
	addresses := make([]uint64, len(lookups))
	for i, l := range lookups {
		addresses[i] = l.addr
	}
	positions, err := r.askDelve(debug, addresses)
	if err != nil {
		r.file.Warn(fmt.Errorf("%w; using the default symbolizer for it", err))
		return false
	}
	for i, p := range positions[:min(len(positions), len(lookups))] {
		calls := lookups[i].calls
		outermost := &calls[len(calls)-1]
		// delve knows a C++ function by its bare name, and a C one by its internal alias.
		if p.Function != "" && (outermost.Function == "" || lookups[i].isGo) {
			outermost.Function = p.Function
		}
		if p.Line > 0 {
			calls[0].File, calls[0].Line = p.File, p.Line
		}
	}
	return true
}
