// Package symbols turns an address into a function, a file, a line and the
// calls that were inlined there. It resolves each address of a file once,
// however many threads and processes share it, and works in the background.
package symbols

import (
	"context"
	"sync"

	"gostack/internal/module"
)

// A Call is a position in a function. Any part may be unknown.
type Call struct {
	Function, File string
	Line           int
	// Wrapper is set for glue that the Go compiler made.
	Wrapper bool
}

// Options are the settings of a Symbolizer.
type Options struct {
	// NoLines takes names from symbol tables alone, and opens no DWARF.
	NoLines    bool
	NoDemangle bool
	// Delve takes functions and lines from delve's proc.BinaryInfo.
	Delve bool
}

// A Symbolizer names addresses. It is safe for concurrent use.
type Symbolizer struct {
	options Options

	mu    sync.Mutex
	files map[*module.File]*resolver
	busy  int
	// idle is closed when busy next falls to 0.
	idle chan struct{}
}

// New returns a Symbolizer.
func New(options Options) *Symbolizer {
	return &Symbolizer{options: options, files: map[*module.File]*resolver{}}
}

// Request starts to resolve a link-time address of a file.
func (s *Symbolizer) Request(file *module.File, addr uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.files[file]
	if r == nil {
		r = &resolver{options: s.options, file: file, calls: map[uint64][]Call{}}
		s.files[file] = r
	}
	if _, requested := r.calls[addr]; requested {
		return
	}
	r.calls[addr], r.queue = nil, append(r.queue, addr)
	if !r.running {
		if r.running, s.busy = true, s.busy+1; s.busy == 1 {
			s.idle = make(chan struct{})
		}
		go s.drain(r)
	}
}

// drain works off one file's queue. Files proceed side by side.
func (s *Symbolizer) drain(r *resolver) {
	for {
		s.mu.Lock()
		batch := r.queue
		if r.queue = nil; len(batch) == 0 {
			if r.running, s.busy = false, s.busy-1; s.busy == 0 {
				close(s.idle)
			}
			s.mu.Unlock()
			return
		}
		s.mu.Unlock()
		r.resolve(batch, func(addr uint64, calls []Call) {
			s.mu.Lock()
			defer s.mu.Unlock()
			r.calls[addr] = calls
		})
	}
}

// Wait waits until every request is resolved. It returns the paths of the
// files that were still being read when ctx ended.
func (s *Symbolizer) Wait(ctx context.Context) (unfinished []string) {
	s.mu.Lock()
	idle := s.idle
	s.mu.Unlock()
	if idle == nil {
		return nil
	}
	select {
	case <-idle:
		return nil
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for file, r := range s.files {
		if r.running {
			unfinished = append(unfinished, file.Path)
		}
	}
	return unfinished
}

// Calls returns what is known so far of a requested address: its calls,
// innermost first, of which all but the last were inlined. It never waits.
func (s *Symbolizer) Calls(file *module.File, addr uint64) []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.files[file]; r != nil {
		return r.calls[addr]
	}
	return nil
}

// Close ends the helper processes of idle files.
func (s *Symbolizer) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.files {
		if !r.running && r.delve != nil {
			r.delve.Close()
			r.delve = nil
		}
	}
}
