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
	// StartLine is the line on which the function is declared.
	StartLine int
	// FunctionOffset is set only for a function without a name. It says where
	// the function starts, counted from the file's first loaded page.
	FunctionOffset uint64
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
	r.calls[addr] = nil
	publish := func(l *lookup) {
		calls := r.present(l)
		s.mu.Lock()
		defer s.mu.Unlock()
		r.calls[l.addr] = calls
	}
	// Names have a stage of their own, so that a deadline in the middle of
	// large DWARF still leaves them.
	s.submit(&r.names, []*lookup{{addr: addr}}, func(batch []*lookup) {
		r.findNames(batch, publish)
		if !s.options.NoLines {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.submit(&r.lines, batch, func(batch []*lookup) { r.findLines(batch, publish) })
		}
	})
}

// A stage is a queue with at most one worker. Stages and files proceed side by side.
type stage struct {
	queue   []*lookup
	running bool
}

// submit needs the lock.
func (s *Symbolizer) submit(to *stage, lookups []*lookup, work func([]*lookup)) {
	if to.queue = append(to.queue, lookups...); to.running {
		return
	}
	if to.running, s.busy = true, s.busy+1; s.busy == 1 {
		s.idle = make(chan struct{})
	}
	go func() {
		for batch := s.take(to); batch != nil; batch = s.take(to) {
			work(batch)
		}
	}()
}

func (s *Symbolizer) take(from *stage) (batch []*lookup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if batch, from.queue = from.queue, nil; batch == nil {
		if from.running, s.busy = false, s.busy-1; s.busy == 0 {
			close(s.idle)
		}
	}
	return batch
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
		if r.names.running || r.lines.running {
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
		if !r.lines.running && r.delve != nil {
			r.delve.Close()
			r.delve = nil
		}
	}
}
