package output

import (
	"fmt"
	"strings"

	"gostack/stack"
)

// These are the words of a dump and a profile, in pieces, for a live view to lay
// out. All are escaped.

// PlaceText names a frame as a summary does: its function, with its file and line.
func PlaceText(f *stack.Frame) string { return placeText(f) }

// FunctionText names a frame as a profile does, where frames are added up.
func FunctionText(f *stack.Frame) string { return shortName(frameName(f)) }

// StackLines returns the numbered frames of a stack, and why it ends if it is not whole.
func StackLines(frames []stack.Frame, end stack.End) []string {
	var text strings.Builder
	p := newPrinter(&text, TextOptions{})
	for i := range frames {
		p.note(fmt.Sprintf("#%-2d ", i), p.frameText(&frames[i]))
	}
	p.end(end)
	_ = p.Flush() // A builder takes all that it is given.
	var lines []string
	for line := range strings.Lines(text.String()) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

// DeadlockLines returns a dump's verdicts of deadlock, as its text starts with them.
func DeadlockLines(s *stack.Snapshot) []string {
	var lines []string
	for _, d := range s.Deadlocks {
		lines = append(lines, "Deadlock: "+Escape(DeadlockSummary(s, &d)))
	}
	for _, d := range s.LikelyDeadlocks {
		lines = append(lines, "Likely deadlock: "+Escape(DeadlockSummary(s, &d)))
	}
	return lines
}
