package hangs_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
)

type starter = func(t *testing.T, source string) []string

func compiled(compiler string, flags ...string) starter {
	return func(t *testing.T, source string) []string {
		t.Helper()
		return []string{tb.Compile(t, compiler, source, flags...)}
	}
}

func built(build tb.GoBuild) starter {
	return func(t *testing.T, source string) []string {
		t.Helper()
		return []string{build.Build(t, filepath.Join("hangs", filepath.Base(filepath.Dir(source))))}
	}
}

func withArgs(start starter, args ...string) starter {
	return func(t *testing.T, source string) []string {
		t.Helper()
		return append(start(t, source), args...)
	}
}

// underMake starts a command from a recipe of a nested make, each behind a shell.
func underMake(start starter) starter {
	return func(t *testing.T, source string) []string {
		t.Helper()
		makefile := filepath.Join(tb.TempDir(t), "Makefile")
		rules := "test:\n\t@cd . && $(MAKE) -s -f " + makefile + " check && echo done\n" +
			"check:\n\t@" + strings.Join(start(t, source), " ") + " && echo passed\n"
		tb.Check(t, os.WriteFile(makefile, []byte(rules), 0o644))
		return []string{tb.Tool(t, "make"), "-s", "-j2", "-f", makefile}
	}
}

func TestCHangsAreExplained(t *testing.T) {
	c := compiled("gcc", "-g")
	explainAll(t, []job{{
		source: "relock.c", command: compiled("gcc", "-g", "-O2", "-static"),
		want: []string{`Deadlock in process \d+ "relock":\n +LWP \d+ at lookup .* waits for mutex cache_lock, held by itself`},
	}, {
		source: "fullpipe.c", command: underMake(c),
		want: []string{`Deadlock among 2 processes`, `at export_rows .* waits for room in pipe \d+, read by`, `at main .* waits for the exit of`, `(?s)"make".*"sh".*"make".*"sh"`},
	}, {
		source: "forklock.c", command: underMake(c),
		want: []string{`at log_start .* waits for mutex log_lock`},
	}, {
		source: "wakeup.c", command: c,
		want: []string{`at main .* waits for the exit of LWP`, `6 threads at worker .* wait for condition variable has_work`}, never: []string{"eadlock"},
	}, {
		source: "silent.c", command: underMake(c),
		want: []string{`at await_reply .* waits for TCP socket .* to 127.0.0.1:READY\b`}, never: []string{"eadlock", "debug symbols"},
	}, {
		source: "ring.c", command: compiled("gcc", "-g", "-O1"), busy: 1, until: `#0 .* from \S+/ring\n`,
		want: []string{`at find .* is running`},
	}, {
		source: "lockfile.c", command: underMake(c),
		want: []string{`Deadlock among \d processes`, `at lock_build .* waits for the lock on \S+/build.lock, held by`},
	}})
}

func TestCPlusPlusHangsAreExplained(t *testing.T) {
	explainAll(t, []job{{
		source: "pool.cc", command: underMake(compiled("g++", "-g", "-O2")),
		want: []string{`Deadlock in process`, `at shop::move .* waits for mutex shop::stock, held by`, `waits for mutex shop::orders`, `64 threads at shop::idle`},
	}, {
		source: "subtask.cc", command: compiled("g++", "-g", "-std=c++17"),
		want: []string{`at render_page .* waits in std::future<int>::get`}, never: []string{"eadlock"},
	}, {
		source: "upgrade.cc", command: compiled("g++", "-g", "-std=c++17"),
		want: []string{`at config::reload .* waits for read-write lock config::guard`},
	}})
}

func TestRustHangsAreExplained(t *testing.T) {
	explainAll(t, []job{{
		source: "accounts.rs", command: compiled("rustc", "-g"),
		want: []string{`at accounts::transfer .* waits for lock accounts::CHECKING`, `waits for lock accounts::SAVINGS`},
	}, {
		source: "sender.rs", command: underMake(withArgs(compiled("rustc", "-g", "--test"), "--nocapture", "--test-threads=2")),
		want: []string{`in test sender::collects_all_results at `},
	}})
}

func TestGoHangsAreExplained(t *testing.T) {
	explainAll(t, []job{{
		source: "barrier/barrier_test.go", command: underMake(withArgs(built(tb.GoBuild{Test: true}), "-test.timeout=1h")),
		want: []string{`in test TestUpload at `, `5 goroutines at barrier.TestUpload\S* `, `idle in the runtime: `},
	}, {
		source: "capture/main.go", command: built(tb.GoBuild{Args: []string{"-ldflags=-s -w", "-trimpath"}}),
		want: []string{`goroutine 1 at main.sortLines .* the exit of process \d+ "sort"`, `"sort" waits for data in pipe \d+, written by process \d+ "capture"`},
	}})
}

func TestTheSummaryComesAfterWhatTheJobPrintsAsItEnds(t *testing.T) {
	const lastWords = `trap 'seq 100 >&2; exit' TERM; "$0" & wait`
	explainAll(t, []job{{
		source: "upgrade.cc",
		command: func(t *testing.T, source string) []string {
			return append([]string{tb.Tool(t, "sh"), "-c", lastWords}, compiled("g++", "-g", "-std=c++17")(t, source)...)
		},
		want: []string{`^100\n(.*\n)*Summary of `},
	}})
}
