package hangs_test

import (
	"path/filepath"
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
)

// goJob builds the directory of a job's source, without symbols.
func goJob(build tb.GoBuild) func(*testing.T, string) []string {
	build.Args = []string{fixtures.Stripped}
	return func(t *testing.T, source string) []string {
		fixture, err := filepath.Rel(tb.Fixture(""), filepath.Dir(source))
		tb.Check(t, err)
		return []string{build.Build(t, fixture)}
	}
}

func TestGoHangsAreExplained(t *testing.T) {
	explainAll(t, []job{{
		source: "ledger/main.go", command: goJob(tb.GoBuild{}),
		want: []string{`Likely deadlock in process`, `goroutine \d+ at main.transfer .* sync.Mutex at 0x\w+, probably held by goroutine \d+$`},
	}, {
		source: "backend/main.go", command: goJob(tb.GoBuild{}),
		want: []string{`TCP socket from \S+ to READY`}, never: []string{`(?i)deadlock`},
	}, {
		source: "undrained/main.go", command: goJob(tb.GoBuild{}),
		want: []string{`Likely deadlock`, `waits for the exit of process \d+ "head"`, `room in pipe \d+, .*read by`},
	}, {
		source: "crossing/main.go",
		command: func(t *testing.T, source string) []string {
			tb.Tool(t, "gcc")
			return goJob(tb.GoBuild{Env: []string{"CGO_ENABLED=1"}})(t, source)
		},
		want: []string{`Likely deadlock in process`, `main.fromGo .* mutex .*held by`, `sync.Mutex at 0x\w+, probably held by goroutine`},
	}, {
		source: "../hungtest/hung_test.go", command: goJob(tb.GoBuild{Test: true}),
		want: []string{`in test TestThatHangs at .*hung_test.go:12`},
	}})
}
