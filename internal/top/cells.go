package top

import (
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// cellsOf returns how many columns of a terminal a printable character takes.
func cellsOf(r rune) int {
	switch kind := width.LookupRune(r).Kind(); {
	case kind == width.EastAsianWide, kind == width.EastAsianFullwidth:
		return 2
	case unicode.In(r, unicode.Mn, unicode.Me):
		return 0
	}
	return 1
}

func cells(text string) int {
	n := 0
	for _, r := range text {
		n += cellsOf(r)
	}
	return n
}

// split cuts text after as much as fits in some columns.
func split(text string, columns int) (fits, rest string) {
	for i, r := range text {
		columns -= cellsOf(r)
		if columns < 0 {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

const cutMark = "~"

// clip shortens text to some columns by its end.
func clip(text string, columns int) string {
	if cells(text) <= columns {
		return text
	}
	if columns < 1 {
		return ""
	}
	fits, _ := split(text, columns-len(cutMark))
	return fits + cutMark
}

// clipStart is clip for a name, whose end says the most.
func clipStart(text string, columns int) string {
	over := cells(text) - columns
	if over <= 0 || columns < 2 {
		return clip(text, columns)
	}
	_, rest := split(text, over+len(cutMark))
	return clip(cutMark+rest, columns)
}

func pad(text string, columns int) string {
	return text + strings.Repeat(" ", max(columns-cells(text), 0))
}

// wrap breaks text into lines, at spaces where it can.
func wrap(text string, columns int) []string {
	const indent = "    "
	var lines []string
	for columns > 2*len(indent) && cells(text) > columns {
		fits, _ := split(text, columns)
		if space := strings.LastIndexByte(fits, ' '); space > len(fits)/2 {
			fits = fits[:space]
		}
		lines = append(lines, fits)
		text = indent + strings.TrimLeft(text[len(fits):], " ")
	}
	return append(lines, text)
}
