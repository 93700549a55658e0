package hangs_test

import (
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
)

func TestGoroutinesWaitsAreExplained(t *testing.T) {
	stripped := tb.GoBuild{Args: []string{fixtures.Stripped}}
	explainAll(t, []job{{
		source: "ledger/main.go", command: built(stripped),
		want: []string{`Likely deadlock in process`, `goroutine \d+ at main.transfer .* sync.Mutex at 0x\w+, probably held by goroutine \d+$`},
	}, {
		source: "backend/main.go", command: built(stripped),
		want: []string{`TCP socket from \S+ to READY`}, never: []string{`(?i)deadlock`},
	}, {
		source: "undrained/main.go", command: built(stripped),
		want: []string{`Likely deadlock`, `waits for the exit of process \d+ "head"`, `room in pipe \d+, .*read by`},
	}, {
		source: "crossing/main.go",
		command: func(t *testing.T, source string) []string {
			tb.Tool(t, "gcc")
			return built(tb.GoBuild{Env: []string{"CGO_ENABLED=1"}, Args: stripped.Args})(t, source)
		},
		want: []string{`Likely deadlock in process`, `main.fromGo .* mutex .*held by`, `sync.Mutex at 0x\w+, probably held by goroutine`},
	}})
}
