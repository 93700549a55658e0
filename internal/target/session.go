// Package target reads one process image: it captures threads, walks their
// stacks, asks the language runtimes, and names frames. Dumps and profiles
// share it. It owns recapture and the retry after execve, and knows no source
// and no runtime by name. It explains no wait, and keeps no result.
package target

import (
	"sync"

	"gostack/internal/module"
	"gostack/internal/runtimes"
	"gostack/internal/source"
	"gostack/symbols"
	"gostack/walk"
)

// Options say how stacks are captured, walked and named.
type Options struct {
	// Open opens live processes.
	Open source.Opener
	// Runtimes are the language runtimes to look for.
	Runtimes []runtimes.Plug

	Stop source.Stop
	// Select, unless nil, chooses threads by id and name.
	Select      func(tid int, name string) bool
	Kernel      bool
	KernelDepth int
	Tasks       Tasks
	Walk        walk.Options
	Symbols     symbols.Options
	Search      module.Search
}

// Tasks says how goroutines and other tasks are reported.
type Tasks uint8

// The values of --goroutines.
const (
	GroupedTasks Tasks = iota
	AllTasks
	NoTasks
)

// A Session shares files, names and warnings between the processes of one command.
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
