package hangs_test

import (
	"os/exec"
	"testing"

	tb "gostack/internal/testbed"
)

func python(t *testing.T, source string) []string {
	t.Helper()
	return []string{tb.Python(t, tb.SystemPython), source}
}

func pytest(t *testing.T, source string) []string {
	t.Helper()
	interpreter := tb.Python(t, tb.SystemPython)
	if exec.Command(interpreter, "-c", "import pytest").Run() != nil {
		tb.Missing(t, "python3-pytest")
	}
	return []string{interpreter, "-B", "-m", "pytest", "-q", "-s", "-p", "no:cacheprovider", source}
}

func TestPythonHangsAreExplained(t *testing.T) {
	explainAll(t, []job{
		{source: "locks.py", command: python, want: []string{`Deadlock in process`, `waits for RLock stock, held by`, `waits for RLock orders, held by`}},
		{source: "tasks.py", command: python, want: []string{`"login" at handshake .*Event`, `waits for events on 1 internal socket`}, never: []string{`eadlock`}},
		{source: "test_orders.py", command: pytest, want: []string{`in test test_orders.py::TestCheckout::test_pays\b.*Queue`}, never: []string{`eadlock`}},
		{source: "test_tool.py", command: pytest, want: []string{`in test test_tool.py::test_migrates\b`, `at confirm .*data in pipe`}},
		{source: "test_login.py", command: pytest, want: []string{`in test test_login.py::test_logs_in at server .*Event`}, never: []string{`hunter2`}},
		{source: "cache_test.py", command: python, want: []string{`Likely deadlock`, `in test cache_test.CacheTest.test_miss\b`, `waits for Lock Cache.lock, probably held by`}},
		{source: "forked.py", command: python, want: []string{`Likely deadlock in process`, `waits for Lock log_lock, probably held by .* a fork left behind`, `MapResult`}, never: []string{`_handle_tasks`, `\(forked.py:24\)`}},
		{source: "unread_queue.py", command: python, want: []string{`Deadlock among 2 processes`, `at main .* the exit of process \d+`, `room in pipe`}},
		{source: "two_pipes.py", command: python, want: []string{`Deadlock`, `room in pipe`, `data in pipe`}},
	})
}
