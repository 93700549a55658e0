package output

import (
	"strings"
	"unicode/utf8"
)

// clip cuts text to some number of characters, and shows that it did.
func clip(text string, most int) string {
	const mark = "..."
	if utf8.RuneCountInString(text) <= most {
		return text
	}
	end := 0
	for range most - len(mark) {
		_, size := utf8.DecodeRuneInString(text[end:])
		end += size
	}
	return text[:end] + mark
}

func shortName(name string) string { return Escape(shorten(name)) }

// shorten shortens a long name of a function. It gives up the innermost template
// arguments first, since the name after them is what matters.
func shorten(name string) string {
	const deepestKept = 3
	for depth := deepestKept; depth >= 0 && len(name) > longestName; depth-- {
		name = withoutArguments(name, depth)
	}
	return clip(name, 2*longestName)
}

// withoutArguments replaces with "..." the template arguments that are nested
// more than some levels deep.
func withoutArguments(name string, kept int) string {
	var out strings.Builder
	depth := 0
	// Rust's "<Type as Trait>::method" starts with brackets that hold no arguments.
	if strings.HasPrefix(name, "<") {
		kept++
	}
	for i := range len(name) {
		bracket := (name[i] == '<' || name[i] == '>') && !isOperatorSign(name, i)
		if bracket && name[i] == '>' && depth > 0 {
			depth--
		}
		if depth <= kept {
			out.WriteByte(name[i])
		}
		if bracket && name[i] == '<' {
			if depth == kept {
				out.WriteString("...")
			}
			depth++
		}
	}
	return out.String()
}

// isOperatorSign reports whether the "<" or ">" at an index belongs to an
// operator's name or to an arrow.
func isOperatorSign(name string, i int) bool {
	before := name[:i]
	return strings.HasSuffix(strings.TrimSuffix(before, name[i:i+1]), "operator") ||
		strings.HasSuffix(before, "operator<=") || strings.HasSuffix(before, "-")
}
