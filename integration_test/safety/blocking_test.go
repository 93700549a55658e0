package safety_test

import (
	"runtime"
	"testing"
	"time"

	"gostack/internal/arch"
	tb "gostack/internal/testbed"
)

// eachBlocking runs a test on blocking.c in both widths, with and without a filter.
func eachBlocking(t *testing.T, test func(t *testing.T, program string, a *arch.Arch, confinement tb.Confinement)) {
	if runtime.GOARCH != "amd64" {
		tb.Unsupported(t, "x86-64")
	}
	for flag, a := range map[string]*arch.Arch{"-m64": arch.AMD64, "-m32": arch.I386} {
		for _, confinement := range []tb.Confinement{tb.Plain, tb.Sandboxed} {
			t.Run(a.Name+"/"+string(confinement), func(t *testing.T) {
				test(t, tb.Compile(t, "gcc", "blocking.c", "-O2", flag), a, confinement)
			})
		}
	}
}

func TestNoBlockingCallNoticesAStopThatLosesTheRace(t *testing.T) {
	eachBlocking(t, func(t *testing.T, program string, a *arch.Arch, confinement tb.Confinement) {
		tb.WantStopsUnseen(t, program, a, confinement, 20*time.Millisecond)
	})
}

func TestNoBlockingCallNoticesDumpsOrProfiles(t *testing.T) {
	eachBlocking(t, func(t *testing.T, program string, _ *arch.Arch, confinement tb.Confinement) {
		target := tb.StartBlocking(t, program, confinement, 10*time.Millisecond, tb.BlockingCalls)
		for _, mode := range []string{"each", "all"} {
			for range 5 {
				tb.WantWhole(t, tb.Thread(t, tb.Dump(t, "--no-lines", "--stop", mode, target.ID()), "pause"), "in_pause", "repeat")
			}
			folded := tb.Run(t, "profile", "--engine", "ptrace", "--rate", "999", "--duration", "0.5", "--stop", mode, "--no-lines", "-f", "folded", target.ID()).OK(t)
			tb.WantText(t, folded, ";repeat;in_pause")
			target.Rounds()
		}
	})
}

// If a dump started a timeout again, a long one would never end while dumps go on.
func TestTimeoutsEndWhileDumpsGoOn(t *testing.T) {
	eachBlocking(t, func(t *testing.T, program string, _ *arch.Arch, confinement tb.Confinement) {
		var calls []tb.BlockingCall
		for _, call := range tb.BlockingCalls {
			if !call.Endless {
				calls = append(calls, call)
			}
		}
		target := tb.StartBlocking(t, program, confinement, 700*time.Millisecond, calls)
		tb.Eventually(t, "every call has timed out", func() bool {
			tb.Dump(t, "--no-lines", target.ID())
			fewest, _ := target.Rounds()
			return fewest > 0
		})
	})
}
