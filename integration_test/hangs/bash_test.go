package hangs_test

import (
	"testing"

	tb "gostack/internal/testbed"
)

func TestBashHangsAreExplained(t *testing.T) {
	bash := func(t *testing.T, source string) []string { return []string{tb.Tool(t, "bash"), source} }
	explainAll(t, []job{
		{
			source: "deploy.sh", command: bash,
			want: []string{`at await_database \(deploy.sh:4\) waits for data in pipe \d+, written by process \d+`},
		},
		{
			source: "release.sh", command: bash,
			want: []string{`at release \(release.sh:\d+\) waits for data in pipe`, `at publish \(release.sh:\d+\) waits for the exit of`, `"flock".* waits for .*lock`},
		},
		{
			source: "cleanup.sh", command: bash,
			want: []string{`at clean_up \(cleanup.sh:\d+\) waits for the exit of`, `at serve \(cleanup.sh:\d+\) waits for .*requests`},
		},
	})
}
