// Package snapshot is the pipeline: capture, walk, name. It turns a source
// into stack values, and owns recapture and the deadline. dump.go reads as the
// list of steps; the profiler drives a Target directly.
package snapshot

import (
	"sync"

	"gostack/internal/module"
	"gostack/internal/source"
	"gostack/symbols"
	"gostack/walk"
)

// Options say how stacks are captured, walked and named.
type Options struct {
	Stop source.Stop
	// Select, unless nil, chooses threads by id and name.
	Select      func(tid int, name string) bool
	Kernel      bool
	KernelDepth int
	Goroutines  Goroutines
	Walk        walk.Options
	Symbols     symbols.Options
	Search      module.Search
}

// Goroutines says how goroutines are reported.
type Goroutines uint8

// The values of --goroutines.
const (
	Grouped Goroutines = iota
	All
	None
)

// A Session shares files and names between the processes of one command.
type Session struct {
	Options
	files *module.Files
	names *symbols.Symbolizer
	warn  func(message string)

	mu     sync.Mutex
	warned map[string]bool
}

// NewSession returns a session. It gives each distinct warning to warn once.
func NewSession(options Options, warn func(message string)) *Session {
	s := &Session{Options: options, names: symbols.New(options.Symbols), warn: warn, warned: map[string]bool{}}
	options.Search.Warn = s.Warn
	s.files = module.NewFiles(options.Search)
	return s
}

// Warn passes a message on, unless it has been given before.
func (s *Session) Warn(message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.warned[message] {
		s.warned[message] = true
		s.warn(message)
	}
}

// Close ends any helper processes.
func (s *Session) Close() { s.names.Close() }
