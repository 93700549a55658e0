package hangs_test

import (
	"testing"

	tb "gostack/internal/testbed"
)

func TestNodeHangsAreExplained(t *testing.T) {
	const blocked = `; the event loop is blocked$`
	const matching = `at isValid .* is running the regular expression /\^\(\\w\+\\s\?\)\+\$/` + blocked
	const native = `(LWP \d+|threads).* at (node::|v8::|uv_)`
	t.Parallel()
	for _, version := range tb.NodeVersions() {
		node := func(args ...string) func(*testing.T, string) []string {
			return func(t *testing.T, source string) []string {
				t.Helper()
				return append([]string{tb.NodeOf(t, version), source}, args...)
			}
		}
		t.Run(version, func(t *testing.T) {
			explainAll(t, []job{
				{source: "spin.js", command: node(), busy: 1, until: "backOff", want: []string{`at backOff .* is running` + blocked}, never: []string{native}},
				{source: "backtrack.js", command: node(), busy: 1, until: `\[regexp\]`, want: []string{matching}},
				{source: "backtrack.js", command: node("warm"), busy: 1, until: `\[regexp\]`, want: []string{matching}},
				{source: "exec_sync.js", command: node(), want: []string{`at migrate .* waits in execSync for .* process \d+ "s.*` + blocked, `\(sleep 1000\) waits for a sleep`}},
				{source: "atomics.js", command: node(), want: []string{`at takeJob .* waits in Atomics.wait; the worker's event loop is blocked`, `; the event loop is idle$`}},
				{source: "fifo.js", command: node(), want: []string{`; the event loop is idle$`, `LWP \d+ .*waits .*jobs.fifo`}, never: []string{native}},
				{source: "orders.test.js", command: node(), want: []string{`in test takes the payment at <anonymous> .* waits in Atomics.wait`}},
				{source: "../forgotten.js", command: node(), want: []string{`LWP \d+ waits for events on TCP listener on READY.*; the event loop is idle$`, `idle in the runtime`}, never: []string{native}},
			})
		})
	}
}
