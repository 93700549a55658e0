package output

import "testing"

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		"std::error::Error<é>": "std::error::Error<é>",
		"a\nThread 9":          `a\nThread 9`,
		"\x1b[2J\r\x7f":        `\x1b[2J\x0d\x7f`,
		"\xff\u009b\u202e":     `\xff\u009b\u202e`,
		" ::error::boom":       ` \x3a:error::boom`,
		"x ##[error]":          `x \x23#[error]`,
	} {
		if got := Escape(text); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
