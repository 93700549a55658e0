package bash

import (
	"strings"
	"testing"
)

func TestOnlyWhatTheScriptHasAtTheLineIsItsOwn(t *testing.T) {
	tests := map[string]struct {
		script        string
		line          int
		command, want string
	}{
		"laid out anew":           {"a\n\tmake  all>log >&2\n", 2, "make all > log 1>&2", "make all > log 1>&2"},
		"continued":               {"curl \\\n  -s \\\n  $url\n", 3, "curl -s $url", "curl -s $url"},
		"with both outputs piped": {"a |& b\n", 1, "a 2>&1 | b", "a 2>&1 | b"},
		"a value":                 {"t=secret\neval \"f() { curl -u $t x; }\"\n", 2, "curl -u secret x", "curl -u ..."},
		"a value within a word":   {"eval \"f() { mysql -p$t; }\"\n", 1, "mysql -psecret", "mysql ..."},
		"a value from elsewhere":  {"c='mysql -psecret'\neval \"f() { $c; }\"\n", 2, "mysql -psecret", ""},
		"part of the first word":  {"sleeper\n", 1, "sleepy 1", ""},
		"past the end":            {"sleep 1\n", 2, "sleep 1", ""},
	}
	for name, test := range tests {
		atLine := func(number int, _ string) bool { return number == test.line }
		if got := (script{text: test.script, firstLine: 1}).own(test.command, atLine); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestACommandIsOneShortLineOfWholeCharacters(t *testing.T) {
	if got, want := tidy("while a; do\n    b '  ';\ndone\n"), "while a; do b '  '; done"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := tidy("x"+strings.Repeat("é", 200)), "x"+strings.Repeat("é", 99)+" ..."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
