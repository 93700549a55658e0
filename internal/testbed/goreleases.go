package testbed

import (
	"cmp"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
)

// A GoRelease is a release of Go that the tests build programs with.
type GoRelease string

// These are the releases. CurrentGo is the one that builds gostack.
const (
	OldestGo  GoRelease = "go1.19"
	MiddleGo  GoRelease = "go1.22"
	CurrentGo GoRelease = "current"
	NewestGo  GoRelease = "go1.27"
)

// GoReleases lists them all, oldest first.
var GoReleases = []GoRelease{OldestGo, MiddleGo, CurrentGo, NewestGo}

// newestToolchain selects the newest release. .ci/run downloads the same one.
const newestToolchain = "GOTOOLCHAIN=go1.27.3"

var hasNewestGo = sync.OnceValue(func() bool {
	cmd := exec.Command("go", "version")
	// A test must not download it.
	cmd.Env = append(os.Environ(), newestToolchain, "GOPROXY=off")
	return os.Getenv(prebuilt) != "" || cmd.Run() == nil
})

// RareBuild skips a test unless GOSTACK_EVERY_BUILD is set. It is for one whose
// flags make Go compile its standard library once more, for that test alone.
func RareBuild(t testing.TB) {
	t.Helper()
	if os.Getenv("GOSTACK_EVERY_BUILD") == "" {
		Unsupported(t, "GOSTACK_EVERY_BUILD=1")
	}
}

// Build builds a fixture with the release, or skips the test if that is not installed.
func (r GoRelease) Build(t testing.TB, build GoBuild, fixture string) string {
	t.Helper()
	switch r {
	case OldestGo:
		build.Tool = "/usr/lib/go-1.19/bin/go"
	case MiddleGo:
		build.Tool = cmp.Or(os.Getenv("GOSTACK_GO_MIDDLE"), "go1.22")
	case NewestGo:
		if !hasNewestGo() {
			Missing(t, "Go 1.27 ("+newestToolchain+" go version)")
		}
		build.Env = append(slices.Clip(build.Env), newestToolchain)
	case CurrentGo:
	}
	return build.Build(t, fixture)
}
