package explain

import (
	"regexp"
	"slices"

	"gostack/stack"
)

// A matcher tries a pattern on each distinct frame once.
type matcher struct {
	pattern *regexp.Regexp
	known   map[frameName]bool
}

func newMatcher(pattern *regexp.Regexp) *matcher {
	return &matcher{pattern: pattern, known: map[frameName]bool{}}
}

// frame reports whether the pattern matches a frame's function, file or module.
func (m *matcher) frame(f *stack.Frame) bool {
	name := nameOf(f)
	matches, known := m.known[name]
	if !known {
		matches = slices.ContainsFunc([]string{f.Function, f.File, f.Module}, func(text string) bool {
			return text != "" && m.pattern.MatchString(text)
		})
		m.known[name] = matches
	}
	return matches
}
