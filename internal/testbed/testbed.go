// Package testbed builds real programs and runs the real gostack on them, for
// the integration tests and the benchmarks. It is no part of the product.
package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"gostack/internal/source/perfring"
)

// Variables that change how the tests run.
const (
	// noSkip, when set, turns a skip for a missing tool into a failure.
	noSkip = "GOSTACK_NO_SKIP"
	// prebuilt names a directory that already holds every program, for a
	// machine without compilers.
	prebuilt = "GOSTACK_PREBUILT"
)

var (
	// Dir holds what the tests build. Any user can read it.
	Dir string

	skipsMu sync.Mutex
	skips   []string
)

// Main runs a package's tests. Call it from TestMain.
func Main(m *testing.M) {
	DefaultSignalsForChildren()
	if Dir = os.Getenv(prebuilt); Dir != "" {
		os.Exit(m.Run())
	}
	var err error
	if Dir, err = os.MkdirTemp("", "gostack-test-"); err == nil {
		err = os.Chmod(Dir, 0o755)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	// Peers must not go to the network for debug files.
	_ = os.Unsetenv("DEBUGINFOD_URLS")
	code := m.Run()
	_ = os.RemoveAll(Dir)
	reportSkips()
	os.Exit(code)
}

// reportSkips names the skipped tests on the go command's own standard error,
// since it shows nothing of a package that passes.
func reportSkips() {
	if len(skips) == 0 || testing.Verbose() {
		return
	}
	path := fmt.Sprintf("/proc/%d/fd/2", os.Getppid())
	if out, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0); err == nil {
		_, _ = out.WriteString(strings.Join(skips, ""))
		_ = out.Close()
	}
}

// Missing skips a test for want of something that .ci/run installs.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv(noSkip) != "" {
		t.Fatalf("needs %s", what)
	}
	Unsupported(t, what)
}

// Unsupported skips a test for want of something that cannot be installed,
// such as a kernel feature.
func Unsupported(t testing.TB, what string) {
	t.Helper()
	skipsMu.Lock()
	skips = append(skips, fmt.Sprintf("skip\t%s needs %s\n", t.Name(), what))
	skipsMu.Unlock()
	t.Skipf("needs %s", what)
}

// Tool returns the path of a program, or skips the test.
func Tool(t testing.TB, name string) string {
	t.Helper()
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Missing(t, name)
	return ""
}

// NeedRoot skips a test that only root can run.
func NeedRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Missing(t, "root")
	}
}

// NeedPerf skips a test unless we may sample threads in the kernel too.
func NeedPerf(t testing.TB) {
	t.Helper()
	if !perfring.SeesKernel() {
		Unsupported(t, "the right to open perf events for the kernel")
	}
}

// Root returns the top directory of the source. It panics if the working directory is gone.
func Root() string {
	dir, err := os.Getwd()
	if err != nil {
		panic("cannot find the source from the working directory: " + err.Error())
	}
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "Justfile")); err == nil {
			break
		}
	}
	return dir
}

// Fixture returns the path of a file in integration_test/testdata.
func Fixture(name string) string { return filepath.Join(Root(), "integration_test", "testdata", name) }

// TempDir returns a directory for one test that any user can use.
func TempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp(Dir, "case-")
	Check(t, err)
	Check(t, os.Chmod(dir, 0o777))
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// patience is far more than anything takes, even in an emulator.
const patience = 2 * time.Minute

// Eventually waits for a condition.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for stop := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(stop) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Steadily waits until a condition holds at several looks in a row. A thread
// that lacks a processor can seem to have come to rest at one look.
func Steadily(t testing.TB, what string, looks int, holds func() bool) {
	t.Helper()
	inARow := 0
	Eventually(t, what, func() bool {
		inARow++
		if !holds() {
			inARow = 0
		}
		return inARow == looks
	})
}

// Line returns the number of the one line of a fixture that holds a mark.
func Line(t testing.TB, fixture, mark string) int {
	t.Helper()
	data, err := os.ReadFile(Fixture(fixture))
	Check(t, err)
	if strings.Count(string(data), mark) != 1 {
		t.Fatalf("%s must hold %q exactly once", fixture, mark)
	}
	before, _, _ := strings.Cut(string(data), mark)
	return 1 + strings.Count(before, "\n")
}
