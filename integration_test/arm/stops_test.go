//go:build armguest && arm64

package arm_test

import (
	"testing"
	"time"

	"gostack/internal/arch"
	tb "gostack/internal/testbed"
)

func TestGuestCallsDoNotNoticeAStop(t *testing.T) {
	for _, a := range []*arch.Arch{arch.ARM64, arch.ARM} {
		for _, confinement := range []tb.Confinement{tb.Plain, tb.Sandboxed} {
			t.Run(a.Name+"/"+string(confinement), func(t *testing.T) {
				tb.WantStopsUnseen(t, programsFor(t, a.Name).blocking, a, confinement, 3*time.Second)
			})
		}
	}
}
