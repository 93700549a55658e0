//go:build armguest

package arm_test

import (
	"strings"
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
)

const (
	gcc64 = "aarch64-linux-gnu-gcc "
	gcc32 = "arm-linux-gnueabihf-gcc "
	clang = "clang --target=arm-linux-gnueabihf -fuse-ld=lld "
)

// chainBuilds says how each build of chain.c should be walked, and whether it
// has frame records too.
var chainBuilds = map[string]struct {
	by      string
	records bool
}{
	gcc64 + "-O0 -g":                                                         {"cfi", true},
	gcc64 + "-O2 -g -fomit-frame-pointer":                                    {"cfi", false},
	gcc64 + "-O2 -g -mbranch-protection=standard":                            {"cfi", true},
	gcc64 + "-O2 -static -fno-asynchronous-unwind-tables -fno-unwind-tables": {"code", true},
	gcc32 + "-O2 -g -mthumb":                                                 {"cfi", false},
	gcc32 + "-O2 -mthumb -funwind-tables":                                    {"exidx", false},
	gcc32 + "-O0 -mthumb -static":                                            {"code", false},
	gcc32 + "-O2 -marm -fno-omit-frame-pointer":                              {"code", true},
	clang + "-O2 -marm -fno-omit-frame-pointer":                              {"code", true},
	clang + "-O2 -mthumb -fno-omit-frame-pointer":                            {"code", true},
}

func crossCompile(t *testing.T, fixture, command string) string {
	t.Helper()
	words := strings.Fields(command)
	return tb.Compile(t, words[0], fixture, words[1:]...)
}

// armPrograms are the other programs, for one architecture.
type armPrograms struct{ gostack, hard, undisturbed, blocking, stuck, awkward, crowd, stale, hop, parked, parkedNewest, wakeable string }

func programsFor(t *testing.T, goarch string) armPrograms {
	t.Helper()
	compiler := map[string]string{"arm64": gcc64 + "-mbranch-protection=pac-ret ", "arm": gcc32}[goarch]
	build := func(fixture string) string { return crossCompile(t, fixture, compiler+"-O2 -g") }
	goBuild := tb.GoBuild{Env: []string{"GOARCH=" + goarch}, Args: []string{fixtures.Stripped}}
	return armPrograms{
		gostack: tb.GostackFor(t, goarch),
		hard:    build("hard.c"), undisturbed: build("undisturbed.c"), stuck: build("stuck.c"), awkward: build("awkward.c"), crowd: build("crowd.c"),
		stale: build("stale.c"), hop: build("hop.c"),
		blocking: build("blocking.c"),
		parked:   goBuild.Build(t, "parked"), parkedNewest: tb.NewestGo.Build(t, goBuild, "parked"),
		wakeable: goBuild.Build(t, "wakeable"),
	}
}

func armCallbacks(t *testing.T) string {
	t.Helper()
	return tb.GoBuild{Env: []string{"GOARCH=arm64", "CGO_ENABLED=1", "CC=" + strings.TrimSpace(gcc64)}}.Build(t, "callbacks")
}

var armArchitectures = []string{"arm64", "arm"}

// coreMark starts the lines in which the guest sends out a core.
const coreMark = "core data "
