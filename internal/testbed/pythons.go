package testbed

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Variables that say which Pythons the tests use.
const (
	// toolsDir is where .ci/pythons.sh has made a prefix for each version, such as python3.14t.
	toolsDir = "GOSTACK_TOOLS"
	// pythonVersions lists the versions to test, in place of those that CI installs.
	pythonVersions = "GOSTACK_PYTHONS"
)

// SystemPython stands for the version that the distribution ships.
const SystemPython = "system"

// PythonVersions returns the versions to test. A t marks a free-threaded build.
func PythonVersions() []string {
	if list := os.Getenv(pythonVersions); list != "" {
		return strings.Fields(list)
	}
	return []string{SystemPython, "3.8", "3.13", "3.14t", "3.15"}
}

// Python returns the interpreter of a version, or skips the test.
func Python(t testing.TB, version string) string {
	t.Helper()
	if version == SystemPython {
		return Tool(t, "/usr/bin/python3")
	}
	return Tool(t, filepath.Join(Tools(), "python"+version, "bin", "python3"))
}

// Tools returns the directory in which .ci/run installs what Debian lacks.
func Tools() string {
	if dir := os.Getenv(toolsDir); dir != "" {
		return dir
	}
	cache, _ := os.UserCacheDir() // Without one, no tool is found.
	return filepath.Join(cache, "gostack-tools")
}

// EachPython runs a test on each version.
func EachPython(t *testing.T, test func(t *testing.T, python string)) {
	t.Helper()
	for _, version := range PythonVersions() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			test(t, Python(t, version))
		})
	}
}
