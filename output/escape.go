// Package output writes stack values as text, JSON, folded stacks, pprof or
// HTML. It reads no process. Names, paths and arguments come from the target,
// so each format escapes them: they stay text, whatever they hold.
package output

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape makes text safe to show within one line of a terminal or a CI log.
// It writes control characters, invisible ones and invalid UTF-8 as Go would,
// and breaks up the marks by which CI systems find commands in a log.
func Escape(text string) string {
	if isPlain(text) {
		return text
	}
	var out strings.Builder
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		switch {
		case r == '\n':
			out.WriteString(`\n`)
		case r == utf8.RuneError && size == 1, r < utf8.RuneSelf && !unicode.IsPrint(r), startsCommand(text, i):
			fmt.Fprintf(&out, `\x%02x`, text[i])
		case !unicode.IsPrint(r):
			out.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		default:
			out.WriteRune(r)
		}
		i += size
	}
	return out.String()
}

func isPlain(text string) bool {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || (c == '#' || c == ':') && startsCommand(text, i) {
			return false
		}
	}
	return true
}

// startsCommand matches GitHub's "::error::", which counts at the start of a
// line, and "##[error]", "##vso[" and "##teamcity[", which count anywhere.
func startsCommand(text string, i int) bool {
	return strings.HasPrefix(text[i:], "##") || strings.HasPrefix(text[i:], "::") && strings.TrimSpace(text[:i]) == ""
}

// quote escapes text and puts it between double quotes.
func quote(text string) string { return `"` + strings.ReplaceAll(Escape(text), `"`, `\"`) + `"` }
