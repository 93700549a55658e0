package output

import (
	"cmp"
	"strings"

	"gostack/stack"
)

var crashNouns = map[stack.CrashKind]string{
	stack.CrashException:     "uncaught exception",
	stack.CrashFatalError:    "fatal error",
	stack.CrashStackOverflow: "stack overflow",
}

// CrashText words why a process died, such as "panic: no such account". The
// result is not escaped.
func CrashText(c *stack.Crash) string {
	text := cmp.Or(crashNouns[c.Kind], string(c.Kind))
	if c.Type != "" {
		text += " of type " + c.Type
	}
	if c.Message != "" {
		text += ": " + c.Message
	}
	if c.Cut {
		text += "..."
	}
	if c.During != nil {
		text += "; during " + CrashText(c.During)
	}
	return text
}

// crash writes the line that follows the signal's, if more than the signal is known.
func (p *printer) crash(process *stack.Process) {
	if process.Crash != nil {
		p.line(p.paint(red, "Crash:"), " ", Escape(CrashText(process.Crash)))
	}
}

// crashSummary words the death of a process for one line of a summary. It is
// escaped, and empty for a process that no signal ended.
func crashSummary(process *stack.Process) string {
	const longestMessage = 200
	if process.Signal == nil {
		return ""
	}
	if process.Crash == nil {
		return signalText(process.Signal)
	}
	brief := *process.Crash
	brief.During = nil
	if len(brief.Message) > longestMessage {
		brief.Message = strings.ToValidUTF8(brief.Message[:longestMessage], "")
		brief.Cut = true
	}
	signal := *process.Signal
	signal.Cause = CrashText(&brief)
	signal.Address = nil
	return signalText(&signal)
}
