package hangs_test

import (
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
)

func TestLeakedGoroutinesAreExplained(t *testing.T) {
	explainAll(t, []job{{
		source: "leak/main.go",
		command: func(t *testing.T, _ string) []string {
			return []string{tb.GoBuild{Args: []string{fixtures.Stripped}}.Build(t, "hangs/leak")}
		},
		want: []string{
			// On a loaded machine, a reply may come before its caller gives up.
			`Leak .* \d+ goroutines at main.fetch.func1 .* can never wake: nothing else can reach the chan main.reply that they send to`,
			`^    20 goroutines at main.work `,
		},
		never: []string{`Leak.*main.work`, `eadlock`},
	}})
}
