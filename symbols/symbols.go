// Package symbols turns an address into a function, a file, a line and the
// calls that were inlined there. It resolves each address of a file once,
// however many threads and processes share it, and works in the background.
package symbols

import (
	"context"
	"maps"
	"slices"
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

// A Symbolizer names addresses. It is safe for concurrent use. What it knows
// of a file goes when the file does.
type Symbolizer struct {
	options   Options
	resolvers module.PerFile[resolver]
	helpers   helpers

	mu sync.Mutex
	// running has the stages that have a worker, each with the path of its file.
	running map[*stage]string
	// idle is closed when the last worker ends.
	idle chan struct{}
}

// New returns a Symbolizer.
func New(options Options) *Symbolizer {
	return &Symbolizer{options: options, running: map[*stage]string{}}
}

// Request starts to resolve a link-time address of a file.
func (s *Symbolizer) Request(file *module.File, addr uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.resolvers.Get(file)
	if r == nil {
		r = &resolver{options: s.options, file: file, helpers: &s.helpers, calls: map[uint64][]Call{}}
		s.resolvers.Set(file, r)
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
	s.submit(file, &r.names, []*lookup{{addr: addr}}, func(batch []*lookup) {
		r.findNames(batch, publish)
		if !s.options.NoLines {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.submit(file, &r.lines, batch, func(batch []*lookup) { r.findLines(batch, publish) })
		}
	})
}

// A stage is a queue with at most one worker. Stages and files proceed side by side.
type stage struct{ queue []*lookup }

// submit queues lookups, and starts a worker if the stage has none. The caller holds the lock.
func (s *Symbolizer) submit(file *module.File, to *stage, lookups []*lookup, work func([]*lookup)) {
	to.queue = append(to.queue, lookups...)
	if _, hasWorker := s.running[to]; hasWorker {
		return
	}
	if len(s.running) == 0 {
		s.idle = make(chan struct{})
	}
	s.running[to] = file.Path
	go func() {
		for batch := s.take(to); batch != nil; batch = s.take(to) {
			work(batch)
		}
	}()
}

// take empties a queue. If it was empty already, the stage's worker must end.
func (s *Symbolizer) take(from *stage) []*lookup {
	s.mu.Lock()
	defer s.mu.Unlock()
	batch := from.queue
	from.queue = nil
	if batch == nil {
		delete(s.running, from)
		if len(s.running) == 0 {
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
	return slices.Compact(slices.Sorted(maps.Values(s.running)))
}

// Calls returns what is known so far of a requested address: its calls,
// innermost first, of which all but the last were inlined. It never waits.
func (s *Symbolizer) Calls(file *module.File, addr uint64) []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.resolvers.Get(file); r != nil {
		return r.calls[addr]
	}
	return nil
}

// Close ends the helper processes that are not at work.
func (s *Symbolizer) Close() { s.helpers.closeAll() }
