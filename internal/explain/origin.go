// Package explain decides which frames are the user's own, and what the summary
// of a dump says. It works on stack values alone, so a saved dump is explained
// as a live one is. It does no I/O and makes no words: those are in output.
package explain

import (
	"path"
	"regexp"
	"strings"

	"gostack/stack"
)

// An Origin says whose code a frame is. A greater one is closer to the user.
type Origin int

// The origins of code.
const (
	// Runtime is a language's runtime or standard library, or the C library.
	Runtime Origin = iota
	// Dependency is a library that somebody else wrote.
	Dependency
	// Program is the executable, where it is a distribution's or has no names.
	Program
	// Own is the user's code.
	Own
)

// Mark sets Own on the user's frames, and clears it on the others. If own is not
// nil, those are the frames whose function, file or module it matches.
func Mark(s *stack.Snapshot, own *regexp.Regexp) {
	for _, p := range s.Processes {
		code := newCode(p)
		isOwn := func(f *stack.Frame) bool { return code.origin(f) == Own }
		if own != nil {
			isOwn = newMatcher(own).frame
		}
		for frames := range distinctStacks(p) {
			for i := range frames {
				frames[i].Own = isOwn(&frames[i])
			}
		}
		for _, g := range p.Goroutines {
			if g.CreatedBy != nil {
				g.CreatedBy.Own = isOwn(g.CreatedBy)
			}
		}
	}
}

// Marked reports whether some frame of a dump is marked as the user's own.
func Marked(s *stack.Snapshot) bool {
	for _, p := range s.Processes {
		for frames := range distinctStacks(p) {
			for i := range frames {
				if frames[i].Own {
					return true
				}
			}
		}
	}
	return false
}

// A stackID identifies a slice of frames, which many threads may share.
type stackID struct {
	first *stack.Frame
	count int
}

func idOf(frames []stack.Frame) stackID {
	if len(frames) == 0 {
		return stackID{}
	}
	return stackID{first: &frames[0], count: len(frames)}
}

// distinctStacks yields each slice of frames of a process once.
func distinctStacks(p *stack.Process) func(yield func([]stack.Frame) bool) {
	return func(yield func([]stack.Frame) bool) {
		seen := map[stackID]bool{}
		wanted := true
		offer := func(frames []stack.Frame) {
			if id := idOf(frames); wanted && !seen[id] {
				seen[id] = true
				wanted = yield(frames)
			}
		}
		for _, t := range p.Threads {
			offer(t.Frames)
		}
		for _, g := range p.Goroutines {
			offer(g.Frames)
		}
		for _, g := range p.Tasks {
			offer(g.Frames)
		}
		for i := range p.Leaks {
			offer(p.Leaks[i].Frames)
		}
	}
}

// A frameName is all that the origin of a frame depends on within its process.
type frameName struct {
	language               stack.Language
	function, file, module string
}

func nameOf(f *stack.Frame) frameName {
	return frameName{language: f.Language, function: f.Function, file: f.File, module: f.Module}
}

// code tells the origins of the frames of one process.
type code struct {
	// interpreters are the modules that run the frames of a language.
	interpreters map[string]bool
	// withLines are the modules in which the user's code has source lines.
	withLines map[string]bool
	// goModule is the directory of the main module, if that lies in Go's module cache.
	goModule string
	// javaHome is the directory of the JDK, or "".
	javaHome string
	isNode   bool
	// nodeLibraries is the directory of a shared libnode, which also has the libraries that an official build has in it.
	nodeLibraries string

	origins map[frameName]Origin
	places  map[stackID]Place
}

func newCode(p *stack.Process) *code {
	c := &code{interpreters: map[string]bool{}, withLines: map[string]bool{}, origins: map[frameName]Origin{}, places: map[stackID]Place{}}
	for frames := range distinctStacks(p) {
		for i := range frames {
			c.learn(&frames[i])
		}
	}
	// What was decided while learning did not have all the facts.
	clear(c.origins)
	return c
}

func (c *code) learn(f *stack.Frame) {
	if c.javaHome == "" {
		c.javaHome = javaHome(f.Module)
	}
	switch {
	case f.Language != "":
		c.interpreters[f.Module] = true
		c.isNode = c.isNode || f.Language == stack.JavaScript
	case isNodeItself(f):
		c.interpreters[f.Module] = true
		c.isNode = true
		if isLibrary(f.Module) {
			c.nodeLibraries = path.Dir(f.Module)
		}
	case f.Function == "main.main":
		c.goModule = goModuleDirectory(f.File)
	case f.File != "" && !c.withLines[f.Module] && c.origin(f) == Own:
		c.withLines[f.Module] = true
	}
}

func (c *code) origin(f *stack.Frame) Origin {
	name := nameOf(f)
	origin, known := c.origins[name]
	if !known {
		origin = c.decide(f)
		c.origins[name] = origin
	}
	return origin
}

func (c *code) decide(f *stack.Frame) Origin {
	switch {
	case f.Signal, f.Omitted > 0:
		return Runtime
	case f.Language != "":
		return interpretedOrigin(f)
	case isGo(f):
		return min(goOrigin(f, c.goModule), moduleOrigin(f.Module))
	case c.isInterpreter(f.Module), c.isOfJDK(f.Module):
		return Runtime
	}
	return min(nativeOrigin(f, c.withLines[f.Module]), moduleOrigin(f.Module))
}

func (c *code) isInterpreter(module string) bool {
	return c.interpreters[module] || c.nodeLibraries != "" && isLibrary(module) && path.Dir(module) == c.nodeLibraries
}

// standing is a frame's origin, with its mark deciding whether it is the
// user's, since --own may have replaced the rule.
func (c *code) standing(f *stack.Frame) Origin {
	if f.Own {
		return Own
	}
	return min(c.origin(f), Program)
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}

func containsAny(text string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}
