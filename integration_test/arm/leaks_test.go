//go:build armguest && arm64

package arm_test

import (
	"testing"

	"gostack/integration_test/internal/fixtures"
)

func TestGuestLeaks(t *testing.T) {
	eachARM(t, func(t *testing.T, p armPrograms) { fixtures.WantLeaksOfWakeable(t, p.wakeable) })
}
