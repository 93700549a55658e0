package cli

import (
	"errors"
	"regexp"

	"gostack/internal/explain"
	"gostack/stack"
)

// A view is what the flags say about which frames and stacks matter.
type view struct {
	own *regexp.Regexp
}

// pattern sets a regular expression. Given again, it matches what either does.
func pattern(into **regexp.Regexp) func(string) error {
	return func(value string) error {
		if value == "" {
			return errors.New("it is empty")
		}
		compiled, err := regexp.Compile(value)
		if err == nil && *into != nil {
			compiled, err = regexp.Compile("(?:" + (*into).String() + ")|(?:" + value + ")")
		}
		*into = compiled
		return err
	}
}

// mark marks the user's own frames. A saved dump keeps its marks, unless --own is given.
func (v *view) mark(s *stack.Snapshot) {
	if v.own != nil || !explain.Marked(s) {
		explain.Mark(s, v.own)
	}
}
