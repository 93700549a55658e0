package output

import (
	"fmt"
	"strconv"
	"strings"

	"gostack/stack"
)

type framesKey struct {
	first         *stack.Frame
	count, number int
	indent        string
}

// frames writes frames, numbered from some number on.
func (p *printer) frames(indent string, number int, frames []stack.Frame) {
	if len(frames) == 0 {
		return
	}
	key := framesKey{&frames[0], len(frames), number, indent}
	text, done := p.rendered[key]
	if !done {
		var out strings.Builder
		for i := range frames {
			f := &frames[i]
			if f.Omitted > 0 {
				fmt.Fprintf(&out, "%s    %s\n", indent, p.paint(yellow, count(f.Omitted, "frame")+" left out"))
				number += f.Omitted
				continue
			}
			fmt.Fprintf(&out, "%s#%-2d 0x%0*x in %s\n", indent, number, p.digits, uint64(f.PC), p.frameText(f))
			number++
		}
		text = out.String()
		if len(p.rendered) < 4096 {
			p.rendered[key] = text
		}
	}
	_, _ = p.WriteString(text)
}

// guessed reports whether a frame is a guess, or was reached through one.
func guessed(f *stack.Frame) bool { return f.Guessed || f.FoundBy == stack.ByGuess }

func (p *printer) frameText(f *stack.Frame) string {
	if f.Signal && guessed(f) {
		return "<signal handler called> (" + p.paint(yellow, "guessed") + ")"
	}
	if f.Signal {
		return "<signal handler called>"
	}
	var marks []string
	name := p.paint(green, Escape(f.Function))
	if f.Function == "" {
		name = "??"
		if f.Module != "" {
			marks = append(marks, "+"+f.Offset.String())
		}
	}
	if f.Language != "" {
		marks = append(marks, Escape(string(f.Language)))
	}
	if f.Inlined {
		marks = append(marks, "inlined")
	}
	if guessed(f) {
		marks = append(marks, p.paint(yellow, "guessed"))
	}
	if f.FoundBy == stack.ByKernel {
		marks = append(marks, "kernel")
	}
	return name + " (" + strings.Join(marks, ", ") + ")" + p.where(f)
}

// lineless reports whether a frame has no line by its nature, as a native method of Java's.
func lineless(f *stack.Frame) bool { return f.Language == stack.Java && f.Line == 0 }

func (p *printer) where(f *stack.Frame) string {
	switch {
	case f.File != "" && lineless(f):
		return " at " + p.paint(faint, Escape(f.File))
	case f.File != "":
		return " at " + p.paint(faint, Escape(f.File)+":"+strconv.Itoa(f.Line))
	case f.Module != "":
		return " from " + p.paint(faint, Escape(f.Module))
	}
	return ""
}

var endTexts = map[stack.End]string{
	stack.Depth:           "it is deeper than --depth",
	stack.BadFramePointer: "bad frame pointer or return address",
	stack.Unreadable:      "unreadable memory",
	stack.NoProgress:      "the frames do not lead up the stack",
	stack.NoUnwindInfo:    "no unwind information",
	stack.MissingRegister: "a register that it needs is not known",
	stack.NotCaptured:     "not captured",
}

func (p *printer) end(end stack.End) {
	if end == stack.Complete {
		return
	}
	reason, known := endTexts[end]
	if !known {
		reason = Escape(string(end))
	}
	p.note(p.paint(yellow, "stack ends early: "+reason))
}
