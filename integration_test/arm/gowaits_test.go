//go:build armguest

package arm_test

import (
	"runtime"
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
)

func armWaitPrograms(t *testing.T, goarch string) (blocked, knots string) {
	t.Helper()
	build := tb.GoBuild{Env: []string{"GOARCH=" + goarch}, Args: []string{fixtures.Stripped}}
	return build.Build(t, "blocked"), build.Build(t, "knots")
}

func TestGuestGoWaits(t *testing.T) {
	if runtime.GOARCH != "arm64" {
		tb.Unsupported(t, "the ARM guest")
	}
	for _, goarch := range armArchitectures {
		t.Run(goarch, func(t *testing.T) {
			blocked, knots := armWaitPrograms(t, goarch)
			fixtures.WantKnots(t, tb.Snapshot(t, "--goroutines=all", fixtures.AwaitKnots(t, knots).ID()))
			fixtures.WantLiveGoObjects(t, blocked)
		})
	}
}
