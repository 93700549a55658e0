package output

import (
	"fmt"
	"strconv"
	"strings"

	"gostack/stack"
)

// unit names what the counts of a profile are of, in the plural.
func unit(p *stack.Profile) string {
	if p.Event == "" {
		return "samples"
	}
	return Escape(p.Event) + " events"
}

// amount words a count of a profile.
func amount(p *stack.Profile, n int64) string {
	if n == 1 {
		return "1 " + strings.TrimSuffix(unit(p), "s")
	}
	return strconv.FormatInt(n, 10) + " " + unit(p)
}

// trigger says what made a profile take its samples.
func trigger(h *stack.Header) string {
	switch {
	case h.Mode != stack.Events:
		return fmt.Sprintf("%s mode, %g Hz", Escape(string(h.Mode)), h.Rate)
	case h.Every == 0:
		return Escape(h.Event) + " events"
	case h.Every == 1:
		return "every " + Escape(h.Event) + " event"
	}
	return fmt.Sprintf("one in %d %s events", h.Every, Escape(h.Event))
}

// Engine says in one line how a profile sampled running threads, and why.
func Engine(h *stack.Header) string {
	if h.EngineReason == "" {
		return Escape(string(h.Engine))
	}
	return Escape(string(h.Engine)) + ", since " + Escape(h.EngineReason)
}

// lossesText continues the line of Sampling.
func lossesText(l *stack.Losses) (text string) {
	if l.Lost > 0 {
		text += "; " + count(int(l.Lost), "sample") + " lost to a full buffer"
	}
	if l.Unseen > 0 {
		text += "; no stack for " + count(int(l.Unseen), "sample")
	}
	if l.Cut > 0 {
		text += "; " + count(int(l.Cut), "stack") + " deeper than the copy"
	}
	return text
}
