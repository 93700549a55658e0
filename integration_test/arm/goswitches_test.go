//go:build armguest

package arm_test

import (
	"runtime"
	"strings"
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
)

// armSwitchPrograms builds the Go programs that keep sp in a register while they call C.
func armSwitchPrograms(t *testing.T) (raced, forwarded string) {
	t.Helper()
	env := []string{"GOARCH=arm64", "CGO_ENABLED=1", "CC=" + strings.TrimSpace(gcc64)}
	return tb.GoBuild{Env: env, Args: []string{"-race"}}.Build(t, "sanitized"), tb.GoBuild{Env: env}.Build(t, "forwarded")
}

func TestGuestGoCallsToC(t *testing.T) {
	if runtime.GOARCH != "arm64" {
		tb.Unsupported(t, "the ARM guest")
	}
	raced, forwarded := armSwitchPrograms(t)
	t.Run("race", func(t *testing.T) { fixtures.WantWholeThrough(t, raced, "copy", "racecall", 3) })
	t.Run("forwarded signal", func(t *testing.T) { fixtures.WantForwardedSignal(t, forwarded) })
}
