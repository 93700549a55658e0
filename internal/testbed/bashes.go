package testbed

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// moreBashes is a variable that lists the paths of further shells to test.
const moreBashes = "GOSTACK_BASHES"

// EachBash runs a test on the system's bash, and on each that .ci/run installs.
func EachBash(t *testing.T, test func(t *testing.T, bash string)) {
	t.Helper()
	run := func(name, path string) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, Tool(t, path))
		})
	}
	run("system", "bash")
	for _, version := range []string{"4.4", "5.0", "5.1"} {
		run(version, filepath.Join(Tools(), "bash"+version, "bin", "bash"))
	}
	for _, path := range strings.Fields(os.Getenv(moreBashes)) {
		run("more", path)
	}
}
