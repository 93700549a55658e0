//go:build armguest

package integration_test

import (
	"runtime"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
)

// armSwitchPrograms builds the Go programs that keep sp in a register while they call C.
func armSwitchPrograms(t *testing.T) (raced string, forwarded map[string]string) {
	t.Helper()
	cgo := func(goarch, compiler string, args ...string) tb.GoBuild {
		return tb.GoBuild{Env: []string{"GOARCH=" + goarch, "CGO_ENABLED=1", "CC=" + strings.TrimSpace(compiler)}, Args: args}
	}
	forwarded = map[string]string{
		"arm64": cgo("arm64", gcc64).Build(t, "forwarded"),
		"arm":   cgo("arm", gcc32).Build(t, "forwarded"),
	}
	return cgo("arm64", gcc64, "-race").Build(t, "sanitized"), forwarded
}

func TestGuestGoCallsToC(t *testing.T) {
	if runtime.GOARCH != "arm64" {
		tb.Unsupported(t, "the ARM guest")
	}
	raced, forwarded := armSwitchPrograms(t)
	t.Run("race", func(t *testing.T) { wantWholeThrough(t, raced, "copy", "racecall", 3) })
	for goarch, program := range forwarded {
		t.Run("forwarded signal on "+goarch, func(t *testing.T) { wantForwardedSignal(t, program) })
	}
}
