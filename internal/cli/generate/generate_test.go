package generate

import (
	"strings"
	"testing"
)

func TestEachLanguageGetsItsOwnQuoting(t *testing.T) {
	program := Program{
		Commands: []Command{{Arguments: "PID...", Usage: "dump"}, {Name: "look", Usage: "look", Groups: []string{"Eyes"}}},
		Flags:    []Flag{{Group: "Eyes", Name: "how", Usage: "it's `WAY`: [a]", TakesValue: true, Choices: []string{"up", "down"}}},
	}
	for kind, parts := range map[string][]string{
		"man":  {`it\(aqs \fIWAY\fR: [a]`, "For: look."},
		"bash": {"dump) flags='--help --version'", "look) flags='--how --help'", "-W 'up down'"},
		"zsh":  {`'*--how=[it'\''s WAY\: \[a\]]:WAY:(up down)'`},
		"fish": {`'__gostack_in look' -l how -r -f -a 'up down' -d 'it\'s WAY: [a]'`},
	} {
		text, _ := program.Generate(kind)
		for _, part := range parts {
			if !strings.Contains(text, part) {
				t.Errorf("%s: want %s in:\n%s", kind, part, text)
			}
		}
	}
}
