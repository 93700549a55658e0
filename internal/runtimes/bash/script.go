package bash

import (
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// ellipsis stands for the part of a command that is left out.
	ellipsis = " ..."
	// maxShown bounds a command, in bytes.
	maxShown = 200
	// maxCompared bounds the bytes that one search compares.
	maxCompared = 16 << 20
)

// A script is a text that bash may have taken its commands from.
type script struct {
	text      string
	firstLine int
}

// significant yields the offsets of the bytes that bash prints as they were
// written. It lays commands out anew, and writes >&2 as 1>&2, and |& as 2>&1 |.
func significant(text string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i < len(text); i++ {
			rest := text[i:]
			switch {
			case strings.HasPrefix(rest, "2>&1"):
				i += len("2>&1") - 1
			case strings.HasPrefix(rest, "1>&"), strings.HasPrefix(rest, "0<&"):
			case strings.IndexByte(" \t\r\n\\;&", text[i]) >= 0:
			case !yield(i):
				return
			}
		}
	}
}

func appendSignificant(to []byte, text string) []byte {
	for i := range significant(text) {
		to = append(to, text[i])
	}
	return to
}

// own returns as many of a command's first words as stand together in the
// script, on or across a wanted line. An ellipsis stands for any others.
func (s script) own(command string, wanted func(number int, line string) bool) string {
	type span struct{ start, end int }
	var text []byte
	var spans []span
	number := s.firstLine
	for line := range strings.Lines(s.text) {
		start := len(text)
		text = appendSignificant(text, line)
		if wanted(number, line) {
			spans = append(spans, span{start, len(text)})
		}
		number++
	}

	sought := appendSignificant(nil, command)
	longest := 0
	compared := 0
	for _, line := range spans {
		for start := max(0, line.start-len(sought)); start < line.end && compared < maxCompared; start++ {
			n := commonPrefix(text[start:], sought)
			compared += n + 1
			if start+n > line.start {
				longest = max(longest, n)
			}
		}
	}
	if longest == len(sought) {
		return command
	}
	return firstWords(command, longest)
}

func commonPrefix(a, b []byte) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// firstWords returns the whole words among a command's first significant bytes.
func firstWords(command string, count int) string {
	offsets := slices.Collect(significant(command))
	end := strings.LastIndexAny(command[:offsets[count]], " \n")
	words := strings.TrimSpace(command[:max(end, 0)])
	if !strings.ContainsFunc(words, unicode.IsLetter) {
		return ""
	}
	return words + ellipsis
}

// tidy makes one line of a command, and cuts a long one short.
func tidy(command string) string {
	var lines []string
	for line := range strings.Lines(command) {
		lines = append(lines, strings.TrimSpace(line))
	}
	text := strings.TrimSpace(strings.Join(lines, " "))
	if len(text) <= maxShown {
		return text
	}
	end := maxShown
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + ellipsis
}
